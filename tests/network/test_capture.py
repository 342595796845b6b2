"""What somebody who records all of a job's packets gets to see."""

import os
import shutil
import signal
import unittest

import numpy as np

from capture import Capture
from processes import BUILD, FARSIDE, PUPPET, cli
from scene import TOKEN, SceneTest

JOB = "needle-of-a-job"
# What the puppet's first round puts.
PUT = (1).to_bytes(8, "little") * 8
STEPS = "join setup rounds=1 meet=needle-of-a-barrier,60000 finish".split()
ADDRESS = "127.0.0.1:7400"


class Eavesdropper(SceneTest):
    def assertHidden(self, capture, *secrets, least_bytes=1 << 20):
        self.assertGreater(sum(map(len, capture.streams)), least_bytes)
        for secret in (TOKEN, "needle", *secrets):
            self.assertEqual(capture.count(secret), 0, secret)

    def assertAllTls(self, capture):
        """A rank's packets have their length in front."""
        self.assertEqual(capture.lost, 0)
        for stream in capture.streams:
            self.assertIn(b"\x16\x03", (stream[:2], stream[8:10]), stream[:64])

    def on_two_hosts(self, *program, flags=(), **variables):
        with Capture() as capture, self.scene() as scene:
            for launcher in [scene.start(
                    FARSIDE, "run", "--hosts", 2, "--host-index", index, "--control", ADDRESS,
                    "--embed-control", "--job", JOB, "--bind", "none", *flags, "--", *program,
                    **variables) for index in range(2)]:
                self.assertEqual(launcher.wait(), 0, launcher.output())
        return capture

    def test_a_job_that_farside_run_starts(self):
        capture = self.on_two_hosts(PUPPET, *STEPS)
        self.assertHidden(capture, PUT)
        self.assertAllTls(capture)

    def test_a_job_over_ucx(self):
        self.assertHidden(self.on_two_hosts(PUPPET, *STEPS, FARSIDE_TRANSPORT="ucx"), PUT)

    def test_without_encryption_only_the_data_shows(self):
        capture = self.on_two_hosts(PUPPET, *STEPS, flags=("--encryption", "off"))
        self.assertGreater(capture.count(PUT), 1000)
        self.assertHidden(capture)

    def test_the_environment_that_gasnet_hands_on(self):
        program, value = BUILD / "tests/bin/gasnet_eavesdropper", "value that is asked for"
        self.assertHidden(self.on_two_hosts(program), value, least_bytes=1000)
        self.assertEqual(self.on_two_hosts(program, FARSIDE_ENCRYPTION="off").count(value), 1)

    def test_ranks_that_start_their_own_agents(self):
        with Capture() as capture, self.scene() as scene:
            scene.service("control", listen=ADDRESS)
            # Ranks share an agent if they spell the service's address alike.
            for rank in [scene.start(PUPPET, *STEPS, FARSIDE_RANK=str(number), FARSIDE_SIZE="2",
                                     FARSIDE_JOB=JOB, FARSIDE_CONTROL=address, FARSIDE_BIN=FARSIDE)
                         for number, address in enumerate((ADDRESS, "127.0.0.1:07400"))]:
                self.assertEqual(rank.wait(), 0, rank.output())
        self.assertHidden(capture, PUT)
        self.assertAllTls(capture)

    @unittest.skipUnless(shutil.which("mpirun.mpich"), "MPICH is not installed")
    def test_a_job_that_mpirun_starts(self):
        # mpirun sends its own arguments and environment in the clear, so a script has the secrets.
        script = self.scene().folder / "rank"
        script.write_text(f"FARSIDE_TOKEN={TOKEN} FARSIDE_JOB={JOB} FARSIDE_LISTEN={ADDRESS} "
                          f"exec {BUILD}/tests/bin/armci_suite_mpich")
        with Capture() as capture, self.scene() as scene:
            job = scene.start("mpirun.mpich", "-hosts", "127.0.0.1", "-iface", "lo", "-n", 2, "sh",
                              script, FARSIDE_TOKEN="", MPIR_CVAR_ODD_EVEN_CLIQUES="1",
                              UCX_TLS="tcp,self")
            job.says(" passed", 2)
            # Over TCP, MPICH often hangs in MPI_Finalize.
            if job.running():
                os.kill(job.pid, signal.SIGTERM)
            job.wait()
        self.assertHidden(capture, least_bytes=10_000)

    def test_clients_the_gateway_and_the_services(self):
        text = b"needle in memory" * 64
        with Capture() as capture, self.scene() as scene:
            job = scene.start_services().exhibit()
            grid = job.array("grid")
            written = np.resize(np.frombuffer(text, grid.dtype), grid.shape)
            grid[...] = written
            self.assertSame(grid[...], written)
            scene.command("needle of a message")
            for command in ("status", "why", "ls"):
                self.assertEqual(
                    cli(command, "exhibit", "--control", scene.control.address).returncode, 0)
            self.assertEqual(scene.finish(), [0, 0])
        self.assertHidden(capture, "exhibit", "grid", least_bytes=2 * written.nbytes)
        self.assertAllTls(capture)
