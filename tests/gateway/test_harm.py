"""Nothing that a client or a gateway does harms the job."""

import itertools
import os
import re
import signal
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import farside
from farside._wire import exposure, gateway
from numpy_statements import counting
from processes import eventually, output, stop_process
from scene import COMMAND, NEVER_RECEIVED, SceneTest, SharedScene, metric, peak_memory

FLOAT64 = exposure.ELEMENT_TYPE_FLOAT64
MOST = 2**63 - 1


def region(name, *ranges, **more):
    return gateway.Region(job="exhibit", name=name, **more,
                          ranges=[dict(zip(("start", "count", "step"), each)) for each in ranges])


def span(name, rank, offset, length):
    return region(name, bytes={"rank": rank, "offset": offset, "length": length})


def put(where, data, **update):
    return iter([gateway.PutRequest(update={"region": where, **update}, data=data)])


class Refusals(SharedScene):
    def setUp(self):
        self.line = self.scene.line()
        before = self.everything()
        self.addCleanup(lambda: self.assertEqual(self.everything(), before))

    def everything(self):
        parts = [self.job.array(name) for name in ("grid", "frozen", "waves")]
        parts += [*self.job.segment("raw"), *self.job.segment("counters")]
        return [part[...].tobytes() for part in parts]

    def test_reads_outside_exposed_memory(self):
        for code, pattern, where in (
                ("NOT_FOUND", "exposes nothing called 'secret'", region("secret")),
                ("NOT_FOUND", "'other'", gateway.Region(job="other", name="grid")),
                ("INVALID_ARGUMENT", "name", region("")),
                ("OUT_OF_RANGE", r"shape is \(37, 53\)", region("grid", (37, 1))),
                ("OUT_OF_RANGE", "dimension 1", region("grid", (0, 1), (-1, 2))),
                ("OUT_OF_RANGE", "dimension 0", region("grid", (1, 3, MOST))),
                ("OUT_OF_RANGE", "dimension 0", region("grid", (1, MOST, 4))),
                ("OUT_OF_RANGE", "dimension 0", region("grid", (1, 2, -MOST - 1))),
                ("INVALID_ARGUMENT", "negative", region("grid", (0, -1))),
                ("INVALID_ARGUMENT", "each dimension", region("grid", (0, 1), (0, 1), (0, 1))),
                ("INVALID_ARGUMENT", "is an array", span("grid", 0, 0, 8)),
                ("INVALID_ARGUMENT", "is a segment", region("raw", (0, 1))),
                ("OUT_OF_RANGE", "rank 1's 4096 bytes", span("raw", 1, 4090, 7)),
                ("OUT_OF_RANGE", "outside", span("raw", 1, 2**64 - 8, 16)),
                ("OUT_OF_RANGE", "outside", span("raw", 1, 8, 2**64 - 8)),
                ("OUT_OF_RANGE", "has no rank 4", span("raw", 4, 0, 0)),
                ("FAILED_PRECONDITION", "earlier attempt", region("grid", handle=5))):
            self.assertStatus(code, pattern, self.line, "Get", gateway.GetRequest(region=where))

    def test_wrong_writes(self):
        two = region("grid", (0, 1), (0, 2))
        for code, pattern, request in (
                ("PERMISSION_DENIED", "read-only",
                 put(region("frozen"), bytes(1440), type=exposure.ELEMENT_TYPE_INT32)),
                ("INVALID_ARGUMENT", "type is int64.* is float64",
                 put(two, bytes(16), type=exposure.ELEMENT_TYPE_INT64)),
                ("INVALID_ARGUMENT", "type", put(two, bytes(16))),
                ("INVALID_ARGUMENT", "type", put(span("raw", 1, 0, 8), bytes(8), type=99)),
                ("INVALID_ARGUMENT", r"shape \(3, 2\), and its region \(2, 3\)",
                 put(region("grid", (0, 2), (0, 3)), bytes(48), type=FLOAT64, shape=[3, 2])),
                ("INVALID_ARGUMENT", "15 bytes", put(two, bytes(15), type=FLOAT64)),
                ("INVALID_ARGUMENT", "17 bytes", put(two, bytes(17), type=FLOAT64)),
                ("OUT_OF_RANGE", "outside", put(span("raw", 1, 2**64 - 4, 8), b"\1" * 8)),
                ("INVALID_ARGUMENT", "first request", iter([gateway.PutRequest(data=b"\1")]))):
            self.assertStatus(code, pattern, self.line, "Put", request)

    def test_a_long_write_of_a_wrong_shape(self):
        big = self.job.array("big")
        self.assertStatus("INVALID_ARGUMENT", "shape", self.line, "Put",
                          put(region("big"), bytes(1 << 18), type=FLOAT64, shape=[1024, 128]))
        self.assertSame(big[...], counting(big))

    def test_wrong_accumulates_and_atomics(self):
        with self.assertRaisesRegex(farside.InvalidArgument, "no min or max"):
            self.job.array("waves").accumulate(0, 1, "min")
        with self.assertRaisesRegex(farside.InvalidArgument, "uint8 cannot be combined"):
            self.job.segment("raw")[1].accumulate(0, 1)
        for code, pattern, where, operand in (
                ("INVALID_ARGUMENT", "atomics take integers", region("grid", (0, 1), (0, 1)), 1),
                ("INVALID_ARGUMENT", "whole elements", span("counters", 0, 4, 8), 1),
                ("INVALID_ARGUMENT", "exactly one", span("counters", 0, 0, 16), 1),
                ("OUT_OF_RANGE", "32 bits", span("raw", 1, 0, 4), 2**32),
                ("PERMISSION_DENIED", "read-only", region("frozen", *[(0, 1)] * 4), 1)):
            request = gateway.AtomicRequest(region=where, operand=operand,
                                            operation=gateway.ATOMIC_OPERATION_ADD)
            self.assertStatus(code, pattern, self.line, "Atomic", request)

    def test_limits(self):
        for pattern, operations in (("limit is 1024", [{"get": region("waves")}] * 1025),
                                    ("limit of 262144 bytes", [{"get": region("big")}]),
                                    ("empty", [{}])):
            self.assertStatus("INVALID_ARGUMENT", pattern, self.line, "Batch",
                              gateway.BatchRequest(operations=operations))
        with self.assertRaisesRegex(farside.Denied, "no message of opcode 9"):
            self.job.send(0, 9)
        self.assertStatus("INVALID_ARGUMENT", "limit is 65536", self.line, "Send",
                          gateway.SendRequest(job="exhibit", rank=0, words=[1], data=bytes(65536)))
        with self.assertRaisesRegex(farside.Exhausted, "has not received"):
            for _ in range(100):
                self.job.send(3, NEVER_RECEIVED, data=bytes(60_000))

    def test_far_past_a_limit_is_no_broken_write(self):
        big, many = self.job.array("big"), self.job.batch()
        for _ in range(10_000):
            many.put(big, (0, 0), 0)
        for use, pattern in (
                (self.job.batch().put(big, slice(75), 0).run, "614400 bytes; the limit is 262144"),
                (many.run, "limit is 1024"),
                (lambda: self.job.send(0, NEVER_RECEIVED, data=bytes(1 << 20)), "limit is 65536"),
                (lambda: self.job.send("g" * (1 << 20), NEVER_RECEIVED), "limit is 524288")):
            self.assertRaisesRegex(farside.InvalidArgument, pattern, use)


