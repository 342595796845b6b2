"""What `--report` and `--trace` cost, beside the same run without them."""

import json
import os
import statistics
import subprocess
import tempfile

WORKS = {"request_reply": "8 B request and reply", "barrier": "barrier",
         "put_flush": "8 B put and flush"}


def _times(binary: str, transport: str, flags: list[str]) -> dict[str, float]:
    printed = subprocess.run(
        [binary, "run", "-n", "2", *flags, "--", binary, "bench", "--as-rank", "-o", "json",
         "--only", ",".join(WORKS)],
        check=True, capture_output=True, env=os.environ | {"FARSIDE_TRANSPORT": transport}).stdout
    return {result["name"]: result["nanoseconds"] for result in json.loads(printed)["results"]}


def show_recording(binary: str, rounds: int) -> None:
    print("| Work | Time | With `--report` | With `--trace` |\n|---|---|---|---|")
    for transport, place in (("auto", "one host"), ("tcp", "over TCP")):
        with tempfile.NamedTemporaryFile() as trace:
            runs = [[_times(binary, transport, flags)
                     for flags in ([], ["--report"], ["--trace", trace.name])]
                    for _ in range(rounds)]
        for name, title in WORKS.items():
            cells = [f"{statistics.median(run[0][name] for run in runs):,.0f} ns"]
            for column in (1, 2):
                ratios = sorted(run[column][name] / run[0][name] for run in runs)
                cells.append(f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f})")
            print(f"| {title}, {place} | {' | '.join(cells)} |")
