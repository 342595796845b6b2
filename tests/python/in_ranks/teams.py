from collections import Counter

import numpy as np

import farside
from fixture import POINT, Case, OnlyDLPack, job

RANKS = np.arange(job.size)
LAST = job.size - 1


class Teams(Case):
    def test_a_team_has_its_own_ranks(self):
        team = job.split(job.rank % 2, -job.rank)
        members = RANKS[job.rank % 2::2][::-1].tolist()
        self.assertEqual([team.job_rank(rank) for rank in range(team.size)], members)
        self.assertEqual((team.rank_of(job.rank), team.all_gather(job.rank).tolist()),
                         (team.rank, members))
        cells, line = team.allocate(1, np.int64), team.allocate_array(team.size, np.int64)
        cells.local[0] = line.local[0] = job.rank
        team.barrier_notify()
        team.barrier_wait()
        with team.allocate_mutexes()[0]:
            self.assertEqual([part[0] for part in cells], members)
            self.assertEqual([line[rank] for rank in range(team.size)], members)
        job.free(team)
        self.assertIsNone(job.split(None))
        self.assertEqual(job.create_team([job.rank]).size, 1)
        self.assertEqual(job.host_team().size, job.size)


class OnArrays(Case):
    def test_reductions(self):
        values = np.arange(6).reshape(2, 3) + job.rank
        stacked = np.arange(6).reshape(2, 3) + RANKS[:, None, None]
        for operation, ufunc in (("sum", np.add), ("product", np.multiply), ("min", np.minimum),
                                 ("max", np.maximum), ("and", np.bitwise_and),
                                 ("or", np.bitwise_or),
                                 ("xor", np.bitwise_xor), (np.subtract, np.subtract)):
            expected = ufunc.accumulate(stacked)
            self.assertSame(job.all_reduce(values, operation), expected[-1])
            self.assertSame(job.scan(values.T, operation), expected[job.rank].T)
            result = job.reduce(values, operation, root=LAST)
            self.assertSame(result, expected[-1]) if job.rank == LAST else self.assertIsNone(result)
        self.assertSame(job.all_reduce_async(values).wait(), stacked.sum(0))
        self.assertEqual(job.reduce_async(values).wait() is None, job.rank != 0)
        for out in (np.zeros((3, 2), int).T, values):
            job.all_reduce(values, out=out)
            self.assertSame(out, stacked.sum(0))
        for value in (1, 0.5, 1j, np.float16(1), np.uint8(1), np.timedelta64(1, "s")):
            self.assertSame(job.all_reduce(value), np.full(job.size, value).sum(dtype=type(value)))
        self.assertSame(job.all_reduce(True), np.int64(job.size))
        self.assertSame(job.all_reduce(job.rank == 0, "and"), np.bool_(job.size == 1))
        self.assertSame(job.all_reduce(np.ones(2, ">i4")), np.full(2, job.size, np.int32))

    def test_a_nan_on_any_rank_is_the_minimum_and_the_maximum(self):
        for dtype in (np.float32, np.float64):
            values = np.where(np.arange(99) % job.size == job.rank, np.nan, 1).astype(dtype)
            for operation in ("min", "max"):
                self.assertTrue(np.isnan(job.all_reduce(values, operation)).all())
        line = np.arange(4.0)
        self.assertSame(job.all_reduce(line[:-1], "max", out=line[1:]), np.arange(3.0))

    def test_moving_data(self):
        backing = np.full(6, job.rank)
        job.broadcast(OnlyDLPack(backing[::2]), LAST)
        self.assertEqual(backing.tolist(), [LAST, job.rank] * 3)
        self.assertEqual(job.broadcast_async(backing).wait().tolist(), [LAST, 0] * 3)
        job.barrier_async().wait()
        point = np.array((job.rank, (1, 2), "a"), POINT)
        self.assertEqual(job.all_gather(point)["x"].tolist(), RANKS.tolist())
        gathered = job.gather([job.rank, 1], root=LAST)
        self.assertEqual(gathered is None, job.rank != LAST)
        self.assertEqual(job.scatter(gathered, np.zeros(2, int), LAST).tolist(), [job.rank, 1])
        rows = 10 * job.rank + RANKS
        self.assertSame(job.all_to_all(rows, out=rows), 10 * RANKS + job.rank)

    def test_uneven_blocks(self):
        def block(source, target):
            return np.full(((source + target) % 3 * 20_000, 2), source, np.int32)

        for got in (job.all_gatherv(block(job.rank, 1)),
                    job.broadcast_object(job.gatherv(block(job.rank, 1), LAST), LAST)):
            for source in RANKS:
                self.assertSame(got[source], block(source, 1))
        blocks = [block(job.rank, target) for target in RANKS]
        for source, got in enumerate(job.all_to_allv(blocks)):
            self.assertSame(got, block(source, job.rank))
        self.assertSame(job.scatterv(blocks, like=block(0, 0)), block(0, job.rank))

    def test_mistakes_raise_and_the_job_goes_on(self):
        for call in (lambda: job.all_reduce(1, "mean"), lambda: job.all_reduce(1.0, "xor"),
                     lambda: job.all_gather({}), lambda: job.all_to_all(1),
                     lambda: job.all_to_allv([[1]] * (job.size + 1)),
                     lambda: job.broadcast(5), lambda: job.broadcast([5]),
                     lambda: job.all_reduce(1, out=np.zeros(1))):
            self.assertRaises(farside.InvalidArgument, call)
        self.assertRaises(farside.OutOfRange, job.all_reduce, 1 << 64)
        self.assertRaises(farside.OutOfRange, job.gather, 1, job.size)
        for call in (job.all_reduce, job.all_gather, job.all_gatherv) if job.size > 1 else ():
            with self.assertRaisesRegex(farside.Mismatch, "int64.* where rank 1 .*double"):
                call(0.5 if job.rank else 0)
        if job.size > 1:
            request = job.broadcast_async(np.ones(2, float if job.rank else int))
            self.assertRaises(farside.Mismatch, request.wait)
        with self.assertRaisesRegex(Exception, "pickle"):
            job.broadcast_object(lambda: 0)
        self.assertEqual(job.all_reduce(1), job.size)


class OnObjects(Case):
    def test_each_call(self):
        own = {"rank": job.rank, "text": "x" * 100_000 * job.rank}
        everyone = job.all_gather_object(own)
        self.assertEqual([len(each["text"]) for each in everyone], (100_000 * RANKS).tolist())
        self.assertEqual(job.broadcast_object(own, LAST), everyone[LAST])
        self.assertEqual(job.gather_object(None), [None] * job.size if job.rank == 0 else None)
        self.assertEqual(job.scatter_object(everyone if job.rank == LAST else None, LAST), own)
        self.assertEqual(job.all_to_all_object((job.rank, rank) for rank in range(job.size)),
                         [(rank, job.rank) for rank in range(job.size)])
        self.assertEqual(job.all_reduce_object(Counter("ab")), Counter("ab" * job.size))
        self.assertEqual(job.reduce_object(1 << 70, max), None if job.rank else 1 << 70)