class Lifetimes(SceneTest):
    def test_withdrawn_and_freed_memory_is_gone(self):
        scene = self.scene().start_services()
        job = scene.exhibit()
        for verb in ("withdraw", "free"):
            scene.command("make fresh")
            fresh = job.array("fresh")
            frames = fresh.subscribe((-1, -1), interval=0.01)
            self.assertEqual(next(frames).data, 1024 * 1024 - 1)
            self.assertEqual(scene.command(f"{verb} fresh"), "done")
            for use in (lambda: fresh[0, 0], lambda: fresh.accumulate(-1, 1), lambda: next(frames)):
                self.assertRaises(farside.NotFound, use)
        scene.command("make fresh")
        self.assertRaisesRegex(farside.Stale, "earlier attempt or exposure", lambda: fresh[0, 0])
        self.assertEqual(scene.finish(), [0, 0])

    def test_a_read_tears_no_element_that_the_job_is_storing(self):
        scene = self.scene().start_services()
        job = scene.exhibit(hosts=1, ranks=1)
        scene.command("make fresh")
        fresh = job.array("fresh")
        fresh[:8] = 0.0
        job.send(0, COMMAND, data=b"flicker fresh")
        eventually(lambda: np.isnan(fresh[0, 0]))
        for key in [np.s_[:8], np.s_[:8, 1:-2], np.s_[:8, ::3]] * 100:
            self.assertLessEqual(set(np.unique(fresh[key].view(np.int64))), {0, -1})
        job.segment("counters")[0].atomic(2, "swap", 1)
        self.assertEqual(scene.finish(), [0])

    def test_a_job_is_told_of_its_own_mistakes(self):
        scene = self.scene().start_services()
        scene.exhibit()
        self.assertIn("'grid' is exposed already", scene.command("expose grid"))
        self.assertIn("another name", scene.command("disagree name"))
        self.assertIn("needs a name", scene.command("expose"))
        self.assertIn("UTF-8", scene.command(b"expose \xff"))
        self.assertIn("not exposed", scene.command("withdraw nothing"))
        self.assertEqual(scene.finish(), [0, 0])

    def test_a_handle_of_an_earlier_attempt_is_refused(self):
        scene = self.scene().start_services()
        earlier = scene.exhibit().array("grid")
        self.assertEqual(scene.finish(), [0, 0])
        grid = scene.exhibit().array("grid")
        with self.assertRaisesRegex(farside.Stale, "earlier attempt"):
            earlier[...] = 0
        self.assertSame(grid[...], counting(grid))

    def test_reads_go_on_while_the_control_service_restarts(self):
        scene = self.scene().start_services()
        grid = scene.exhibit().array("grid")
        scene.control.kill()
        self.assertEqual(grid[36, 52], 37 * 53 - 1)
        self.assertRaisesRegex(farside.Unavailable, "control service", scene.job.array, "cube")
        self.assertRaisesRegex(farside.Unavailable, "control service", scene.job.send, "odd", 1)
        scene.service("control", listen=scene.control.address)

        def listed():
            try:
                return len(scene.job.exposures()) == 11
            except farside.Error:
                return False
        eventually(listed)
        self.assertEqual(scene.job.array("cube")[-1, -1, -1], 45 * 64 * 70 - 1)
        self.assertEqual(scene.finish(), [0, 0])


