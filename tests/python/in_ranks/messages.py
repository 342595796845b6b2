import multiprocessing
import signal
import subprocess
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np

import farside
from fixture import AFTER, BEFORE, Case, define, job


class Unpicklable(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


class Handlers(Case):
    def test_arguments_and_results_of_any_size(self):
        echo = define(lambda source, *values, **named: (source, values, named))
        self.assertEqual(echo.call(AFTER, 1, "a", rank=None).result(),
                         (job.rank, (1, "a"), {"rank": None}))
        large = np.arange(300_000)
        self.assertSame(echo.call(AFTER, large).result()[1][0], large)

    def test_an_exception_reaches_the_caller_with_its_traceback(self):
        @define
        def fail(source, kind):
            if kind == "result":
                return lambda: None
            if kind == "wait":
                job.barrier()
            raise Unpicklable("a", "b") if kind == "odd" else KeyError(kind)

        future = fail.call(AFTER, "key")
        with self.assertRaises(KeyError) as caught:
            future.result()
        self.assertIs(future.exception(), caught.exception)
        self.assertEqual((caught.exception.args, caught.exception.__cause__.rank),
                         (("key",), AFTER))
        self.assertRegex("".join(traceback.format_exception(caught.exception)),
                         rf"(?s)on rank {AFTER}:\nTraceback.*messages.py.*in fail\n.*raise Unp")
        self.assertRaisesRegex(farside.RemoteError, "Unpicklable: ab",
                               fail.call(AFTER, "odd").result)
        self.assertRaisesRegex(Exception, "pickle", fail.call(AFTER, "result").result)
        self.assertRaisesRegex(farside.Misuse, "inside a handler", fail.call(AFTER, "wait").result)
        self.assertRaisesRegex(TypeError, "argument", fail.call(AFTER).result)

    def test_they_forward_send_and_write(self):
        visits = job.allocate(1, np.int64)

        @define
        def hop(source, left, part):
            part.atomic_add(0)
            return hop.call(AFTER, left - 1, part) if left else 1 // job.rank

        future = hop.call(0, 3 * job.size - 1, visits[0])
        if job.size > 1:
            hop.send(0, 1, visits[0])
        job.quiesce()
        self.assertEqual(visits[0][0], job.size * (3 * job.size + 2 * (job.size > 1)))
        self.assertTrue(future.done())
        self.assertEqual(future.exception() is None, job.size > 1)
        job.barrier()
        self.assertRaises(ZeroDivisionError, hop.call(AFTER, job.size - AFTER, visits[0]).result)

    def test_waiting_for_several(self):
        square = define(lambda source, x: x * x)
        futures = [square.call(x % job.size, x) for x in range(50)]
        self.assertTrue(job.wait_any(futures).done())
        self.assertEqual(sorted(future.result() for future in job.as_completed(futures)),
                         [x * x for x in range(50)])
        self.assertRaises(farside.InvalidArgument, job.wait_any, [])

    def test_a_rank_that_computes_runs_them_only_while_it_is_serving(self):
        seen = []
        note = define(lambda source: seen.append(source))
        state = job.allocate(2, np.int64)
        if job.size > 1 and job.rank == 0:
            own = state.local
            state[1].atomic_add(0)
            while not own[1]:
                pass
            self.assertEqual(seen, [])
            with job.serving():
                while not seen:
                    pass
        elif job.rank == 1:
            state[1].wait_until(0, "==", 1)
            slow, quick = note.call(0), note.call(1)
            self.assertIs(job.wait_any([slow, quick]), quick)
            self.assertRaises(TimeoutError, slow.result, 0.01)
            self.assertRaises(farside.Timeout, job.wait_any, [slow], 0)
            state[0].atomic_add(1)
            slow.result()


class Tagged(Case):
    def test_messages_are_matched(self):
        job.name_opcode(1, "first")
        job.send(AFTER, 1, [1, 2 ** 64 - 1], np.arange(6, dtype=np.uint8)[::2])
        job.send_object(AFTER, 0, {"from": job.rank})
        self.assertEqual(job.receive(0).object(), {"from": BEFORE})
        self.assertEqual(job.probe(), farside.ranks.PacketInfo(BEFORE, 1, 2, 3))
        self.assertEqual(job.try_receive(sender=BEFORE),
                         farside.ranks.Packet(BEFORE, 1, (1, 2 ** 64 - 1), b"\0\2\4"))
        self.assertIsNone(job.try_receive())
        self.assertRaises(farside.Timeout, job.receive, timeout=0.001)
        for arguments in ((job.size, 1), (0, -1), (0, 1, [-1]), (0, 1, [], "text"),
                          (0, 1, [], [{}])):
            self.assertRaises(farside.Error, job.send, *arguments)

    def test_groups(self):
        self.assertIn(job.rank, job.join_group("all"))
        job.control_barrier("joined", 60)
        self.assertEqual(job.send("all", 2), [*range(job.size)])
        self.assertEqual({job.receive(2).sender for _ in range(job.size)}, {*range(job.size)})
        job.barrier()
        job.leave_group("all")


def interrupt_once(calls=[]):
    calls.append(None)
    if len(calls) == 1:
        raise KeyboardInterrupt
    return len(calls)


def use_in_child(_):
    try:
        job.barrier()
    except farside.Misuse as error:
        return str(error)


class Interpreter(Case):
    def test_threads_call_at_once(self):
        total = job.allocate(1, np.int64)[0]

        @define
        def add(source, amount):
            total.atomic_add(0, amount)
            return amount

        def work(amount):
            for _ in range(100):
                add.call(AFTER, 0)
                self.assertEqual(add.call(AFTER, amount).result(), amount)
                total.fetch_add(0)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, (1, 2, 3)))
        job.quiesce()
        self.assertEqual(total[0], 900 * job.size)

    def test_a_wait_lets_other_threads_run(self):
        waiting = threading.Event()
        thread = threading.Thread(target=lambda: (waiting.wait(), job.send(job.rank, 3)))
        thread.start()
        job.wait_until(lambda: waiting.set() or job.probe(3))
        thread.join()
        job.receive(3)

    def test_a_signal_interrupts_a_wait_and_the_job_goes_on(self):
        word = job.allocate(1, np.int64)[job.rank]
        self.addCleanup(signal.signal, signal.SIGALRM,
                        signal.signal(signal.SIGALRM, signal.default_int_handler))
        for wait in (job.receive, lambda: word.wait_until(0, "!=", 0),
                     lambda: job.wait_until(lambda: False)):
            with self.assertRaises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                wait()

    def test_a_signal_that_comes_with_the_result_loses_nothing(self):
        class Interrupting:
            """Raises when it is first unpickled, as a signal's handler would at that moment."""
            def __reduce__(self):
                return interrupt_once, ()

        future = define(lambda source: Interrupting()).call(job.rank)
        self.assertRaises(KeyboardInterrupt, future.result)
        self.assertEqual(future.result(), 2)

        job.send(job.rank, 4, [1])
        job.send(job.rank, 4, [2])
        with mock.patch("farside.ranks._tagged.Packet", side_effect=KeyboardInterrupt):
            self.assertRaises(KeyboardInterrupt, job.receive, 4)
        self.assertEqual(job.probe(4).word_count, 1)
        self.assertEqual([job.receive(4).words for _ in range(2)], [(1,), (2,)])

    def test_a_call_under_a_handler_lock_is_refused(self):
        lock, seen = farside.ranks.HandlerLock(), []

        @define
        def note(source):
            with lock:
                seen.append(source)

        with job.serving():
            note.send(AFTER)
            with lock:
                self.assertRaisesRegex(farside.Misuse, "HandlerLock", note.send, AFTER)
            job.quiesce()
        self.assertEqual(seen, [BEFORE])

    def test_child_processes_work_and_are_no_ranks(self):
        self.assertEqual(subprocess.check_output([sys.executable, "-Sc", "print(1)"]), b"1\n")
        with multiprocessing.get_context("fork").Pool(2) as pool:
            self.assertEqual(pool.map(abs, [-1, -2]), [1, 2])
            self.assertIn("forked child", pool.apply(use_in_child, [0]))
        self.assertRaises(farside.Misuse, farside.join)
        self.assertNotIn("grpc", sys.modules)
