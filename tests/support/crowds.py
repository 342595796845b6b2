"""Jobs of many hosts on loopback: real ones, or one real host among simulated ones."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

from processes import BUILD, FARSIDE, Process

OCCUPANT = BUILD / "tests/bin/occupant"
os.environ.setdefault("FARSIDE_TOKEN", "the-long-token-of-the-operator-0123456789")


def memory_of(pid, *fields):
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(int(re.search(rf"{field}:\s+(\d+)", status)[1]) for field in fields) * 1024


def proportional_memory_of(pid):
    """What it has to itself, and its share of what it shares."""
    return int(re.search(r"Pss:\s+(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1]) * 1024


class Site(ExitStack):
    """A control service, and what is started beside it."""

    def __init__(self):
        super().__init__()
        self.service = self.start(FARSIDE, "control", "--listen", "127.0.0.1:0",
                                  "--metrics", "127.0.0.1:0")
        self.metrics = self.service.says(r"metrics at (\S+)")
        self.control = self.service.says(r"listening on (\S+?),?\s")

    def start(self, *command, **variables):
        process = Process(*command, **variables)
        self.callback(process.close)
        return process

    def host(self, job, hosts, index, ranks, *arguments, under=(), flags=(), **variables):
        return self.start(*under, FARSIDE, "run", "--job", job, "--control", self.control,
                          "--hosts", hosts, "--host-index", index, "-n", ranks, "--bind", "none",
                          "--host-timeout", "2m", *flags, "--", OCCUPANT, *arguments, **variables)

    def among_simulated(self, hosts, ranks, flags=(), job="crowd"):
        """The launcher of host 0, once its ranks hold their segments."""
        launcher = self.host(job, hosts, 0, ranks, "hold", flags=flags)
        self.start(BUILD / "tests/bin/crowd", self.control, hosts, ranks, job)
        launcher.says("holding", ranks)
        return launcher
