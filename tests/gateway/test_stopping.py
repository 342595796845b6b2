"""A service that stops answers the calls that it has begun."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

import farside
from processes import DEADLINE, FARSIDE, eventually, output, stopped
from scene import COMMAND, EXHIBIT, SceneTest


def prepare_ending(job, command):
    """Returns a write after which the exhibit obeys `command`."""
    for each in (b"contend", command):
        job.send(0, COMMAND, data=each)
    return partial(job.segment("counters")[0].__setitem__, 1, 1)


def has_unread_bytes(pid):
    return re.search(rf"^ESTAB +[1-9].*pid={pid},", output("ss", "-tnp"), re.M)


def is_told_to_end(pid):
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True
    return "zombie" in status or int(re.search(r"ShdPnd:\s+(\w+)", status)[1], 16) != 0


def listener_at(port):
    return int(re.search(r"pid=(\d+)", output("ss", "-tlnp", f"sport = {port}"))[1])


class OwnGateway(SceneTest):
    def start(self, launched, **variables):
        scene = self.scene()
        name = f"ending-{uuid4().hex}"
        self.process = scene.start(*([FARSIDE, "run", "--"] if launched else []), EXHIBIT,
                                   FARSIDE_JOB=name, **variables)
        self.process.says("^done")
        self.gateway = listener_at(self.process.says(r"gateway: listening on \S+:(\d+)"))
        [self.rank] = set(self.process.children()) - {self.gateway} if launched else [
            self.process.pid]
        self.job = scene.enter_context(farside.connect()).job(name)

    def check_last_write(self, launched, command, code):
        self.start(launched)
        write = prepare_ending(self.job, command)
        # The gateway does not run between passing the write on and the job's end.
        with ThreadPoolExecutor() as threads, ExitStack() as pause:
            with stopped(self.rank):
                written = threads.submit(write)
                eventually(lambda: has_unread_bytes(self.rank))
                pause.enter_context(stopped(self.gateway))
            eventually(lambda: is_told_to_end(self.gateway))
            # Slurm would kill the gateway once this process has gone.
            self.assertTrue(self.process.running())
        written.result()
        self.assertEqual(self.process.wait(), code)
        self.assertRegex(self.process.output(), "audit: put to 'counters'.*: OK")
        self.assertNotIn("stopping", self.process.output())

    def test_answers_the_write_that_makes_its_job_finish(self):
        self.check_last_write(True, b"finish", 0)

    def test_answers_the_write_that_makes_its_job_exit(self):
        self.check_last_write(True, b"exit 3", 3)

    def test_answers_before_a_rank_without_a_launcher_finishes(self):
        self.check_last_write(False, b"finish", 0)

    def test_answers_before_a_rank_without_a_launcher_exits(self):
        self.check_last_write(False, b"exit 3", 3)

    def test_hears_from_a_rank_that_ends_on_seeing_a_write(self):
        for command, code in [(b"finish", 0), (b"exit 3", 3), (b"fail 4", 4)]:
            with self.subTest(command):
                self.start(launched=True, SLOW_CONFIRMATIONS="1")
                prepare_ending(self.job, command)()
                self.assertEqual(self.process.wait(), code)

    def test_counts_the_writes_that_its_audit_log_has_left_out(self):
        self.start(launched=True)
        counters = self.job.segment("counters")[0]
        for value in range(300):
            counters[4] = value
        self.job.send(0, COMMAND, data=b"finish")
        self.assertEqual(self.process.wait(), 0)
        log = self.process.output()
        left_out = sum(map(int, re.findall(r"audit: (\d+) more writes", log)))
        self.assertEqual(len(re.findall("audit: (put|message)", log)) + left_out, 301)

    def test_that_is_stuck_is_killed(self):
        self.start(launched=True)
        with stopped(self.gateway):
            self.process.signal(signal.SIGTERM)
            self.assertEqual(self.process.wait(), 128 + signal.SIGTERM)
            self.assertFalse(Path(f"/proc/{self.gateway}").exists())


class SharedGateway(SceneTest):
    def test_answers_a_write_in_progress_and_ends_all_other_calls(self):
        scene = self.scene().start_services()
        job = scene.exhibit(hosts=1, ranks=1)
        write = prepare_ending(job, b"finish")
        frames = job.array("grid").subscribe(interval=DEADLINE)
        next(frames)
        [rank] = scene.launchers[0].children()
        port = scene.gateway.address.rpartition(":")[2]
        with ThreadPoolExecutor() as threads, stopped(rank):
            written = threads.submit(write)
            eventually(lambda: has_unread_bytes(rank))
            scene.gateway.signal(signal.SIGTERM)
            eventually(lambda: not output("ss", "-Htln", f"sport = {port}"))
            with self.assertRaisesRegex(farside.Unavailable, "the gateway is stopping"):
                job.send(0, COMMAND)
        written.result()
        self.assertRaises(farside.Unavailable, next, frames)
        self.assertEqual([scene.gateway.wait(), scene.launchers[0].wait()], [0, 0])
