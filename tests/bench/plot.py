"""Draws the speed-ups of a Markdown page whose tables are those that `make bench` prints."""

import argparse
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

COLUMNS = 8


@dataclass(frozen=True)
class Mark:
    title: str
    ratio: float
    least: float
    greatest: float
    target: float
    met: bool


def read_groups(page: str) -> dict[str, list[Mark]]:
    """The rows under each bold heading, without those that repeat a row through a face."""
    groups: dict[str, list[Mark]] = {}
    for line in page.splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) != COLUMNS:
            continue
        title, _, _, _, ratio, spread, target, verdict = cells
        if title.startswith("**"):
            marks = groups.setdefault(title.strip("*"), [])
        elif ratio.endswith("x") and not title.startswith("the same"):
            least, greatest = map(float, spread.split("-"))
            marks.append(Mark(title.replace("`", ""), float(ratio[:-1]), least, greatest,
                              float(target[:-1]), verdict == "met"))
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
        colour, name = ("tab:blue", "met") if each.met else ("tab:orange", "missed")
        axes.hlines(place, each.least, each.greatest, color=colour)
        axes.plot(each.ratio, place, "o" if each.met else "s", color=colour, label=name)
        axes.plot(each.target, place, "|", color="black", markersize=10, label="target")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", ylim=(len(lines), -1),
             xlabel="Speed-up over the best peer: median and range")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.tick_params(axis="y", length=0)
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    handles = {name: handle for handle, name in zip(*axes.get_legend_handles_labels())}
    axes.legend(handles.values(), handles.keys(), loc="upper right")
    return figure


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    draw(read_groups(options.page.read_text())).savefig(options.picture, dpi=100)
