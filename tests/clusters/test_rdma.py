"""Jobs over the two Soft-RoCE devices of with-soft-roce.sh. With RDMA_TESTS=all the whole
conformance suite, the slow faults and `farside doctor` run, and the faults on conda-forge's UCX
too."""

import os
import re
import signal
import tempfile
import time
import unittest
from pathlib import Path

import processes
from processes import BUILD, FARSIDE, PUPPET, Process, attempt, output

ALL = os.environ.get("RDMA_TESTS") == "all"
PROGRAMS = BUILD / "tests/bin"
processes.DEADLINE = 3000 if ALL else 300
os.environ["FARSIDE_TOKEN"] = 32 * "t"
PLAIN = {"FARSIDE_ENCRYPTION": "off"}
WITHOUT_PRIVILEGE = ("setpriv", "--bounding-set", "-ipc_lock")


def counters(name):
    return [int(Path(f"/sys/class/infiniband/rxe{device}/ports/1/hw_counters/{name}").read_text())
            for device in (0, 1)]


def packets():
    return counters("rcvd_pkts")


def retries_exceeded():
    return counters("retry_exceeded_err")


class Hosts:
    """Two launchers, each with a device of its own."""

    libraries = ()

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.before, began = packets(), time.monotonic()
        self.addCleanup(lambda: print(f"{time.monotonic() - began:.0f} s", end=" ", flush=True))

    def start_on_both(self, command, rails=False, **variables):
        self.hosts = [Process(*command(index), **variables, **(
            {} if rails else {"UCX_NET_DEVICES": f"rxe{index}:1"})) for index in (0, 1)]
        for host in self.hosts:
            self.addCleanup(host.close)

    @staticmethod
    def meeting(index):
        return ("--hosts", 2, "--host-index", index, "--control", "127.0.0.1:7400",
                "--embed-control")

    def start(self, *program, ranks=1, **options):
        self.start_on_both(lambda index: (
            FARSIDE, "run", *self.meeting(index), "--job", "test", "--bind", "none",
            "--host-timeout", "15s", "-n", ranks, "--", "env", *self.libraries, *program),
            **options)

    def play(self, steps, *before, **options):
        self.start(*before, PUPPET, "join", *steps.split(), **options)

    def drop_packets(self):
        """Those between the two devices, and not those of TCP on loopback."""
        for end in (0, 1):
            setting = Path(f"/proc/sys/net/ipv4/conf/eth{end}/accept_local")
            setting.write_text("0")
            self.addCleanup(setting.write_text, "1")

    def misconfigure(self):
        """The variables for a job. The setting stops only UCX 1.13."""
        if self.libraries:
            self.drop_packets()
        return {"UCX_UD_VERBS_ETH_DGID_CHECK": "y"}

    def end(self, code=0):
        """All that they have said."""
        codes = [host.wait() for host in self.hosts]
        said = "".join(host.output() for host in self.hosts)
        self.assertEqual(codes, [code, code], said)
        self.assertNotRegex(said, "UCX +(ERROR|WARN|failed)|Assertion")
        return said

    def end_over_rdma(self, least_packets=1000):
        said = self.end()
        self.assertNotIn("farside:", said)
        self.assertOverRdma(least_packets)
        return said

    def assertOverRdma(self, least_packets):
        for before, after in zip(self.before, packets()):
            self.assertGreater(after - before, least_packets)
        self.before = packets()


