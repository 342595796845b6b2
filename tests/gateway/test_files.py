"""farside get and farside trace leave the old file or a whole new one, and nothing else."""

import json
import os
import signal
import stat
import tempfile
from pathlib import Path

import numpy as np

from numpy_statements import counting
from processes import BUILD, FARSIDE, attempt, eventually, output, stop_process
from scene import SharedScene

FAILING_DISK = BUILD / "tests/bin/failing_disk"
AS_ON_NFS = (FAILING_DISK, "tmpfile")


class Files(SharedScene):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=self.scene.folder))
        self.path = self.folder / ("long" * 63)
        self.path.write_text("old")
        self.get = (FARSIDE, "get", "--gateway", self.scene.gateway.address, "exhibit", "big")
        self.trace = (FARSIDE, "trace", "--control", self.scene.control.address, "exhibit",
                      "--file")

    def contents(self) -> list[bytes]:
        return [path.read_bytes() for path in self.folder.iterdir()]

    def test_a_new_file_takes_the_place_and_the_mode_of_the_old(self) -> None:
        self.path.chmod(0o640)
        for disk in ((), AS_ON_NFS):
            output(*disk, *self.get, self.path)
            self.assertSame(np.load(self.path), counting(self.job.array("big")))
            output(*disk, *self.trace, self.path)
            self.assertEqual([list(json.loads(each)) for each in self.contents()],
                             [["displayTimeUnit", "traceEvents"]])
            self.assertEqual(stat.S_IMODE(self.path.stat().st_mode), 0o640)

    def test_a_link_is_followed_and_a_pipe_written_in_place(self) -> None:
        link = self.folder / "link"
        link.symlink_to("new")
        output(*self.trace, link)
        self.assertTrue(link.is_symlink())
        self.assertIn("traceEvents", (self.folder / "new").read_text())
        self.assertIn("traceEvents", output(*self.trace, "/dev/stdout"))

    def test_a_full_disk_leaves_the_old_file(self) -> None:
        for command in (self.get, self.trace):
            for disk, cause in ((("prlimit", "--fsize=100"), "ulimit -f"),
                                (("prlimit", "--fsize=100", *AS_ON_NFS), "ulimit -f"),
                                ((FAILING_DISK, "sync"), "No space left")):
                result = attempt(*disk, *command, self.path)
                self.assertEqual(result.returncode, 1, result)
                self.assertRegex(result.stderr, f"cannot write .*{cause}")
                self.assertEqual(self.contents(), [b"old"])

    def test_any_signal_leaves_the_old_file(self) -> None:
        rank = self.scene.launchers[0].children()[0]
        stop_process(rank)
        self.addCleanup(os.kill, rank, signal.SIGCONT)

        def is_writing(pid: int) -> bool:
            return str(self.folder) in attempt("ls", "-l", f"/proc/{pid}/fd").stdout

        for disk, names_meanwhile in (((), 1), (AS_ON_NFS, 2)):
            for number in (signal.SIGTERM, signal.SIGUSR1, signal.SIGKILL):
                get = self.scene.start(*disk, *self.get, self.path)
                eventually(lambda: is_writing(get.pid))
                # This is what a power cut would leave.
                self.assertEqual(len(self.contents()), names_meanwhile)
                os.killpg(get.pid, number)
                self.assertEqual(get.wait(), -number)
                eventually(lambda: os.listdir(self.folder) == [self.path.name])
                self.assertEqual(self.contents(), [b"old"])
