"""A control service that two groups share, as its administrator and its users meet it."""

import getpass
import json
import os
import re
import signal
import sqlite3
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from unittest import mock

import farside
import grpc
from farside._discovery import access_to
from farside._wire import Line
from farside.v1 import bootstrap_pb2
from processes import FARSIDE, PUPPET, Process, cli, eventually, http_get, output, stopped

CONTROL = "127.0.0.1:7400"


class Site(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.tokens = {}
        self.add_token("admin", "--scopes", "admin")
        self.add_token("chem", "--jobs", "chem-*", "--max-jobs", 2, "--max-ranks", 3)
        self.add_token("bio")

    def add_token(self, name, *flags):
        self.tokens[name] = output(FARSIDE, "token", name, *flags, "--add-to",
                                   self.folder / "tokens").strip()

    def start(self, *command, **variables):
        return self.enterContext(closing(Process(*command, **variables)))

    def serve(self, *flags, state="state"):
        self.service = self.start(FARSIDE, "control", "--listen", CONTROL, "--token-file",
                                  self.folder / "tokens", "--state-dir", self.folder / state,
                                  "--metrics", "127.0.0.1:9400", *flags)
        self.service.says("listening on")

    def variables(self, who):
        return {"FARSIDE_TOKEN": self.tokens[who], "FARSIDE_CONTROL": CONTROL}

    def ask(self, who, *command, code=0, **variables):
        result = cli(*command, env=os.environ | self.variables(who) | variables)
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        return result.stdout + result.stderr

    def run_job(self, who, name, steps="join finish", ranks=1, code=0, **variables):
        return self.ask(who, "run", "--job", name, "-n", ranks, "--", PUPPET, *steps.split(),
                        code=code, **variables)

    def hold(self, who, name, ranks=1):
        job = self.start(FARSIDE, "run", "--job", name, "-n", ranks, "--", PUPPET, "join", "ready",
                         f"await={self.folder / name}", "finish", **self.variables(who))
        job.says("ready", ranks)
        return job

    def names(self, *flags):
        listed = json.loads(self.ask("admin", "jobs", "-o", "json", *flags))["jobs"]
        return " ".join(job["name"] for job in listed)

    def client(self, who):
        return self.enterContext(farside.connect(CONTROL, self.tokens[who]))


class WhoRanWhat(Site):
    def test_a_record_outlives_the_service_and_shows_arguments_to_few(self):
        self.serve()
        self.run_job("bio", "fold", "join say=s3cret barrier finish", 2, SLURM_JOB_ID="77",
                     KUBERNETES_SERVICE_HOST="10.0.0.1", POD_NAME="p", POD_NAMESPACE="n")
        self.service.kill()
        self.add_token("reader", "--scopes", "read")
        self.serve()
        for who in ("bio", "admin"):
            status = self.ask(who, "status", "fold")
            for line in ("owner +bio", f"user +{getpass.getuser()}", f"folder +{os.getcwd()}",
                         "command +.*puppet join say=s3cret barrier finish", "Slurm job +77",
                         f"hosts +{os.uname().nodename}", "Pod +n/p", r"started +\d{4}-\d\d-\d\d "):
                self.assertRegex(status, f"\n  {line}")
            self.assertRegex(status, r"RANK +TIME +WORKING.*\n0 .*%.*\n1 .*%")
        seen = "".join(self.ask("reader", *command, "-o", "json") for command in (
            ("status", "fold"), ("why", "fold"), ("jobs", "--all")))
        self.assertIn("puppet", seen)
        self.assertNotIn("s3cret", seen + self.service.output())
        self.assertEqual(self.client("bio").job("fold").status(),
                         json.loads(self.ask("bio", "status", "fold", "-o", "json")))

    def test_a_command_in_one_word_shows_no_arguments_either(self):
        self.serve()
        for word in ("./app --key s3cret", "KEY=s3cret", "app\t/etc/s3cret"):
            self.assertIn("as separate words", self.ask("bio", "run", "--", word, code=127))
        spaced = self.folder / "my programs=old"
        spaced.symlink_to(PUPPET)
        self.ask("bio", "run", "--", spaced, "join", "finish")
        self.assertEqual([job.program for job in self.client("admin").jobs(True)],
                         [str(spaced), "app...", "KEY...", "./app..."])
        self.assertNotIn("s3cret", self.ask("admin", "jobs", "--all", "-o", "json") +
                         self.service.output())

    def test_nor_does_what_a_rank_says_as_it_fails(self):
        self.add_token("reader", "--scopes", "read")
        self.serve()
        self.start(FARSIDE, "gateway", "--listen", "127.0.0.1:7401", "--control", CONTROL,
                   "--token-file", self.folder / "tokens").says("listening on")
        watch = self.start(FARSIDE, "watch", **self.variables("reader"))
        self.hold("bio", "seen")
        watch.says("running")
        self.ask("bio", "run", "--job", "j", "--", "/usr/bin/python3", "-c",
                 "import farside, sys; job = farside.join(); int(sys.argv[1])", "s3cret", code=1)
        watch.says(r"rank 0 .*: \(shown to the owner and admins\)")
        for who, sees in (("bio", True), ("admin", True), ("reader", False)):
            answers = [self.ask(who, *command, "-o", "json")
                       for command in (("jobs", "--all"), ("why", "j"), ("status", "j"))]
            for address in (CONTROL, "127.0.0.1:7401"):
                with farside.connect(address, self.tokens[who]) as client:
                    answers += [client.why("j"), client.job("j").info(), client.jobs(True)]
            self.assertEqual(["s3cret" in str(answer) for answer in answers], [sees] * 9, who)

    def test_failures_are_all_that_end_without_code_0(self):
        self.serve()
        for name, steps, code in (("killed", "join raise=9", 137), ("fine", "join finish", 0),
                                  ("exit-0", "join exit=0", 0), ("exit-3", "join exit=3", 3)):
            self.run_job("bio", name, steps, code=code)
        self.hold("bio", "live")
        self.hold("bio", "lost").kill()
        eventually(lambda: self.names("--failed") == "lost exit-3 killed")
        self.assertEqual([job.name for job in self.client("bio").jobs(failed=True, name="e*")],
                         ["exit-3"])

    def test_a_rank_that_starts_its_own_agent_is_recorded_too(self):
        self.serve()
        output(PUPPET, "join", "finish", env=os.environ | self.variables("chem"))
        (job,) = eventually(lambda: self.client("chem").jobs(states="finished"))
        self.assertRegex(job.name, "^chem-puppet-")
        self.assertEqual((job.owner, job.program, job.exit_code), ("chem", PUPPET, 0))

    def test_filters(self):
        self.serve()
        self.run_job("chem", "chem-1", "join raise=9", code=137)
        self.run_job("bio", "b-1", "join raise=9", code=137)
        self.run_job("bio", "b-2")
        self.hold("bio", "b-3")
        for flags, names in (("--state failed --since 7d", "b-1 chem-1"), ("--owner bio", "b-3"),
                             ("--all --name b-[12]", "b-2 b-1"), ("--all --limit 2", "b-3 b-2"),
                             ("--state Finished,RUNNING", "b-3 b-2"), ("--until 1h", ""),
                             ("--since 2020-01-31 --owner chem", "chem-1"),
                             ("--all --user nobody-here", "")):
            self.assertEqual(self.names(*flags.split()), names, flags)
        self.assertRegex(self.ask("bio", "jobs", "--all"),
                         r"chem-1 +1 +failed .* \d{4}-\d\d-\d\d [\d:]+ +chem +\S+ +137 +rank 0")
        self.assertEqual([job.name for job in self.client("bio").jobs(
            states="failed", since=timedelta(days=7), limit=1)], ["b-1"])
        for flag in ("--since=7", "--since=6m", "--until=31-01-2027", "--state=lost", "--name="):
            self.ask("admin", "jobs", flag, code=2)


class Groups(Site):
    def test_quotas_leave_room_for_others(self):
        self.serve()
        self.hold("chem", "chem-1", 2)
        self.assertIn("4 ranks, and its quota is 3",
                      self.run_job("chem", "chem-2", ranks=2, code=1))
        self.hold("chem", "chem-2")
        self.assertIn("its quota of 2 live jobs", self.run_job("chem", "chem-3", code=1))
        self.run_job("bio", "b")
        self.service.says(r"audit: refused Attach by token 'chem' at 127.0.0.1:\d+: .*quota", 2)

    def test_a_job_that_passes_its_quota_with_its_last_host_is_audited(self):
        self.serve()

        def host(index, ranks):
            return self.start(FARSIDE, "run", "--job", "chem-1", "--hosts", 2, "--host-index",
                              index, "-n", ranks, "--", PUPPET, "join", **self.variables("chem"))
        first = host(0, 1)
        self.service.says("begins")
        self.assertEqual([host(1, 3).wait(), first.wait()], [1, 1])
        self.service.says(r"audit: refused Attach by token 'chem' at .*: the job has 4 ranks")

    def test_nobody_adds_a_host_to_the_job_of_another(self):
        self.serve()
        self.hold("chem", "chem-1")
        self.assertIn("is already running for the token 'chem'",
                      self.run_job("bio", "chem-1", code=1))

    def test_a_job_with_no_name_gets_one_that_its_token_is_for(self):
        self.serve()
        self.assertRegex(self.ask("chem", "run", "--", PUPPET, "join", "finish"),
                         "this is job 'chem-puppet-")
        self.assertIn("is not for job 'mine'", self.run_job("chem", "mine", code=1))

    def test_the_history_is_shared_fairly_and_ages(self):
        self.serve("--keep-jobs", 4)
        for who, name in [("chem", "chem-1")] + [("bio", f"b{number}") for number in range(5)]:
            self.run_job(who, name)
        self.assertEqual(self.names("--all"), "b4 b3 b2 chem-1")
        self.service.says("the history drops job 'b1' attempt 1 of 'bio', .* for --keep-jobs")
        self.service.kill()
        self.serve("--keep-for", "1s")
        self.service.says("of 'bio', .* for --keep-for")
        eventually(lambda: self.names("--all") == "")
        with closing(sqlite3.connect(self.folder / "state/history.db")) as database:
            self.assertEqual(database.execute("SELECT * FROM jobs").fetchall(), [])

    def test_people_abort_their_own_jobs(self):
        self.serve()
        jobs = [self.hold(who, name) for who, name in (
            ("chem", "chem-1"), ("bio", "b1"), ("bio", "b2"), ("bio", "b3"), ("bio", "b4"))]
        self.assertIn("'chem-1' is not of the token 'bio'",
                      self.ask("bio", "abort", "b1", "chem-1", "b2", code=1))
        self.assertEqual([job.name for job in self.client("bio").abort(name="*3")], ["b3"])
        self.assertRaises(farside.Denied, self.client("bio").job("chem-1").abort)
        self.ask("bio", "abort", code=2)
        self.ask("bio", "abort", "--name", "x*", code=1)
        self.ask("bio", "abort", "--owner", "bio", "--reason", "enough")
        self.assertEqual([job.wait() for job in jobs[1:]], [1] * 4)
        self.assertEqual(self.names(), "chem-1")
        self.service.says("audit: abort of job 'b4' attempt 1 of 'bio' by token 'bio' at 127")
        self.service.says("audit: refused AbortJob by token 'bio' .*PERMISSION_DENIED", 2)
        self.assertIn("\nfarside_control_denied_calls_total 2\n",
                      http_get("http://127.0.0.1:9400/metrics"))

    def test_tokens_come_and_expire_in_the_audit_log(self):
        self.serve()
        self.add_token("guest", "--expires", "3s")
        os.kill(self.service.pid, signal.SIGHUP)
        self.service.says("audit: token 'guest' was added to .*: scopes=read,join expires=20")
        watch = self.start(FARSIDE, "watch", **self.variables("guest"))
        self.service.says("audit: token 'guest' has expired")
        self.assertEqual(watch.wait(), 1)
        self.assertIn("the token 'guest' expired at 20", self.ask("guest", "jobs", code=1))
        self.tokens["stranger"] = "0123456789abcdef" * 4
        self.ask("stranger", "jobs", code=1)
        self.service.says(r"audit: refused a connection by no known token at 127.0.0.1:\d+")
        for token in self.tokens.values():
            self.assertNotIn(token, self.service.output())

    @mock.patch.dict(os.environ, PATH=f"{Path(FARSIDE).parent}:{os.environ['PATH']}")
    def test_python_makes_tokens(self):
        self.tokens["geo"] = farside.make_token(
            "geo", jobs=["geo-*", "-x"], max_jobs=0, expires=timedelta(days=2),
            add_to=self.folder / "tokens")
        self.assertRegex((self.folder / "tokens").read_text().splitlines()[-1],
                         r"^\w+ name=geo scopes=join,read jobs=geo-\*,-x max-jobs=0 expires=20")
        self.serve()
        self.assertIn("its quota of 0 live jobs", self.run_job("geo", "geo-1", code=1))
        self.assertRegex(farside.make_token("-a", scopes="read"), r"^\w+ name=-a scopes=read$")
        for end in ("2099-01-02", date(2099, 1, 2), datetime(2099, 1, 2, tzinfo=timezone.utc)):
            self.assertIn(" expires=2099-01-02", farside.make_token("a", expires=end))
        with self.assertRaisesRegex(farside.InvalidArgument, "a scope that is none of"):
            farside.make_token("a", scopes=["root"])

    def test_a_bad_token_is_not_added(self):
        before = (self.folder / "tokens").read_text()
        for flags in (["a b"], ["a\nb"], ["a", "--scopes", "root"], ["a", "--jobs", "x name=admin"],
                      ["a", "--expires", "2020-01-01"], ["a", "--max-jobs", "many"]):
            self.ask("admin", "token", *flags, "--add-to", self.folder / "tokens", code=2)
        self.assertEqual((self.folder / "tokens").read_text(), before)
        self.assertEqual((self.folder / "tokens").stat().st_mode & 0o777, 0o600)


class Upkeep(Site):
    def test_a_backup_of_a_live_service_restores_it(self):
        self.serve()
        self.run_job("bio", "done", ranks=2)
        self.hold("bio", "live")
        (self.folder / "restored").mkdir()
        copy = self.folder / "restored/history.db"
        self.ask("bio", "backup", copy, code=1)
        self.assertFalse(copy.exists())
        self.ask("admin", "backup", copy)
        self.assertEqual(copy.stat().st_mode & 0o777, 0o600)
        self.client("admin").backup(self.folder / "other.db")
        self.assertEqual((self.folder / "other.db").read_bytes(), copy.read_bytes())
        before = self.ask("admin", "status", "done")
        self.service.kill()
        self.serve(state="restored")
        self.assertEqual(self.ask("admin", "status", "done"), before)
        eventually(lambda: self.names("--state", "running") == "live")

    def test_a_watch_misses_and_repeats_nothing_across_restarts(self):
        self.serve()
        self.run_job("bio", "before")
        long, killed = self.hold("bio", "long"), self.hold("bio", "killed")
        watches = [self.start(FARSIDE, "watch", **self.variables("bio")), self.start(
            "/usr/bin/python3", "-uc", "import farside\nfor job in farside.connect().watch():\n"
            " print(f'job {job.name!r} attempt 1: {job.state}')", **self.variables("bio"))]
        for watch in watches:
            watch.says("running", 2)
        self.run_job("bio", "seen")
        for watch in watches:
            watch.says("finished")
        with stopped(watches[0].pid), stopped(watches[1].pid):
            self.service.kill()
            killed.kill()
            self.serve()
            self.run_job("bio", "unseen")
        for watch in watches:
            watch.says("'killed' attempt 1: abandoned")
        os.kill(self.service.pid, signal.SIGTERM)
        self.service.wait()
        self.assertIn("'long' attempt 1 goes on without the service", self.service.output())
        self.serve()
        (self.folder / "long").touch()
        self.assertEqual(long.wait(), 0)
        for watch in watches:
            watch.says("'long' attempt 1: finished")
            states = {}
            for name, state in re.findall(r"job '(\w+)' attempt 1: (\w+)", watch.output()):
                states.setdefault(name, []).append(state)
            whole = ["joining", "running", "finished"]
            self.assertEqual(states, {"long": whole[1:], "killed": ["running", "abandoned"],
                                      "seen": whole, "unseen": whole})

    def test_the_release_without_tls_is_told_apart_on_either_side(self):
        self.serve()
        with grpc.insecure_channel(CONTROL) as channel:
            with self.assertRaisesRegex(grpc.RpcError, "if this caller is Farside, upgrade it"):
                channel.unary_unary("/farside.v1.AdminService/ListJobs")(b"")
        self.service.kill()
        earlier = grpc.server(ThreadPoolExecutor())
        earlier.add_insecure_port(CONTROL)
        earlier.start()
        self.addCleanup(earlier.stop, None)
        self.assertIn("upgrade the service", self.ask("bio", "jobs", code=3))
        self.assertIn("upgrade the service",
                      self.run_job("bio", "b", code=1, FARSIDE_JOIN_TIMEOUT="2s"))
        self.assertRaisesRegex(farside.Unavailable, "upgrade the service", self.client, "bio")

    def test_an_agent_of_another_release_is_told_what_to_upgrade(self):
        self.serve()
        line = self.enterContext(closing(Line(access_to(CONTROL, self.tokens["bio"]))))
        attach = line._channel.stream_stream("/farside.v1.BootstrapService/Attach",
                                             bootstrap_pb2.AttachRequest.SerializeToString)
        for version, step in ((0, "on n1 .* upgrade it there"), (99, "upgrade the service")):
            request = bootstrap_pb2.AttachRequest(registration={
                "job": "j", "size": 1, "agent_id": "a", "host_name": "n1", "protocol": version,
                "least_protocol": version})
            with self.assertRaisesRegex(grpc.RpcError, step):
                next(attach(iter([request]), metadata=line._metadata))