class Faults(SceneTest):
    def test_stalled_clients_hold_up_neither_others_nor_a_free(self):
        scene = self.scene().start_services()
        job = scene.exhibit()
        scene.command("make fresh")
        line, resume = scene.line(), threading.Event()
        self.addCleanup(resume.set)

        def half_a_put():
            yield from put(region("fresh"), bytes(1 << 18), type=FLOAT64)
            resume.wait()
            yield from [gateway.PutRequest(data=bytes(1 << 18))] * 31

        readers = [line.start("Get", gateway.GetRequest(region=region("fresh"))) for _ in range(8)]
        with ThreadPoolExecutor() as threads:
            writer = threads.submit(line.call, "Put", half_a_put(), True)
            eventually(lambda: job.array("fresh")[0, 1] == 0)
            self.assertEqual(scene.command("free fresh"), "done")
            resume.set()
            self.assertRaisesRegex(farside.BrokenWrite, "applied in part", writer.result)
        for reader in readers:
            reader.cancel()
        eventually(lambda: metric(scene.gateway, "gateway_calls_in_progress") == 0)
        self.assertEqual(scene.finish(), [0, 0])

    def test_a_write_that_was_given_up_does_not_land_later(self):
        scene = self.scene().start_services()
        scene.exhibit(hosts=1, ranks=1)
        doomed = scene.add_gateway()
        big = scene.enter_context(farside.connect(doomed.address)).job("exhibit").array("big")
        self.assertEqual(big[0, 1], 1)
        [rank] = scene.launchers[0].children()
        stop_process(rank)
        with ThreadPoolExecutor() as threads:
            writer = threads.submit(big.__setitem__, 0, -1.0)
            # Its receive queue has the row's 8 KiB.
            unread = re.compile(rf"^ESTAB +8\d{{3}} .*pid={rank},", re.M)
            eventually(lambda: unread.search(output("ss", "-tnp")))
            doomed.kill()
        self.assertRaises(farside.BrokenWrite, writer.result)
        os.kill(rank, signal.SIGCONT)
        self.assertEqual([scene.job.array("big")[0, 1] for _ in range(2)], [1, 1])
        self.assertEqual(scene.finish(), [0])

    def test_a_client_moves_on_to_another_gateway(self):
        scene = self.scene().start_services()
        scene.exhibit()
        client = scene.enter_context(farside.connect(scene.control.address))
        grid = client.job("exhibit").array("grid")
        spare = scene.add_gateway()
        scene.gateway.kill()
        self.assertRaises(farside.Unavailable, lambda: grid[0, 1])
        self.assertEqual(grid[0, 1], 1)
        self.assertEqual(metric(spare, 'gateway_bytes_total{direction="read"}'), 8)

    def test_a_gateway_that_is_stopped_and_killed_in_mid_transfer(self):
        scene = self.scene().start_services()
        scene.exhibit(64)
        doomed = scene.add_gateway()
        job = scene.enter_context(farside.connect(doomed.address)).job("exhibit")
        scene.command("make fresh")
        big, fresh = job.array("big"), job.array("fresh")

        def forever(action):
            for _ in itertools.count():
                action()

        with ThreadPoolExecutor() as threads:
            self.addCleanup(doomed.kill)
            readers = [threads.submit(forever, lambda a=array: a[...]) for array in (big, fresh)]
            writer = threads.submit(forever, lambda: big.accumulate(..., 1.0))
            eventually(lambda: min(metric(doomed, f'gateway_bytes_total{{direction="{way}"}}')
                                   for way in ("read", "written")) > 16 << 20)
            stop_process(doomed.pid)
            answer = scene.command("free fresh")
            doomed.kill()
        self.assertEqual(answer, "done")
        self.assertRaises(farside.BrokenWrite, writer.result)
        for reader in readers:
            self.assertRaises(farside.Unavailable, reader.result)

        # The last accumulate has been applied to a first part of the array, once.
        big = scene.job.array("big")
        added = (big[...] - counting(big)).ravel()
        self.assertIn(added[0] - added[-1], (0, 1))
        self.assertTrue((np.diff(added) <= 0).all())
        self.assertEqual(scene.finish(), [0, 0])

    @unittest.skipIf("ASAN_OPTIONS" in os.environ, "ASan keeps freed memory")
    def test_memory_is_bounded_with_100_clients_and_a_read_of_4_gib(self):
        scene = self.scene().start_services()
        scene.exhibit(4096, hosts=1)
        whole = gateway.GetRequest(region=region("big"))
        stalled = [scene.line().start("Get", whole) for _ in range(60)]
        for reader in stalled:
            next(reader)

        def write(line):
            first = put(region("big", (0, 1024)), b"", type=FLOAT64)
            rest = [gateway.PutRequest(data=bytes(1 << 18))] * 32
            line.call("Put", itertools.chain(first, rest))

        with ThreadPoolExecutor(40) as threads:
            writers = threads.map(write, [scene.line() for _ in range(40)])
            total = 0
            for response in scene.line().stream("Get", whole):
                total += len(response.data)
            list(writers)
        self.assertEqual(total, 4 << 30)
        self.assertEqual(np.frombuffer(response.data)[-1], (4 << 30) // 8 - 1)
        self.assertLess(peak_memory(scene.gateway.pid), 256 << 20)
