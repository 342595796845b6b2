"""Jobs on the two-node Slurm of with-slurm.sh. This runs on its login node."""

import json
import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
import time
import unittest
from contextlib import chdir, suppress
from pathlib import Path

from capture import Capture
from processes import (BUILD, FARSIDE, HEAT, PUPPET, SOURCE, Process, attempt, cli, eventually,
                       http_get, output)

HELLO = BUILD / "examples/hello"

# The cluster has no link to the outside, so Farside may choose the device.
os.environ.pop("UCX_NET_DEVICES", None)
os.environ.pop("XDG_CONFIG_HOME", None)

by_cgroup = unittest.skipUnless("CLUSTER_CGROUP" in os.environ,
                                "proctrack/cgroup needs a writable cgroup v1 freezer")


def greetings(size):
    return [f"rank {rank} of {size}: {2 * (100 + (rank - 1) % size)}" for rank in range(size)]


def puppet(steps):
    return [PUPPET, *steps.split()]


def left_over():
    return attempt("pgrep", "-r", "D,R,S,T", "-af", r"^\S*(puppet|farside (agent|gateway --child))")


class Slurm(unittest.TestCase):
    def setUp(self):
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(chdir(self.home))
        os.environ["HOME"] = str(self.home)
        self.units = {}
        self.addCleanup(self.assertNothingLeft)
        self.addCleanup(self.empty_queue)

    def empty_queue(self):
        output("scancel", "--partition", "p")
        eventually(lambda: not output("squeue", "-h"), pause=0.1)

    def start(self, *command, **variables):
        process = Process(*command, **variables)
        self.addCleanup(process.close)
        return process

    def srun(self, steps, *flags, **variables):
        """Four ranks on two nodes; returns once all have joined."""
        job = self.start("srun", "-N2", "-n4", "--ntasks-per-node=2", *flags,
                         *puppet("join setup ready " + steps), **variables)
        job.says("ready", 4)
        job.name = "slurm-" + output("squeue", "-hs", "-o", "%i").split()[-1]
        return job

    def sbatch(self, script, steps, *flags, **variables):
        """The job's number. Its output goes to `out`."""
        return output("sbatch", "--parsable", "-o", "out", "--open-mode=append", *flags,
                      SOURCE / "deploy/slurm" / script, *puppet("join setup ready " + steps),
                      env=os.environ | variables).strip()

    def batch_says(self, text, times):
        try:
            eventually(Path("out").exists)
            eventually(lambda: Path("out").read_text().count(text) >= times)
        except AssertionError:
            self.fail(Path("out").read_text())

    def requeue(self, number):
        output("scontrol", "requeue", number)
        self.batch_says("ready", 8)

    def assertNothingLeft(self):
        eventually(lambda: left_over().returncode == 1)

    def test_nothing_crosses_the_network_in_the_clear(self):
        with Capture("/run/netns/n1") as first, Capture("/run/netns/n2") as second:
            job = self.srun(f"rounds=1 await={self.home}/go finish")
            self.assertIn("running", output(FARSIDE, "status", job.name))
            Path("go").touch()
            self.assertEqual(job.wait(), 0, job.output())
        token = Path(".config/farside/token").read_text().strip()
        for capture in (first, second):
            self.assertGreater(sum(map(len, capture.streams)), 100_000)
            for secret in (token, job.name, "Bearer", (1).to_bytes(8, "little") * 8):
                self.assertEqual(capture.count(secret), 0, secret)

    def test_uneven_placements(self):
        for size, flags in ((5, ["-N2"]), (3, ["-N2", "-m", "cyclic"]), (2, ["-N1"]),
                            (4, ["-m", "arbitrary", "-w", "n2,n1,n1,n1"])):
            with self.subTest(flags):
                lines = output("srun", "-n", size, *flags, HELLO).splitlines()
                self.assertEqual(sorted(lines), greetings(size))

    def test_python_ranks_alone_and_beside_cpp(self):
        hello = [sys.executable, SOURCE / "examples/hello.py"]
        self.assertEqual(sorted(output("srun", "-N2", "-n4", *hello).splitlines()), greetings(4))
        Path("programs").write_text(f"0,3 {HELLO}\n1-2 {' '.join(map(str, hello))}\n")
        lines = output("srun", "-N2", "-n4", "--multi-prog", "programs").splitlines()
        self.assertEqual(sorted(lines), greetings(4))

    def test_programs_follow_each_other_in_one_step(self):
        script = 'for i in 1 2 3 4 5; do "$0"; done'
        lines = output("srun", "-N2", "-n4", "sh", "-ec", script, HELLO)
        self.assertEqual(sorted(lines.splitlines()), sorted(5 * greetings(4)))

    def test_two_steps_at_once(self):
        step = "srun --overlap -N2 -n{} " + shlex.join(
            puppet("join setup ready await=go rounds=3 size finish"))
        both = self.start("salloc", "-N2", "-n4", "sh", "-ec",
                          f"{step.format(3)} & {step.format(4)}; wait $!")
        both.says("ready", 7)
        self.assertEqual(len(re.findall("^slurm-.*running", output(FARSIDE, "jobs"), re.M)), 2)
        Path("go").touch()
        self.assertEqual(both.wait(), 0, both.output())
        self.assertEqual([both.output().count(f" of {size}\n") for size in (3, 4)], [3, 4])

    def test_a_requeued_job_starts_afresh(self):
        number = self.sbatch("plain.sbatch", "await=go rounds=3 finish say=done", "--requeue")
        self.batch_says("ready", 4)
        self.requeue(number)
        self.assertIn("4 ranks on 2 hosts", output(FARSIDE, "status", f"slurm-{number}.0"))
        Path("go").touch()
        self.batch_says("done", 4)

    def test_scancel_leaves_nothing(self):
        job = self.srun("0:compute barrier")
        self.assertEqual(len(left_over().stdout.splitlines()), 6)
        self.empty_queue()
        self.assertNotEqual(job.wait(), 0)
        self.assertNothingLeft()

    def assertRanksSaveTheirState(self, stop, *flags):
        """Rank 0 leaves at SIGTERM and n2 is empty soon, while rank 1 takes its time."""
        self.start_site()
        job = self.srun(f"catch={signal.SIGTERM:d} say=armed await_signals=1 0:return=1 "
                        "1:await=go say=saved return=0", *flags, FARSIDE_CONTROL="ctl:7400",
                        FARSIDE_JOB="root-job")
        job.says("armed", 4)
        saver = int(job.says(r"^1 ready (\d+)"))
        stop(output("squeue", "-h", "-o", "%i").strip())
        why = (FARSIDE, "why", "root-job", "--control", "ctl:7400")
        eventually(lambda: "failed" in output(*why), pause=0.2, deadline=90)
        self.assertRegex(output(*why), "code 143.*\nthe job on n. was stopped by signal 15")
        time.sleep(1.5)  # A failure would have ended it by now.
        self.assertNotIn(") Z", Path(f"/proc/{saver}/stat").read_text())
        Path("go").touch()
        job.says("1 saved")
        self.assertNotIn("farside: rank", job.output())

    @by_cgroup
    def test_scancel_blames_no_rank_and_leaves_time_to_save(self):
        self.assertRanksSaveTheirState(lambda number: output("scancel", number))

    @by_cgroup
    def test_a_time_limit_blames_no_rank_and_leaves_time_to_save(self):
        self.assertRanksSaveTheirState(
            lambda number: output("scontrol", "update", f"JobId={number}", "EndTime=now"), "-t5")

    def test_signals_that_ranks_handle_end_nothing(self):
        numbers = (signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM, signal.SIGTERM)
        job = self.srun("".join(f"catch={number:d} " for number in numbers)
                        + f"say=armed await_signals={len(numbers)} rounds=3 finish")
        job.says("armed", 4)
        for number in numbers:
            output("scancel", f"--signal={number:d}", job.name.removeprefix("slurm-"))
        self.assertEqual(job.wait(), 0, job.output())
        self.assertNotIn("farside:", job.output())

    def test_a_killed_task_is_named_and_ends_the_job(self):
        for rank, node in ((3, "n2"), (0, "n1")):
            job = self.srun("1:compute barrier finish")
            pid = job.says(rf"^{rank} ready (\d+)")
            os.kill(int(pid), signal.SIGKILL)
            self.assertNotEqual(job.wait(), 0)
            self.assertEqual(set(re.findall(r"rank \d \(n., pid \d+\)", job.output())),
                             {f"rank {rank} ({node}, pid {pid})"}, job.output())
            self.assertNothingLeft()

    def test_a_step_with_no_kill_loses_a_node_and_finishes(self):
        plate = ["--survive", 48, 60, 100_000]
        expected = output(FARSIDE, "run", "--", HEAT, *plate)
        for node in ("n1", "n2"):
            job = self.start("srun", "--no-kill", "-N2", "-n2", HEAT, *plate)
            job.says("step 0 on 2 ranks")
            for pid in output("ip", "netns", "pids", node).split():
                with suppress(OSError):
                    if Path(f"/proc/{pid}/comm").read_text() in ("heat\n", "farside\n"):
                        os.kill(int(pid), signal.SIGKILL)
            job.says("is lost")
            output("scontrol", "update", f"nodename={node}", "state=down", "reason=lost")
            job.wait()  # Its code depends on whether Slurm has heard of the killed task first.
            # This is refused if the node's daemon has registered again, and so resumed it.
            attempt("scontrol", "update", f"nodename={node}", "state=resume")
            self.assertIn(expected, job.output())
            self.assertIn("the job goes on with 1 of its 2 ranks", job.output())

    def test_a_user_who_is_not_root(self):
        for folder in ("bin", "lib"):
            shutil.copytree(BUILD / folder, folder, symlinks=True)
        shutil.copy(PUPPET, "bin")
        output("chown", "-R", "nobody", self.home)
        as_user = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env",
                   f"LD_LIBRARY_PATH={self.home}/lib"]
        job = self.start(*as_user, "srun", "-N2", "-n3", "bin/puppet",
                         *"join setup ready await=go rounds=3 finish".split())
        job.says("ready", 3)
        self.assertRegex(output(*as_user, "bin/farside", "jobs"), "slurm-.*running")
        Path("go").touch()
        self.assertEqual(job.wait(), 0, job.output())
        self.assertEqual(Path(".config/farside/token").stat().st_mode & 0o777, 0o600)

    def test_status_and_why_from_the_login_node(self):
        job = self.srun("rounds=1 3:await=go barrier finish")
        status = output(FARSIDE, "status", job.name)
        self.assertEqual(re.findall(r"^(\d) +(n\d) .*\b(eth0|lo|docker0)\b", status, re.M),
                         [(str(rank), f"n{rank // 2 + 1}", "eth0") for rank in range(4)], status)
        eventually(lambda: re.search(r"ranks 0-2 .* barrier.*rank 3 \(n2, pid",
                                     output(FARSIDE, "why", job.name), re.S), pause=0.1)
        stranger = cli("status", job.name, env=os.environ | {"FARSIDE_TOKEN": "another-token"})
        self.assertEqual((stranger.returncode, stranger.stdout), (1, ""))
        output(FARSIDE, "abort", job.name, "--reason", "enough")
        self.assertNotEqual(job.wait(), 0)
        self.assertIn("enough", job.output())

    def test_an_array_task_with_a_name_is_found(self):
        self.sbatch("plain.sbatch", "idle", "--array=3-4", FARSIDE_JOB="mine")
        self.batch_says("ready", 8)
        self.assertEqual(len(re.findall("^mine .*running", output(FARSIDE, "jobs"), re.M)), 2)
        self.assertIn("2 of your jobs are called", cli("status", "mine").stderr)

    def test_the_login_node_reads_an_array(self):
        job = self.start("srun", "-N2", "-n2", HEAT, "--forever", 8, 9, FARSIDE_GATEWAY="0.0.0.0:0")
        name = job.says(r"job (\S+) exposes")
        self.assertIn(b"'shape': (8, 9)", output(FARSIDE, "get", name, "temperature", text=False))

    def test_a_port_that_is_taken_is_passed_over(self):
        squat = ("import os, socket, time;"
                 "s = socket.create_server(('', 20000 + 101 * int(os.environ['SLURM_JOB_ID'])));"
                 "print('taken', flush=True); time.sleep(60)")
        job = self.start("salloc", "-N2", "-n4", "sh", "-ec",
                         'nsenter --net=/run/netns/n1 "$0" -c "$1" | { read -r _; srun "$2"; }',
                         sys.executable, squat, HELLO)
        job.says("rank . of 4", 4)

    def test_nodes_with_different_tokens_are_told_so(self):
        script = 'FARSIDE_TOKEN=$SLURMD_NODENAME exec "$0"'
        result = attempt("srun", "-N2", "-n2", "sh", "-c", script, HELLO,
                         env=os.environ | {"FARSIDE_JOIN_TIMEOUT": "3s"})
        self.assertNotEqual(result.returncode, 0)
        self.assertIn("all nodes need the same token", result.stderr)

    def start_unit(self, name):
        """Runs the unit's command as systemd would."""
        unit = (SOURCE / f"deploy/systemd/farside-{name}.service").read_text()
        unit = re.sub("%[dS]", str(self.home), unit)
        variables = re.search("^Environment=(.*)", unit, re.M)[1].split()
        service = self.start(FARSIDE, *re.search("^ExecStart=farside (.*)", unit, re.M)[1].split(),
                             **dict(each.split("=") for each in variables))
        service.says("listening on")
        self.units[name] = service

    def start_site(self):
        Path("tokens").write_text(
            "operator name=operator\nmine name=mine scopes=join,read jobs=root-*\n")
        Path(".config/farside").mkdir(parents=True)
        Path(".config/farside/token").write_text("mine\n")
        self.start_unit("control")

    def test_steps_at_once_under_one_name_are_two_jobs(self):
        self.start_site()
        # Each step's ranks on one node wait, so the two that come first would make up one job.
        step = "srun --overlap -N2 -n2 sh -c " + shlex.quote(
            '[ $SLURM_PROCID = {0} ] || until [ -e late ]; do sleep 0.05; done; exec '
            + shlex.join(puppet("join setup ready await=go rounds=3 finish 1:return={1}")))
        both = self.start("salloc", "-N2", "-n4", "sh", "-c",
                          f"{step.format(0, 0)} & {step.format(1, 5)}; wait",
                          FARSIDE_CONTROL="ctl:7400", FARSIDE_JOB="root-job")
        jobs = (FARSIDE, "jobs", "--all", "--control", "ctl:7400")
        eventually(lambda: output(*jobs).count("joining") == 2, pause=0.1)
        Path("late").touch()
        both.says("ready", 4)
        self.assertIn("so this one is 'root-job@slurm-", both.output())
        Path("go").touch()
        both.wait()
        self.assertEqual(sorted(re.findall(r"^root-job\S* +1 +(\w+)", output(*jobs), re.M)),
                         ["failed", "finished"])
        self.assertIn("exited with code 5 after finish()", output(*jobs))

    def test_a_step_that_ends_while_the_service_restarts_is_recorded(self):
        self.start_site()
        for name, steps, state in (("a", "finish", "finished"), ("b", "3:raise=9 idle", "failed")):
            job = self.srun(f"await={name} {steps}", FARSIDE_CONTROL="ctl:7400",
                            FARSIDE_JOB="root-" + name)
            self.units["control"].kill()
            job.says("the job goes on", 2)
            Path(name).touch()
            job.says("to tell the control service", 2)
            self.start_unit("control")
            job.wait()
            self.units["control"].says(f"job 'root-{name}' attempt 1 ended")
            self.assertIn(state, output(FARSIDE, "why", "root-" + name, "--control", "ctl:7400"))

    def test_a_site_wide_service(self):
        self.start_site()
        self.start_unit("gateway")
        number = self.sbatch("site.sbatch", "await=go rounds=3 finish say=done",
                             FARSIDE_CONTROL="ctl:7400")
        self.batch_says("ready", 4)

        targets = {group["labels"]["__meta_farside_host"]: group["targets"][0]
                   for group in json.loads(http_get("http://ctl:9400/targets", "mine"))}
        self.assertEqual(sorted(targets), ["n1", "n2"])
        for address in targets.values():
            self.assertIn(f'farside_ranks{{farside_job="root-{number}"}} 2\n',
                          http_get(f"http://{address}/metrics"))

        self.requeue(number)
        Path("go").touch()
        self.batch_says("done", 4)
        self.assertRegex(output(FARSIDE, "jobs", "--all", "--control", "ctl:7400"),
                         rf"root-{number} +2 +finished")
        eventually(lambda: json.loads(http_get("http://ctl:9400/targets")) == [])

    # Not with MPICH 4.0, whose own MPI_Finalize can hang between hosts.
    @unittest.skipUnless((BUILD / "tests/bin/global_arrays_openmpi").exists(),
                         "Debian's Global Arrays for Open MPI is not installed")
    def test_global_arrays_with_no_setting(self):
        lines = output("salloc", "-N2", "-n3", "mpirun.openmpi", "--allow-run-as-root", "--bind-to",
                       "none", "--mca", "pml", "ob1", "--mca", "btl_tcp_if_include", "eth0", "sh",
                       "-c", 'hostname; exec "$0"', BUILD / "tests/bin/global_arrays_openmpi")
        self.assertEqual(set(lines.splitlines()), {"0 passed", "1 passed", "2 passed", "n1", "n2"})
