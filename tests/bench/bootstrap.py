"""Holds `farside bench bootstrap` to the targets for its largest job."""

import json
import subprocess

LIMITS = {"start_seconds": 30, "why_seconds": 5, "failure_seconds": 5, "others_seconds": 0.5,
          "control_bytes": 2 << 30}
#: Of the start, for ten times the ranks.
MOST_GROWTH = 12


def check_bootstrap(binary: str) -> int:
    """Prints its rows, and returns how many figures miss."""
    results = json.loads(subprocess.run([binary, "bench", "bootstrap", "-o", "json"], check=True,
                                        stdout=subprocess.PIPE).stdout)["results"]

    def cells(figures: dict[str, float]) -> str:
        return " | ".join(f"{figures[name] / 2**20:.0f} MiB" if name == "control_bytes"
                          else f"{figures[name]:.2f} s" for name in LIMITS)

    print("| Hosts | Ranks | Start | `why` | A failure reaches all"
          " | Slowest other call | Control service |\n|---|---|---|---|---|---|---|")
    for figures in results:
        print(f"| {figures['hosts']} | {figures['ranks']:,} | {cells(figures)} |")
    missed = [name for name, limit in LIMITS.items() if results[-1][name] > limit]
    if results[-1]["start_seconds"] > MOST_GROWTH * results[-2]["start_seconds"]:
        missed.append("growth")
    print(f"| target | {'MISSED: ' + ', '.join(missed) if missed else 'met'}"
          f" | {cells(dict(LIMITS))} |")
    return len(missed)
