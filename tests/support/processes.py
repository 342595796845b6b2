"""Starts and watches processes, for the tests that are written in Python."""

import os
import re
import signal
import subprocess
import tempfile
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["BUILD_FOLDER"])
FARSIDE = str(BUILD / "bin/farside")
HEAT = str(BUILD / "examples/heat")
PUPPET = str(BUILD / "tests/bin/puppet")
# Long enough for a loaded machine; reached only by a test that fails.
DEADLINE = 60

for variable in [name for name in os.environ if name.startswith(("FARSIDE_", "SLURM_"))]:
    if variable != "SLURM_CONF":
        del os.environ[variable]


def eventually(condition, deadline=None, pause=0.01):
    """The first true result of `condition`."""
    end = time.monotonic() + (deadline or DEADLINE)
    while not (result := condition()):
        if time.monotonic() > end:
            raise AssertionError("the condition has not come true")
        time.sleep(pause)
    return result


def attempt(*command, **options):
    return subprocess.run(list(map(str, command)), **{
        "capture_output": True, "timeout": DEADLINE, "text": True, **options})


def output(*command, **options):
    """Of a command that must succeed."""
    result = attempt(*command, **options)
    if result.returncode != 0:
        raise AssertionError(
            f"{result.args} ends with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result.stdout


def http_get(url, token=None):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.addheaders += [("Authorization", "Bearer " + token)] if token else []
    with direct.open(url, timeout=DEADLINE) as page:
        return page.read().decode()


def cli(*arguments, **options):
    return attempt(FARSIDE, *arguments, **options)


def stop_process(pid):
    """Until the thread that takes SIGSTOP gets a CPU, the others run on, so this waits."""
    def runs(thread):
        with suppress(ProcessLookupError, FileNotFoundError):
            return (thread / "stat").read_text().rpartition(") ")[2][0] not in "TZ"

    with suppress(ProcessLookupError, FileNotFoundError):
        os.kill(pid, signal.SIGSTOP)
        eventually(lambda: not any(map(runs, Path(f"/proc/{pid}/task").iterdir())), pause=0.001)


@contextmanager
def stopped(pid):
    stop_process(pid)
    try:
        yield
    finally:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def children_of(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


class Process:
    """In a process group of its own, with its output and errors in one file."""

    def __init__(self, *command, **variables):
        self._file = tempfile.TemporaryFile("a+b")
        self._child = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=self._file, stderr=self._file,
            env=os.environ | variables, start_new_session=True)
        self.pid = self._child.pid

    def output(self):
        return os.pread(self._file.fileno(), 1 << 24, 0).decode(errors="replace")

    def says(self, pattern, times=1):
        """Waits for that many matches, and returns the last of them."""
        def look():
            ended = self._child.poll() is not None
            found = re.findall(pattern, self.output(), re.MULTILINE)
            if ended and len(found) < times:
                raise AssertionError(f"it has ended without saying {pattern}: {self.output()}")
            return found[times - 1:times]
        return eventually(look)[0]

    def running(self):
        return self._child.poll() is None

    def wait(self):
        return self._child.wait(DEADLINE)

    def signal(self, number):
        self._child.send_signal(number)

    def kill(self):
        if self._child.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.wait()

    def close(self):
        self.kill()
        self._file.close()

    def children(self):
        """With a launcher's ranks in place of its reaper."""
        found = []
        for child in children_of(self.pid):
            is_reaper = Path(f"/proc/{child}/comm").read_text() == "farside-reaper\n"
            found += children_of(child) if is_reaper else [child]
        return found
