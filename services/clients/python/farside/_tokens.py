"""Making tokens. The `farside` command does it, since it knows what a service will accept."""

import os
import shutil
import subprocess
from collections.abc import Iterable
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

from farside._errors import Error, InvalidArgument


def _listed(words: str | Iterable[str] | None) -> str | None:
    return words if words is None or isinstance(words, str) else ",".join(words)


def make_token(name: str, scopes: str | Iterable[str] | None = None,
               jobs: str | Iterable[str] | None = None, max_jobs: int | None = None,
               max_ranks: int | None = None, expires: str | date | timedelta | None = None,
               add_to: str | os.PathLike[str] | None = None) -> str:
    """As `farside token`. With `add_to` it appends the line to that token file and returns the
    token, and otherwise it returns the line. A `timedelta` is that long from now."""
    command = shutil.which("farside", path=Path(__file__).parent / "prefix/bin")
    if not (command := command or shutil.which("farside")):
        raise Error("making a token needs the farside command, which is not on PATH")
    end = datetime.now(timezone.utc) + expires if isinstance(expires, timedelta) else expires
    if isinstance(end, datetime):
        end = f"{end.astimezone(timezone.utc):%Y-%m-%dT%H:%M:%SZ}"
    flags = {"scopes": _listed(scopes), "jobs": _listed(jobs), "max-jobs": max_jobs,
             "max-ranks": max_ranks, "expires": end, "add-to": add_to and os.fspath(add_to)}
    words = [word for flag, value in flags.items() if value is not None
             for word in (f"--{flag}", str(value))]
    made = subprocess.run([command, "token", *words, "--", name], capture_output=True, text=True,
                          check=False)
    if made.returncode != 0:
        kind = InvalidArgument if made.returncode == 2 else Error
        raise kind(made.stderr.strip().removeprefix("farside: "))
    return made.stdout.strip()
