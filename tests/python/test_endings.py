"""How a Python rank's job ends, and what it says."""

import os
import signal
from pathlib import Path

from layouts import run_job
from processes import FARSIDE, Process, cli, eventually
from scripts import ScriptTest


class Endings(ScriptTest):
    def expect(self, text, code, *patterns, ranks=3):
        result = run_job(ranks, *self.script(text))
        self.assertEqual(result.returncode, code, result.stderr)
        for pattern in patterns:
            self.assertRegex(result.stderr, pattern)
        return result

    def test_an_uncaught_exception_ends_the_job_with_one_traceback(self):
        for opening in ("with farside.join() as job:", "for job in [farside.join()]:"):
            text = f"""
                def divide(x):
                    return 1 / x
                def main():
                    {opening}
                        print("before", job.rank)
                        job.barrier()
                        divide(job.rank - 1)
                        job.barrier() if job.rank else time.sleep(100)
                main()
                """
            result = self.expect(
                text, 1, r"(?s)rank 1: Traceback.*line 10, in <module>.*line 8, in main.*1 / x",
                r"rank 1 \(.*\): ZeroDivisionError at app.py:3 in divide: division by zero")
            self.assertEqual(result.stderr.count("Traceback"), 1)
            self.assertEqual(result.stdout.count("before"), 3)

    def test_a_handler_that_nobody_waits_for_fails_the_job(self):
        self.expect("""
            with farside.join() as job:
                broken = job.define("broken", lambda source: {}["x"])
                if job.rank == 1:
                    broken.send(2)
            """, 1, r"rank 2 .*: KeyError at app.py:3 in <lambda>, in handler 'broken' for rank 1")

    def test_so_does_one_that_such_a_handler_has_forwarded_to(self):
        self.expect("""
            with farside.join() as job:
                hop = job.define("hop", lambda source, n: hop.call(n, n - 1) if n else 1 / n)
                if job.rank == 0:
                    hop.send(0, 2)
            """, 1, r"rank 0 .*: ZeroDivisionError.*forwarded to rank 1", "raised on rank 1:")

    def test_exit_ends_all_ranks_in_good_order(self):
        result = self.expect("""
            with farside.join() as job:
                try:
                    print("[no newline]", end="")
                    job.barrier()
                    [lambda: job.exit(5), job.barrier, lambda: time.sleep(100)][job.rank]()
                finally:
                    print("[finally]")
            """, 5)
        self.assertEqual([result.stdout.count(each) for each in ("[no newline]", "[finally]")],
                         [3, 2])
        self.assertNotIn("Traceback", result.stderr)

    def test_sys_exit(self):
        text = """
            with farside.join() as job:
                sys.exit({} if job.rank == 1 else None)
            """
        self.assertEqual(self.expect(text.format(0), 0).stderr, "")
        self.expect(text.format(3), 3, r"rank 1 \(.*\): called sys.exit\(3\) at app.py:3")
        self.expect(text.format("'no input'"), 1, r"sys.exit\('no input'\)")

    def test_leaving_without_finish_and_a_call_that_does_not_match(self):
        self.expect("\nfarside.join()", 1, "without .*finish")
        self.expect("""
            with farside.join() as job:
                if job.rank == 1:
                    job.barrier()
            """, 1, "Mismatch .*called finish where rank 1 called barrier")

    def test_finish_refuses_while_a_thread_waits(self):
        self.expect("""
            import threading
            with farside.join() as job:
                inside = threading.Event()
                threading.Thread(target=job.wait_until, args=[inside.set], daemon=True).start()
                inside.wait()
            """, 1, "finish while another thread is in a Farside call")

    def test_handlers_cannot_keep_more_than_the_limit(self):
        self.expect("""
            with farside.join(kept_bytes=1 << 20) as job:
                drop = job.define("drop", lambda source, data: None)
                def flood(source):
                    for _ in range(9999):
                        drop.send(0, bytes(9999))
                job.define("flood", flood).send(0)
            """, 1, "more than the limit of 1048576 bytes", ranks=1)

    def test_views_outlive_the_job(self):
        self.expect("""
            with farside.join() as job:
                cells = job.allocate(1000)
                view, future = cells.local, job.define("one", lambda source: 1).call(0)
                view[:] = 1
            view += 1
            for use in (lambda: cells.local, lambda: cells[0][0], job.barrier, future.result):
                try:
                    sys.exit(use())
                except farside.Error:
                    pass
            assert view.sum() == 2000
            """, 0)

    def test_spawned_children(self):
        self.expect("""
            import multiprocessing
            if __name__ == "__main__":
                with farside.join() as job:
                    for method in ("spawn", "forkserver"):
                        with multiprocessing.get_context(method).Pool(1) as pool:
                            assert job.all_reduce(pool.apply(abs, [-1])) == 2
            """, 0, ranks=2)

    def hang(self):
        name = f"python-hang-{os.getpid()}"
        job = Process(FARSIDE, "run", "-n", 2, "--job", name, "--", *self.script("""
            def exchange(job):
                job.barrier() if job.rank else job.receive(7)
            with farside.join() as job:
                print("joined")
                exchange(job)
            """))
        self.addCleanup(job.close)
        job.says("joined", 2)
        return job, eventually(
            lambda: (said := cli("why", name).stdout).count("app.py:3") >= 2 and said, pause=0.1)

    def test_why_shows_the_line_and_ctrl_c_ends_the_job(self):
        job, said = self.hang()
        self.assertIn("at app.py:3 in exchange: `job.barrier() if job.rank else job.receive(7)`, "
                      "called from app.py:6 in <module> (in barrier", said)
        ranks = [pid for pid in job.children()
                 if b"app.py" in Path(f"/proc/{pid}/cmdline").read_bytes()]
        [in_barrier] = [pid for pid in ranks
                        if b"FARSIDE_RANK=1" in Path(f"/proc/{pid}/environ").read_bytes()]
        os.kill(in_barrier, signal.SIGINT)
        self.assertEqual(job.wait(), 130)
        self.assertRegex(job.output(), r"rank 1 \(.*\): KeyboardInterrupt at app.py:3 in exchange")
        self.assertEqual(job.output().count("Traceback"), 1)
