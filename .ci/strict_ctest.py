#!/usr/bin/python3
"""Runs ctest with these arguments, and fails on any skip that allowed-skips does not list."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

ALLOWED = Path(__file__).with_name("allowed-skips")
# What GoogleTest and tests/clusters/needs.sh print, and what tests/support prints for a case of a
# Python suite or of the conformance ranks. The group is the reason, after the case if there is one.
SKIP = re.compile(r"^(?:\S+:\d+: Skipped\n|skipped: |skipped case )(.*)", re.MULTILINE)


def skips(report: Path) -> Iterator[str]:
    """Each as `TEST: REASON` or `TEST: CASE: REASON`."""
    for test in ElementTree.parse(report).iter("testcase"):
        reasons = SKIP.findall(test.findtext("system-out", ""))
        if not reasons and test.get("status") not in ("run", "fail"):
            reasons = [f"{test.get('status')}, with no reason given"]
        yield from (f"{test.get('name')}: {reason}" for reason in reasons)


def main(arguments: list[str]) -> int:
    allowed = [line for line in ALLOWED.read_text().splitlines() if line and line[0] != "#"]
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        # The report would keep only the first KiB of a passed test's output.
        code = subprocess.call(["ctest", *arguments, "--output-junit", str(report),
                                "--test-output-size-passed", str(1 << 30),
                                "--test-output-size-failed", str(1 << 30)])
        if code != 0:
            return code
        refused = [skip for skip in skips(report)
                   if not any(re.fullmatch(pattern, skip) for pattern in allowed)]
    for skip in refused:
        print(f"This skip is not in {ALLOWED}: {skip}", file=sys.stderr)
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
