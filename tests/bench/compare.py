"""Runs Farside beside the packaged peers and the floors, and prints the ratios.

Times drift between runs, so the contenders take turns for several rounds, and each one's median
counts. Nothing else should run meanwhile. Exits with 1 if a row misses its target.
"""

import argparse
import statistics
import sys
from collections import defaultdict
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from contenders import Contender, Contenders, busy_core, try_peer
from gateway import check_gateway
from rows import (FACE_NANOSECONDS, FACE_SHARE, IDLE_SHARE, ROWS, SAME_HOST, TCP, Row, Setting,
                  format_time)

FACE_TITLES = {"gasnet": "gasnet.h", "armci": "armci.h", "global_arrays": "armci.h"}


def print_row(title: str, own: float, floor: float | None, peer: tuple[float | None, str],
              target: float, met: bool) -> None:
    ratio = (peer[0] or 0) / own
    print(f"| {title} | {format_time(own)} | {format_time(floor)}"
          f" | {format_time(peer[0])}, {peer[1]} | {ratio:.{2 if ratio < 10 else 0}f}x"
          f" | {round(target, 2):g}x | {'met' if met else 'MISSED'} |", flush=True)


def compare(contenders: Contenders, setting: Setting, rows: list[Row], rounds: int) -> int:
    """Prints the rows of one setting, and returns how many miss."""
    field: list[tuple[str, str, Contender, list[str]]] = [
        ("farside", "", partial(contenders.farside, setting),
         [row.name for row in rows if row.native])]
    for face in FACE_TITLES:
        field.append((f"face {face}", "", partial(contenders.face, face, setting),
                      [row.name for row in rows if face in row.faces]))
    own_places = len(field)
    kinds = {kind for row in rows for kind in row.peers}
    for kind in sorted(kinds | ({"floor"} if setting == SAME_HOST else set())):
        names = [row.name for row in rows if kind in (*row.peers, "floor")]
        field += [(kind, title, run, names) for title, run in contenders.peers(kind, setting)]

    samples: dict[tuple[int, str], list[float]] = defaultdict(list)
    for _ in range(rounds):
        for place, (_, title, run, names) in enumerate(field):
            if not names:
                continue
            times = run(names) if place < own_places else try_peer(title, run, names)
            for name, time in times.items():
                samples[place, name].append(time)

    def fastest(name: str, among: tuple[str, ...]) -> tuple[float | None, str]:
        return min(((statistics.median(samples[place, name]), title)
                    for place, (kind, title, _, _) in enumerate(field)
                    if kind in among and (place, name) in samples), default=(None, "none ran"))

    print(f"| **{setting.title}** | | | | | | |")
    misses = 0
    for row in rows:
        peer = fastest(row.name, row.peers)
        floor, _ = fastest(row.name, ("floor",))
        limit = (peer[0] or 0) / row.target
        lines = [(row.title, "farside", limit)] if row.native else []
        for face in row.faces:
            if row.native:
                lines.append((f"the same through {FACE_TITLES[face]}", f"face {face}",
                              limit + max(limit * FACE_SHARE, FACE_NANOSECONDS)))
            else:
                lines.append((row.title, f"face {face}", limit))
        for title, kind, most in lines:
            own, _ = fastest(row.name, (kind,))
            assert own is not None, f"{kind} did not measure {row.name}"
            misses += own > most
            print_row(title, own, floor, peer, row.target, own <= most)
    return misses


def check_idle(contenders: Contenders) -> int:
    misses = 0
    for setting in (SAME_HOST, TCP):
        share = contenders.idle_share(setting)
        misses += share >= IDLE_SHARE
        print(f"A rank that waits for 10 s uses {share:.2%} of a core; the target is under "
              f"{IDLE_SHARE:.0%}: {'met' if share < IDLE_SHARE else 'MISSED'} ({setting.title})")
    return misses


def main() -> int:
    choices = sorted({row.name for row in ROWS} | {"gateway", "idle"})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", nargs="+", choices=choices, default=choices, metavar="NAME",
                        help="some of: " + ", ".join(choices))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    options = parser.parse_args()

    contenders = Contenders(options.build.resolve())
    print("| Work | Farside | Floor | Best packaged peer | Speed-up | Target | |")
    print("|---|---|---|---|---|---|---|")
    misses = 0
    for setting in dict.fromkeys(row.setting for row in ROWS):
        if rows := [row for row in ROWS if row.setting == setting and row.name in options.only]:
            with busy_core() if setting.disturbed else nullcontext():
                misses += compare(contenders, setting, rows, options.rounds)
    if "gateway" in options.only:
        print()
        misses += check_gateway(options.rounds)
    if "idle" in options.only:
        print()
        misses += check_idle(contenders)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
