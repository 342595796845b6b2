"""Draws the speed-ups of a Markdown page whose table has the first six columns of `make bench`."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

COLUMNS = 6


@dataclass(frozen=True)
class Mark:
    title: str
    ratio: float
    least: float
    greatest: float


def read_groups(page: str) -> dict[str, list[Mark]]:
    """The rows under each bold heading."""
    groups: dict[str, list[Mark]] = {}
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) != COLUMNS:
            continue
        title, _, _, _, ratio, spread = cells
        if title.startswith("**"):
            marks = groups.setdefault(title.strip("*"), [])
        elif ratio.endswith("x"):
            least, greatest = map(float, spread.split("-"))
            marks.append(Mark(title.replace("`", ""), float(ratio[:-1]), least, greatest))
    return groups


def draw(groups: dict[str, list[Mark]]) -> Figure:
    lines: list[str | Mark] = [each for title, marks in groups.items() for each in (title, *marks)]
    figure = Figure(figsize=(9, 0.22 * len(lines) + 1), layout="constrained")
    axes = figure.subplots()
    axes.set_yticks(range(len(lines)), [each if isinstance(each, str) else each.title
                                        for each in lines], fontsize=9)
    for place, (each, label) in enumerate(zip(lines, axes.get_yticklabels())):
        if isinstance(each, str):
            label.set_fontweight("bold")
            continue
        colour = "tab:blue" if each.ratio >= 1 else "tab:orange"
        axes.hlines(place, each.least, each.greatest, color=colour)
        axes.plot(each.ratio, place, "o" if each.ratio >= 1 else "s", color=colour)
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", ylim=(len(lines), -1),
             xlabel="Speed-up over the best peer: median and range")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="y", length=0)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    draw(read_groups(options.page.read_text())).savefig(options.picture, dpi=100)
