"""Runs Farside beside the packaged peers and the floors, and prints the ratios.

A machine's speed drifts, so a row's contenders run right after each other, for several rounds, and
the round with the median ratio counts. No round is dropped or taken again. Nothing else should run
meanwhile. Exits with 1 if a row misses its target.
"""

import argparse
import statistics
import sys
from collections import Counter, defaultdict
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import veth
from bootstrap import check_bootstrap
from contenders import Contender, Contenders, busy_core, try_peer
from gateway import check_gateway
from history import show_history
from recording import show_recording
from rows import IDLE_SHARE, ROWS, SAME_HOST, TCP, VETH, Row, format_ratio, format_time
from survival import check_survival

INTERFACE_TITLES = {"gasnet": "gasnet.h", "gasnetex": "gasnetex.h", "armci": "armci.h"}

# A contender's times, by round.
Samples = dict[int, float]


@dataclass(frozen=True)
class Line:
    """One way in which Farside does a row's work, against the best peer."""

    title: str
    own: Samples
    peer: Samples
    target: float

    def ratio(self, number: int) -> float:
        return self.peer[number] / self.own[number]

    def rounds_by_ratio(self) -> list[int]:
        return sorted(self.peer, key=self.ratio)


def measure(contenders: Contenders, row: Row, rounds: int) -> tuple[list[Line], Samples, str]:
    """The row's lines, its floor, and the best peer's name with any that failed."""
    setting = row.setting
    own: dict[str, Contender] = {}
    targets: dict[str, float] = {}
    variants = [("", setting, row.target)]
    if setting.tcp:
        variants.append((", encryption off", replace(setting, encrypted=False), row.plain_target))
    for suffix, variant, target in variants:
        if row.native:
            own[row.title + suffix] = partial(contenders.farside, variant)
        for kind in row.through:
            title = f"the same through {INTERFACE_TITLES[kind]}" if row.native else row.title
            own[title + suffix] = partial(contenders.through, kind, variant)
        targets = dict.fromkeys(own, target) | targets
    kinds = {*row.peers, "floor"} if setting in (SAME_HOST, TCP, VETH) else set(row.peers)
    others = [(kind, *peer) for kind in sorted(kinds)
              for peer in contenders.peers(kind, setting, row.name)]

    own_times: dict[str, Samples] = defaultdict(dict)
    times: list[Samples] = [{} for _ in others]
    for number in range(rounds):
        for title, run in own.items():
            own_times[title][number] = run(row.name)[row.name]
        for samples, (_, title, run) in zip(times, others):
            if time := try_peer(title, run, row.name).get(row.name):
                samples[number] = time

    ran = [(kind, title, samples) for (kind, title, _), samples in zip(others, times) if samples]
    _, best_title, best = min((each for each in ran if each[0] in row.peers),
                              key=lambda each: statistics.median(each[2].values()))
    failures = Counter(title for (kind, title, _), samples in zip(others, times)
                       for number in range(rounds) if kind in row.peers and number not in samples)
    best_title += "".join(f"; runs of {title} that failed: {count}"
                          for title, count in failures.items())
    floor = next((samples for kind, _, samples in ran if kind == "floor"), {})
    lines = [Line(title, samples, best, targets[title]) for title, samples in own_times.items()]
    return lines, floor, best_title


def compare(contenders: Contenders, row: Row, rounds: int) -> int:
    """Prints the row's lines, and returns how many miss."""
    lines, floor, peer = measure(contenders, row, rounds)
    misses = 0
    for line in lines:
        ordered = line.rounds_by_ratio()
        middle = ordered[(len(ordered) - 1) // 2]
        if row.bound_by_floor:
            met = statistics.median(line.own[each] / floor[each] for each in floor) <= row.target
        else:
            met = line.ratio(middle) >= line.target
        target = f"{line.target:g}x" + (" the floor's time" if row.bound_by_floor else "")
        misses += not met
        least, ratio, greatest = (format_ratio(line.ratio(number))
                                  for number in (ordered[0], middle, ordered[-1]))
        print(f"| {line.title} | {format_time(line.own[middle])} | {format_time(floor.get(middle))}"
              f" | {format_time(line.peer[middle])}, {peer} | {ratio}x | {least}-{greatest}"
              f" | {target} | {'met' if met else 'MISSED'} |", flush=True)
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
    choices = sorted({row.name for row in ROWS} | {
        "bootstrap", "gateway", "history", "idle", "recording", "survival"})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--only", nargs="+", choices=choices, default=choices, metavar="NAME",
                        help="some of: " + ", ".join(choices))
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=5, metavar="N")
    parser.add_argument("--tcp", action=argparse.BooleanOptionalAction,
                        help="only the rows between hosts, or none of them")
    parser.add_argument("--veth", action=argparse.BooleanOptionalAction,
                        help="only the rows over the veth pair, or none of them")
    options = parser.parse_args()

    contenders = Contenders(options.build.resolve())
    veth.make_veth()
    print("| Work | Farside | Floor | Best packaged peer | Speed-up | Range | Target | |")
    print("|---|---|---|---|---|---|---|---|")
    misses = 0
    for setting in dict.fromkeys(row.setting for row in ROWS):
        rows = [row for row in ROWS if row.setting == setting and row.name in options.only]
        if rows and options.tcp in (None, setting.tcp) and options.veth in (None, setting == VETH):
            print(f"| **{setting.title}** | | | | | | | |")
            with busy_core() if setting.disturbed else nullcontext():
                misses += sum(compare(contenders, row, options.rounds) for row in rows)
            assert setting != VETH or veth.bytes_carried() > 100_000
    if "bootstrap" in options.only:
        print()
        misses += check_bootstrap(contenders.binary)
    if "gateway" in options.only:
        print()
        misses += check_gateway(options.rounds)
    if "idle" in options.only:
        print()
        misses += check_idle(contenders)
    if "history" in options.only:
        print()
        show_history(options.rounds)
    if "recording" in options.only:
        print()
        show_recording(contenders.binary, options.rounds)
    if "survival" in options.only:
        print()
        misses += check_survival(options.rounds)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
