"""Jobs that are too large for tables of all ranks, or for a connection to each. CROWD_HOSTS=8192
runs those with simulated hosts at the limit of a job's size."""

import os
import re
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

from crowds import Site, memory_of, proportional_memory_of
from farside._discovery import access_to
from farside._wire import Line
from farside.v1.bootstrap_pb2 import BarrierRequest
from processes import FARSIDE, SOURCE, cli, eventually, http_get, output, stop_process

HOSTS = int(os.environ.get("CROWD_HOSTS", 1024))


def first_rank_of(launcher):
    return next(pid for pid in launcher.children()
                if b"FARSIDE_RANK=0\0" in Path(f"/proc/{pid}/environ").read_bytes())


class AmongSimulatedHosts(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.site = cls.enterClassContext(Site())
        cls.launcher = cls.site.among_simulated(HOSTS, 2, ("--metrics", "127.0.0.1:0"))
        cls.size = 128 * (HOSTS - 1) + 2

    def ask(self, *command):
        result = cli(*command, "--control", self.site.control)
        return result.stdout + result.stderr

    def test_a_rank_and_its_host_need_little_more_than_in_a_job_of_four(self):
        small = [self.site.host("four", 2, index, 2, "hold", flags=("--metrics", "127.0.0.1:0"))
                 for index in range(2)][0]
        small.says("holding", 2)
        for job in ("crowd", "four"):
            self.assertIn("asleep", self.ask("status", job))
        rank, agent = (memory_of(large, "VmHWM") - memory_of(four, "VmHWM") for large, four in (
            (first_rank_of(self.launcher), first_rank_of(small)), (self.launcher.pid, small.pid)))
        print(f"{self.size} ranks: the rank needs {rank >> 10} KiB more, its agent {agent >> 10}")
        self.assertLess(rank, 2 << 20)
        self.assertLess(agent, 4 << 20)

    def test_why_and_status_sum_up_first_and_page_the_rest(self):
        last = self.size - 1
        summary = rf"RANKS +DOING +WHICH\n{last - 2} +waiting \(barrier\) +2-{last - 1}\n"
        self.assertRegex(self.ask("why", "crowd"),
                         summary + rf"(.*\n)*ranks 2-{last - 1} have waited .* rank {last} \(")
        status = self.ask("status", "crowd")
        self.assertRegex(status,
                         summary + r"(.*\n)*31 +node1 (.*\n)*.*--ranks 32-63 shows the next")
        self.assertLess(status.count("\n"), 100)

        page = self.ask("status", "crowd", "--ranks", "1000-1299")
        self.assertEqual(re.findall(r"^(\d+) +node", page, re.M), list(map(str, range(1000, 1300))))
        self.assertRegex(self.ask("why", "crowd", "--ranks", "500-509"),
                         r"\nranks 500-509 have waited")
        self.assertIn("up to 256 chosen ranks", self.ask("why", "crowd", "--ranks", "0-256"))
        self.assertIn("outside a job of size", self.ask("status", "crowd", "--ranks", self.size))
        for bad in ("9-3", "x", "1-2-3", "-1"):
            self.assertIn("--ranks takes a rank", self.ask("status", "crowd", f"--ranks={bad}"))

    def test_a_hosts_ranks_share_their_series(self):
        page = http_get(self.launcher.says(r"metrics at (\S+)"))
        self.assertEqual(set(re.findall(r'\brank="(.*?)"', page)), {"0-1"})
        self.assertIn('farside_segments{farside_job="crowd",rank="0-1"} 200\n', page)


class AFullHost(unittest.TestCase):
    def test_needs_little_more_than_in_a_job_of_two_hosts(self):
        def memory(launcher):
            return sum(proportional_memory_of(pid) for pid in (launcher.pid, *launcher.children()))

        with Site() as site:
            large = memory(site.among_simulated(HOSTS, 128))
        with Site() as site:
            small = [site.host("small", 2, index, ranks, "hold")
                     for index, ranks in enumerate((128, 2))][0]
            small.says("holding", 128)
            more = large - memory(small)
        print(f"a host of 128 ranks among {HOSTS} needs {more >> 10} KiB more")
        self.assertLess(more, 32 << 20)


class TheChart(unittest.TestCase):
    def wait_at_barrier(self, site, name):
        line = site.enter_context(closing(Line(access_to(site.control, None))))
        arrive = line._channel.unary_unary("/farside.v1.BootstrapService/Barrier",
                                           BarrierRequest.SerializeToString)
        return arrive.future(BarrierRequest(job="j", name=name, size=2, timeout={"seconds": 3600}),
                             metadata=line._metadata)

    def test_has_room_for_all_limits_of_the_control_service_at_once(self):
        values = (SOURCE / "deploy/helm/farside/values.yaml").read_text()
        allowed = int(re.search(r"^control:.*?limits: {memory: (\d+)Gi", values, re.M | re.S)[1])
        hosts = int(os.environ.get("CROWD_HOSTS", 256))
        waiters = 256
        with Site() as site:
            idle = memory_of(site.service.pid, "VmHWM")
            for job in ("one", "other"):
                site.among_simulated(hosts, 2, job=job)
                self.assertIn("have waited", output(FARSIDE, "why", job, "--control", site.control))
            for_jobs = memory_of(site.service.pid, "VmHWM") - idle
            before = memory_of(site.service.pid, "VmRSS")
            # Each has a connection of its own.
            calls = [self.wait_at_barrier(site, str(number)) for number in range(waiters)]
            eventually(lambda: f"\nfarside_control_barrier_waiters {len(calls)}\n"
                       in http_get(site.metrics), pause=0.2)
            for_waiter = (memory_of(site.service.pid, "VmRSS") - before) // waiters
        addresses_and_exposures = 1 << 30
        needed = idle + for_jobs * 8192 // hosts + for_waiter * 65536 + addresses_and_exposures
        print(f"{2 * hosts} hosts take {for_jobs >> 20} MiB, a waiter {for_waiter >> 10} KiB, "
              f"and all limits {needed >> 20} MiB")
        self.assertLess(needed, allowed << 30)


class RealHosts(unittest.TestCase):
    def finish(self, launchers):
        """The most connections that a rank has had."""
        for launcher in launchers:
            self.assertEqual(launcher.wait(), 0, launcher.output())
        said = "".join(launcher.output() for launcher in launchers)
        self.assertNotIn("WRONG", said)
        return max(map(int, re.findall(r"right, with up to (\d+)", said)))

    def test_all_talk_to_all_under_a_limit_of_connections(self):
        with Site() as site:
            most = self.finish([
                site.host("test", 64, index, 1, "talk", under=("prlimit", "--nofile=128"),
                          FARSIDE_MAX_CONNECTIONS="32", FARSIDE_TABLED_RANKS="1")
                for index in range(64)])
        print(f"up to {most} connections")
        # Beside the limit there are the callers that have yet to greet.
        self.assertLessEqual(most, 32 + 16)

    def test_first_contact_needs_no_control_service(self):
        for killed in (True, False):
            with self.subTest(killed), Site() as site, tempfile.TemporaryDirectory() as folder:
                launchers = [site.host("test", 7, index, 2, "talk", f"{folder}/go",
                                       FARSIDE_TABLED_RANKS="1") for index in range(7)]
                for launcher in launchers:
                    launcher.says("ready", 2)
                site.service.kill() if killed else stop_process(site.service.pid)
                Path(folder, "go").touch()
                for launcher in launchers:
                    launcher.says("right, with up to 12 connections", 2)
