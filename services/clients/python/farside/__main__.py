"""Runs the `farside` command that the wheel brings."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = str(Path(__file__).parent / "prefix/bin/farside")
    # Python ignores these, and ranks would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()
