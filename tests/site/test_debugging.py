"""What a job's author has to see where its time goes, and to debug it."""

import json
import os
import pty
import re
import shutil
import signal
import tempfile
import unittest
from contextlib import closing
from pathlib import Path

import farside
from processes import (BUILD, FARSIDE, HEAT, PUPPET, Process, attempt, children_of, cli, eventually,
                       output, stopped)

os.environ["FARSIDE_TOKEN"] = "the-long-token-of-the-author-0123456789"


class Desk(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.trace = self.folder / "trace.json"

    def start(self, *command):
        return self.enterContext(closing(Process(*command)))

    def host(self, index, flags, *command, under=()):
        return self.start(*under, FARSIDE, "run", "--hosts", 2, "--host-index", index, "--control",
                          "127.0.0.1:7400", "--embed-control", "--job", "j", "-n", 2, "--bind",
                          "none", *flags, "--", *command)

    def events(self, **wanted):
        return [event for event in json.loads(self.trace.read_text())["traceEvents"]
                if wanted.items() <= event.items()]


class Reports(Desk):
    def test_name_the_rank_that_works_and_its_neighbours_on_one_host(self):
        said = cli("run", "-n", 3, "--report", "--", HEAT, 300, 8, 5).stderr
        self.assertEqual(re.findall(r"^(\d) +rank (\d) +\d+ +[1-9]\d* +[\d.]+ \w*B", said,
                                    re.M)[-1],
                         ("2", "1"))
        job = self.start(FARSIDE, "run", "-n", 2, "--job", "j", "--report", "--", PUPPET, "join",
                         f"1:await={self.folder}/go", "barrier", "finish")
        table = (r"RANK +TIME +WORKING +BARRIER.*\n0 .* [12]?\d\.\d% +[789]\d\.\d%.*\n"
                 r"1 .*s +[\d.]{4,5}%")
        eventually(lambda: re.search(table, cli("status", "j").stdout), pause=0.1)
        (self.folder / "go").touch()
        self.assertEqual(job.wait(), 0)
        self.assertRegex(job.output(), r"RANK +TIME +WORKING +BARRIER.*\n0 .*\n1 ")

    def test_have_all_hosts_and_come_after_a_failure_too(self):
        first, second = (self.host(index, flags, PUPPET, "join", "barrier", "3:raise=9", "barrier")
                         for index, flags in enumerate((["--report"], [])))
        self.assertEqual((first.wait(), second.wait()), (137, 137))
        self.assertRegex(first.output(), r"signal 9.*\nRANK +TIME.*\n0 .*\n1 .*\n2 .*\n3 ")
        self.assertNotIn("RANK", second.output())


class Traces(Desk):
    def test_arrows_run_forwards_between_hosts_whose_clocks_differ(self):
        later = ("unshare", "--time", "--fork", "--monotonic", "5000")
        if attempt(*later, "true").returncode != 0:
            self.skipTest("there are no time namespaces")
        steps = (PUPPET, "join", "setup", *["0:call=3", "2:call=1"] * 20, "barrier", "finish")
        first = self.host(0, ["--trace", self.trace], *steps)
        second = self.host(1, [], *steps, under=later)
        self.assertEqual((first.wait(), second.wait()), (0, 0), first.output())
        self.assertNotIn("warning", first.output() + second.output())
        starts, ends = ({event["id"]: event for event in self.events(ph=phase)} for phase in "sf")
        self.assertEqual(starts.keys(), ends.keys())
        self.assertEqual(len(starts), len(self.events(cat="send")))
        across = [(start["ts"], ends[name]["ts"]) for name, start in starts.items()
                  if (start["pid"] <= 2) != (ends[name]["pid"] <= 2)]
        self.assertGreaterEqual(len(across), 80)
        self.assertTrue(all(0 < sent < handled < 60e6 for sent, handled in across), across)

    def test_hold_a_whole_run(self):
        self.trace.write_text("an earlier one" * 100_000)
        first, second = (self.host(index, ["--trace", self.trace], HEAT, 40, 40, 300)
                         for index in range(2))
        self.assertEqual((first.wait(), second.wait()), (0, 0), first.output())
        self.assertEqual(len(self.events(name="process_name")), 4)
        self.assertGreater(len(self.events(ph="X", tid=2)), 64)
        self.assertGreaterEqual(len(self.events(name="get", pid=3)), 300)

    def test_change_no_result_and_say_what_a_flood_has_lost(self):
        result = cli("run", "-n", 2, "--trace", self.trace, "--",
                     BUILD / "tests/bin/conformance_ranks",
                     "--gtest_filter=RawMessages.*:Segments.*:Atomics*:Mutex.*:Arrays.*")
        self.assertEqual(result.returncode, 0, result.stdout)
        self.assertIn("passed case Segments.", result.stdout + result.stderr)
        if lost := re.search(r"the trace lacks (\d+) events", result.stderr):
            gaps = re.findall(r'"count":(\d+)', self.trace.read_text())
            self.assertEqual(sum(map(int, gaps)), int(lost[1]))

    def test_survive_a_crash_of_a_rank_or_of_the_launcher(self):
        run = (FARSIDE, "run", "-n", 2, "--trace", self.trace, "--", PUPPET, "join", "1:sleep=50",
               "barrier", "ready")
        self.assertEqual(attempt(*run, "1:sleep=50", "1:raise=11", "barrier").returncode, 139)
        self.assertEqual([event["name"] for event in self.events(cat="barrier", pid=1)][-2:],
                         ["barrier 1", "barrier 2"])
        self.trace.unlink()
        job = self.start(*run, "idle")
        job.says("ready", 2)
        eventually(lambda: '"barrier 1"' in self.trace.read_text())
        job.kill()
        self.assertTrue(self.events(name="barrier 1", pid=1))

    def test_of_a_job_that_never_joins_are_empty_or_said_to_be_old(self):
        self.assertIn("no trace is written", cli("run", "--trace", self.trace, "--", "true").stderr)
        self.assertEqual(self.events(ph="X"), [])
        self.trace.write_text("another job's")
        self.assertIn("no trace is written", cli("run", "--trace", self.trace, "--", "true").stderr)
        self.assertEqual(self.trace.read_text(), "another job's")

    def test_that_cannot_be_written_are_refused_at_once(self):
        refused = cli("run", "--trace", self.folder / "no/t.json", "--", "echo", "started")
        self.assertEqual((refused.returncode, refused.stdout), (1, ""))
        self.assertIn("No such file", refused.stderr)

    def test_of_a_live_job_are_the_same_from_python(self):
        job = self.start(FARSIDE, "run", "-n", 2, "--job", "j", "--", PUPPET, "join", "1:sleep=50",
                         "barrier", "ready", "idle")
        job.says("ready", 2)
        names = []
        for write in (farside.connect().job("j").trace,
                      lambda path: output(FARSIDE, "trace", "j", "--file", path)):
            write(self.trace)
            names.append([(event["pid"], event["name"]) for event in self.events(ph="X")])
        self.assertIn((1, "barrier 1"), names[0])
        self.assertEqual(*names)


class Launching(Desk):
    SAY = "echo $FARSIDE_LOCAL_RANK of $FARSIDE_LOCAL_SIZE; echo $FARSIDE_RANK >&2"

    def test_each_rank_has_its_files_and_its_local_rank(self):
        hosts = [self.host(index, ["--output-dir", self.folder / "out"], "sh", "-c", self.SAY)
                 for index in range(2)]
        self.assertEqual([(host.wait(), host.output()) for host in hosts], [(0, "")] * 2)
        self.assertEqual([(self.folder / f"out/rank-3.{end}").read_text()
                          for end in ("out", "err")],
                         ["1 of 2\n", "3\n"])

    def test_a_cpu_list_is_kept_and_reported(self):
        cpu = max(os.sched_getaffinity(0))
        result = cli("run", "-n", 2, "--cpu-list", f" {cpu},{cpu}", "--report-bindings", "--",
                     "grep", "Cpus_allowed_list", "/proc/self/status")
        self.assertEqual(result.stdout.split()[1::2], [str(cpu)] * 2)
        self.assertRegex(result.stderr, rf"rank 1 \(.*\) is bound to CPUs {cpu}\n")
        for bad in ("8191", "3-1", "0-", "a", ""):
            self.assertEqual(cli("run", f"--cpu-list={bad}", "--", "true").returncode, 2, bad)


class AtATerminal(Desk):
    def open(self, *command):
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            os.execvp(command[0], list(map(str, command)))
        self.addCleanup(os.close, self.terminal)
        os.set_blocking(self.terminal, False)
        self.shown = ""

    def shows(self, text, times=1):
        def look():
            try:
                self.shown += os.read(self.terminal, 65536).decode(errors="replace")
            except OSError:
                pass
            return self.shown.count(text) >= times
        eventually(look)

    def type(self, keys):
        os.write(self.terminal, keys.encode())

    def exit_code(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def test_ctrl_c_at_gdbs_prompt_leaves_the_job_alone(self):
        if not shutil.which("gdb"):
            self.skipTest("gdb is not installed")
        steps = (PUPPET, "1:say=waiting", "join", "barrier", "1:say=passed", "finish")
        self.open(FARSIDE, "run", "--kill-after", "1ms", "--", "gdb", "-q", "-nx", "--args", *steps,
                  ":", "-n", 1, "--", *steps)
        self.shows("(gdb)")
        self.shows("waiting")
        self.type("\x03")
        self.shows("Quit")
        self.type("run\n")
        self.shows("passed")
        self.shows("exited normally")
        self.type("quit\n")
        self.assertEqual(self.exit_code(), 0)

    def test_ctrl_z_and_ctrl_c_reach_every_rank(self):
        self.open("env", "PS1=prompt>", "HISTFILE=", "bash", "--norc", "-i")
        self.addCleanup(self.exit_code)
        self.addCleanup(os.kill, self.pid, signal.SIGKILL)
        self.type(f"{FARSIDE} run -n 2 --kill-after 1m -- {PUPPET} join ready idle\n")
        self.shows(" ready ", 3)
        ranks = children_of(children_of(children_of(self.pid)[0])[0])

        def states():
            return {Path(f"/proc/{pid}/stat").read_text().split()[2] for pid in ranks}
        self.type("\x1a")
        self.shows("Stopped")
        eventually(lambda: states() == {"T"})
        self.type("fg\n")
        eventually(lambda: "T" not in states())
        self.type("\x03")
        eventually(lambda: not children_of(self.pid))


class Stacks(Desk):
    def test_equal_ones_are_merged_and_the_ranks_go_on(self):
        hosts = [self.host(index, [], PUPPET, "join", "ready", f"2:await={self.folder}/go",
                           "barrier", "finish") for index in range(2)]
        hosts[0].says("ready", 2)
        straggler = int(hosts[1].says(r"2 ready (\d+)"))
        eventually(lambda: "ranks 0-1,3 have waited" in cli("why", "j").stdout)
        with stopped(straggler):
            said = output(FARSIDE, "why", "j", "--stacks")
            self.assertIn("stopped by a signal", output(FARSIDE, "why", "j"))
        self.assertRegex(said, r"\nrank 2:\n(  .*\n)*  main.*\n")
        self.assertRegex(said, r"\nranks 0-1,3:\n  farside::.*\n(  .*\n)*  main.*\n")
        self.assertEqual([ranks for ranks, _ in farside.connect().job("j").stacks(range(1, 4))
                          if "," in ranks], ["ranks 1,3"])
        (self.folder / "go").touch()
        self.assertEqual([host.wait() for host in hosts], [0, 0])