class Basics(Hosts):
    def conform(self, **variables):
        # The machine has 2 GiB.
        some = "Put.*:Get.*:Transfers.*:*Atomic*:NonBlocking.*:Signals.*"
        chosen = "-*Gibibytes" if ALL else some
        self.start(PROGRAMS / "conformance_ranks", f"--gtest_filter={chosen}", **variables)
        self.assertGreater(self.end_over_rdma().count("passed case"), 100 if ALL else 15)

    def test_conformance_encrypted(self):
        self.conform()

    def test_the_adapter_does_the_work_and_nothing_is_copied(self):
        self.start(PROGRAMS / "verbs_costs", **PLAIN)
        said = self.end_over_rdma(100)
        self.assertRegex(said, "registered [1-9]")
        rows = {name: dict(zip("turns writes reads sends inline registrations copied".split(),
                               map(int, numbers.split())))
                for name, numbers in re.findall(r"^(\w+)((?: \d+){7})$", said, re.M)}
        self.assertGreaterEqual(rows["request"]["sends"], 50, said)
        self.assertEqual(rows["request"]["inline"], rows["request"]["sends"], said)
        # A flush reads one byte back.
        self.assertEqual([rows["put"][each] for each in ("writes", "reads")], [50, 50], said)
        self.assertGreaterEqual(rows["put"]["inline"], 50, said)
        for name, kind in (("put_large", "writes"), ("get_large", "reads")):
            self.assertGreaterEqual(rows[name][kind], 10, said)
            self.assertEqual(rows[name]["registrations"], 0, said)
            self.assertLess(rows[name]["copied"], 10 * 256 * 1024 // 50, said)

    def test_a_flush_reads_behind_its_writes_with_two_rails_too(self):
        self.start(PROGRAMS / "verbs_costs", rails=True, UCX_MAX_EAGER_RAILS="2",
                   UCX_MAX_RMA_RAILS="2", **PLAIN)
        self.assertRegex(self.end(), r"\nput 50 50 50 (.*\n)+reads apart 0\n")


class Faults(Basics):
    def test_conformance_with_the_adapters_own_put_and_get(self):
        self.conform(**PLAIN)

    def test_global_arrays(self):
        for variables in ({}, PLAIN):
            script = self.folder / "rank"
            script.write_text('UCX_NET_DEVICES=rxe$OMPI_COMM_WORLD_RANK:1 exec "$@"')
            said = output(
                "mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--mca", "pml", "ob1",
                "--mca", "btl", "self,vader", "--mca", "osc", "^ucx", "-n", 2, "sh", script, "env",
                *self.libraries, PROGRAMS / "global_arrays_openmpi",
                env=os.environ | variables | {"FARSIDE_TRANSPORT": "ucx"})
            self.assertEqual(said.count(" passed"), 2)
            self.assertOverRdma(100)

    def test_a_rank_that_is_killed_is_named_alone(self):
        moments = ["0:stream=1 1:stream=0", "say=underway 0:barrier idle",
                   "1:lock=0 barrier say=underway 1:idle lock=0"]
        for variables in ({}, PLAIN):
            for moment in moments if ALL else moments[:1]:
                self.play("setup ready " + moment, **variables)
                for host in self.hosts:
                    host.says("underway")
                os.kill(int(self.hosts[1].says(r"ready (\d+)")), signal.SIGKILL)
                self.assertRegex(self.end(137), r"^(\d .*\n|farside: rank 1 .* signal 9.*\n)+$")
                self.assertOverRdma(10)

    def test_a_fabric_that_connects_nothing_is_left_for_tcp_and_named_once(self):
        self.play("setup rounds=1 route finish", ranks=2, **self.misconfigure())
        said = self.end()
        self.assertEqual(said.count("uses tcp"), 2, said)
        for index, host in enumerate(self.hosts):
            warnings = re.findall(f"warning: .* over rxe{index}:1, though", host.output())
            self.assertEqual(len(warnings), 1, said)

    def test_with_ucx_chosen_it_ends_the_job(self):
        self.play("setup say=through", FARSIDE_TRANSPORT="ucx", **self.misconfigure())
        self.assertRegex(self.end(1),
                         r"^(farside: rank \d .* cannot reach rank \d over rxe\d:1.*\n)+$")

    def test_a_fabric_that_fails_under_traffic(self):
        self.play(f"setup rounds=1 route churn={self.folder}/stop route finish")
        for host in self.hosts:
            host.says("uses ucx")
        self.drop_packets()
        (self.folder / "stop").touch()
        self.assertEqual(self.end().count("uses tcp"), 2)

    def test_a_rank_that_is_stopped_for_a_while_stays_on_the_fabric(self):
        self.play(f"setup ready churn={self.folder}/stop route finish")
        with processes.stopped(int(self.hosts[1].says(r"ready (\d+)"))):
            time.sleep(40 if ALL else 8)
        (self.folder / "stop").touch()
        self.assertEqual(self.end_over_rdma().count("uses ucx"), 2)

    def test_with_hardly_any_locked_memory_it_uses_tcp(self):
        self.play("setup rounds=1 route finish", "prlimit", "--memlock=65536", *WITHOUT_PRIVILEGE)
        said = self.end()
        self.assertEqual(said.count("uses tcp"), 2)
        self.assertRegex(said, r"warning: .* uses TCP and not rxe0:1: .*\(ulimit -l\) is 64 KiB")

    def test_the_soft_limit_is_raised_and_what_does_not_fit_goes_by_messages(self):
        self.play(f"pinnable setup rounds=1 fill_and_free={60 << 20} finish", "prlimit",
                  f"--memlock=65536:{160 << 20}", *WITHOUT_PRIVILEGE, **PLAIN)
        self.assertIn(f"may pin {32 << 20}\n", self.end_over_rdma())

    def test_tcp_beside_an_active_port_is_not_taken_for_rdma(self):
        self.play("setup rounds=1 pinnable finish", rails=True, FARSIDE_TRANSPORT="ucx",
                  UCX_TLS="tcp", **PLAIN)
        self.assertGreater(int(re.search(r"may pin (\d+)", self.end())[1]), 1 << 30)
        self.assertEqual(packets(), self.before)


class SlowFaults(Faults):
    def test_it_ends_a_job_that_uses_the_adapters_put_and_get(self):
        self.play("setup 0:stream=1 1:stream=0", **PLAIN)
        for host in self.hosts:
            host.says("underway")
        self.drop_packets()
        self.assertRegex(self.end(1), r"farside: rank \d .* cannot reach rank \d")

    def test_freed_memory_is_unpinned(self):
        self.play(f"pinnable {2 * f'fill_and_free={500 << 20} '} finish", **PLAIN)
        said = self.end_over_rdma(100)
        self.assertLess(int(re.search(r"may pin (\d+)", said)[1]), 1 << 30)

    def test_finish_waits_for_no_timeout_when_a_rank_lags(self):
        before = retries_exceeded()
        for variables in ({}, PLAIN):
            self.play(f"setup rounds=1 ready 0:await={self.folder}/go finish say=done", **variables)
            laggard = int(self.hosts[1].says(r"ready (\d+)"))
            self.hosts[0].says("ready")
            (self.folder / "go").touch()
            # Each round of `finish` finds it stopped.
            while self.hosts[0].running() and "done" not in self.hosts[1].output():
                with processes.stopped(laggard):
                    time.sleep(0.3)
                time.sleep(0.01)
            self.end_over_rdma(100)
            self.assertEqual(retries_exceeded(), before)
            (self.folder / "go").unlink()


class Everything(SlowFaults):
    def test_gasnet_with_a_limit_on_locked_memory(self):
        self.start("prlimit", f"--memlock={192 << 20}", *WITHOUT_PRIVILEGE,
                   PROGRAMS / "gasnet_suite_SEQ", 2, SUITE_TEXT="a=b c", **PLAIN)
        self.end_over_rdma()

    def doctor(self, **variables):
        self.start_on_both(lambda index: (
            "env", *self.libraries, FARSIDE, "doctor", *self.meeting(index)), **variables)

    def test_doctor_tests_the_fabric_between_two_hosts(self):
        self.doctor()
        self.assertRegex(self.end(), "network +ok +over ucx, encrypted: a get takes")
        self.doctor(**self.misconfigure())
        self.assertRegex(self.end(1), "ucx +failed .* over rxe0:1(.*\n)+network +failed .* rxe0:1")


class OnDebiansUcx(Everything if ALL else Faults, unittest.TestCase):
    pass


NEWER = BUILD / "tools/ucx/lib"


@unittest.skipUnless(NEWER.exists(), "conda-forge's UCX is not installed, for lack of micromamba")
class OnNewerUcx(SlowFaults if ALL else Basics, unittest.TestCase):
    libraries = (f"LD_LIBRARY_PATH={NEWER}",)

    def test_it_is_the_one_that_is_loaded(self):
        [module] = BUILD.glob("lib/farside/ucx-*.so")
        self.assertIn(f"=> {NEWER}/libucp.so",
                      attempt("env", *self.libraries, "ldd", module).stdout)
