import array
import gc
import pickle
import random
import re
from pathlib import Path

import numpy as np

import farside
from fixture import AFTER, BEFORE, POINT, Case, OnlyDLPack, job
from numpy_statements import AS_NUMPY, RAISES, counting, random_key, result_of


def shared_memory():
    return 1024 * int(re.search(r"RssShmem:\s+(\d+)", Path("/proc/self/status").read_text())[1])


class Indexing(Case):
    def test_random_keys_do_what_numpy_does(self):
        chance = random.Random(1)
        segment = job.allocate(23, np.int32)
        for memory in (job.allocate_array(29, np.int64), job.allocate_array((9, 14), np.float32),
                       job.allocate_array((5, 4, 6), np.complex128, blocks="columns"),
                       job.allocate_array((3, 2, 4, 5), np.int32), segment[job.size - 1]):
            model = np.zeros(memory.shape, memory.dtype)
            for turn in range(120 if job.rank == 0 else 0):
                key = random_key(chance, memory.shape)
                values = counting(np.asarray(model[key])) + turn
                # In any order in memory.
                values = chance.choice((values, np.asfortranarray(values).reshape(values.shape),
                                        np.flip(np.flip(values).copy()), values.flat[:1].sum()))
                how = turn % 4
                if how == 0:
                    memory[key] = model[key] = values
                elif how == 1:
                    memory.accumulate(key, values, scale=2)
                    model[key] += 2 * values
                elif how == 2:
                    self.assertSame(memory.get_accumulate(key, values, "replace"), model[key], key)
                    model[key] = values
                else:
                    memory.put_async(key, values).wait()
                    model[key] = values
                self.assertSame(memory[key], model[key], key)
                self.assertIs(type(memory[key]), type(model[key][()]), key)
                out = np.flip(np.empty_like(model[key]).T.copy().T)[...] if turn % 2 else None
                if isinstance(out, np.ndarray) and out.ndim:
                    memory.get(key, out)
                    self.assertSame(out, model[key], key)
                self.assertSame(memory.get_async(key).wait(), model[key], key)
                self.assertSame(memory[...], model, key)

    def test_operators_do_what_numpy_does_or_raise(self):
        grid = job.allocate_array((37, 53))
        for statement in AS_NUMPY if job.rank == 0 else ():
            grid[...] = model = counting(grid)
            self.assertSame(np.asarray(result_of(statement, grid)),
                            np.asarray(result_of(statement, model)), statement)
            self.assertSame(grid[...], model, statement)
        for statement in RAISES if job.rank == 0 else ():
            grid[...] = counting(grid)
            with self.assertRaises((ValueError, TypeError, AttributeError, IndexError),
                                   msg=statement):
                result_of(statement, grid)
            self.assertSame(grid[...], counting(grid), statement)

    def test_single_numbers_are_neither_cut_nor_wrapped(self):
        for dtype in map(np.dtype, "bhilBHIL"):
            part = job.allocate(1, dtype)[AFTER]
            least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
            for number in (least, most, dtype.type(most), np.int8(5), True):
                part[0] = number
                self.assertSame(part[-1], dtype.type(number))
            for number in (least - 1, most + 1, 1 << 70):
                self.assertRaises(farside.OutOfRange, part.__setitem__, 0, number)
            for number in (1.5, np.float32(2), 1j, "1", None):
                self.assertRaises(farside.InvalidArgument, part.__setitem__, 0, number)
            for key in (1, -2, 1 << 70, 0.0, True, np.True_, (0, 0), [0], "x"):
                self.assertRaises(farside.OutOfRange, part.__getitem__, key)
            self.assertEqual(part[np.uint8(0)], 1)
        for dtype in map(np.dtype, "efdFD?"):
            part = job.allocate(1, dtype)[AFTER]
            part[0] = value = True if dtype == bool else 0.1
            self.assertSame(part[0], dtype.type(value))

    def test_scattered_elements(self):
        grid, part = job.allocate_array((6, 7), np.int64), job.allocate(9, np.float32)[0]
        rows, columns = np.array([[0], [-1], [0]]), np.array([6, 2], np.uint8)
        grid.scatter_accumulate((rows, columns), 1)
        part.scatter_accumulate([8, 0, 8], [1, 2, 3], scale=2)
        job.barrier()
        self.assertSame(grid.gather((rows, columns)), np.array([[2, 2], [1, 1], [2, 2]]) * job.size)
        self.assertEqual(part.gather([-1, 0, 1]).tolist(), [8 * job.size, 4 * job.size, 0])
        self.assertEqual(part.gather([]).shape, (0,))
        job.barrier()
        part.scatter([3, 3], [1, 2])
        for indexes in ([9], [-10], [0.5], [True], ([0], [0])):
            self.assertRaises(farside.OutOfRange, part.gather, indexes)
        job.barrier()
        self.assertEqual(part[3], 2)

    def test_structs(self):
        points = job.allocate(3, POINT)
        values = np.array([(1.5, (1, 2), "abc"), (job.rank, (3, 4), "é")], POINT)
        points[AFTER][::2] = values.astype(POINT.descr[:3])  # with no padding
        points[AFTER][1] = (2.5, (5, 6), "x")
        self.assertSame(points[AFTER][::2], values)
        self.assertEqual(points[AFTER][1]["ids"].tolist(), [5, 6])
        self.assertRaisesRegex(ValueError, "read-only", result_of, "a[1]['x'] = 0", points[AFTER])
        for wrong in (np.zeros(3, "f8,2i2,U3"), 0, (1, 2), (1, (1, 1 << 20), "")):
            self.assertRaises(farside.Error, points[AFTER].put, ..., wrong)
        job.barrier()
        self.assertEqual(points.local["x"].tolist(), [1.5, 2.5, BEFORE])
        for dtype in (object, ">f8", "S0", "3f8", [("a", object)]):
            self.assertRaises(farside.InvalidArgument, job.allocate, 1, dtype)


class Buffers(Case):
    def test_any_buffer_is_a_source_and_a_target(self):
        part = job.allocate(4, np.float64)[AFTER]
        records = np.zeros(4, "f8,i1")
        backing = np.zeros(8)
        for turn, buffer in enumerate((array.array("d", [0] * 4), memoryview(backing)[::2],
                                       OnlyDLPack(backing[1::2]), records["f0"], backing[:3:-1])):
            part[...] = expected = np.arange(4.0) + turn
            self.assertSame(part.get(out=buffer), expected)
            part[...] = 0
            part[...] = buffer
            self.assertSame(part[...], expected)
        raw = bytearray(32)
        part.get(out=raw)
        self.assertEqual(raw, bytes(part))
        frozen = np.zeros(4)
        frozen.flags.writeable = False
        for out in ([0] * 4, bytes(32), frozen, OnlyDLPack(frozen), np.zeros(4, np.int64),
                    np.zeros(5)):
            self.assertRaises(farside.InvalidArgument, part.get, ..., out)
        text = job.allocate(3, np.uint8)[AFTER]
        text[...] = b"abc"
        self.assertEqual(bytes(text), b"abc")

    def test_a_source_may_overlap_its_target(self):
        line = job.allocate_array(10 * job.size, np.int64)
        line.local = np.arange(10)
        start = line.block[0].start
        line[start + 2:start + 10:2] = line.local[:8:2]
        self.assertEqual(line.local.tolist(), [0, 1, 0, 3, 2, 5, 4, 7, 6, 9])

    def test_a_dropped_request_keeps_its_buffer_for_just_as_long_as_it_must(self):
        cells = job.allocate((50 << 13), np.int64)
        for turn in range(50):
            cells[AFTER].put_async(slice(turn << 13, turn + 1 << 13), np.full(1 << 13, turn))
            cells[AFTER].get_async(slice(1 << 13))
        job.barrier()
        self.assertSame(cells.local, np.arange(50).repeat(1 << 13))
        for _ in range(300):
            cells[AFTER].get_async(slice(1 << 13))
            job.flush(AFTER)
        self.assertLess(sum(isinstance(each, farside.ranks.Request) for each in gc.get_objects()),
                        110)

    def test_registered_memory(self):
        own = np.zeros((2, 3), np.int64)
        parts = job.all_gather_object(job.register_memory(own))
        parts[AFTER][4:] = [job.rank, 7]
        self.assertEqual(parts[AFTER].fetch_add(5), 7)
        job.barrier()
        self.assertEqual(own[1].tolist(), [0, BEFORE, 8])
        job.deregister_memory(parts[job.rank])
        job.barrier()
        self.assertRaises(farside.Error, parts[AFTER].get)


class Lifetimes(Case):
    def test_local_parts_are_views(self):
        cells, grid = job.allocate(job.rank, np.int16), job.allocate_array((7, 5), cuts=[[], []])
        cells.local += job.rank
        grid.fill(2)
        grid.local *= 2
        job.barrier()
        self.assertEqual([part[...].tolist() for part in cells], [[n] * n for n in range(job.size)])
        self.assertEqual((grid[...].sum(), grid.owner_of((-1, -1))), (140, 0))
        self.assertSame(grid.local, grid[grid.block])
        self.assertEqual(cells.direct(AFTER) is None, AFTER != 0
                         and job.transport_to(AFTER) != "shm")
        self.assertSame(job.duplicate(grid)[...], grid[...])
        self.assertIs(pickle.loads(pickle.dumps([cells, grid]))[1], grid)

    def test_a_view_outlives_free_and_holds_the_memory_until_it_goes(self):
        size = 8 << 20
        gc.collect()
        before = shared_memory()
        cells = job.allocate(size, np.uint8)
        cells.local[:] = 7
        job.free(cells)
        self.assertLess(shared_memory() - before, size / 2)

        team = job.duplicate()
        cells = team.allocate(size, np.uint8)
        view, part = cells.local[1:], cells[AFTER]
        view[:] = 7
        job.free(team)
        job.allocate(size, np.uint8).local[:4096] = 1
        job.barrier()
        view += 1
        self.assertEqual((view.min(), view.max()), (8, 8))
        for use in (lambda: cells.local, lambda: part[0], lambda: part[:2], team.barrier):
            self.assertRaises(farside.Stale, use)
        held = shared_memory()
        del view
        self.assertGreater(held - shared_memory(), size / 2)

    def test_only_what_was_allocated_is_freed(self):
        cells = job.allocate(1)
        for wrong in (cells[0], cells.local, None):
            self.assertRaises(farside.InvalidArgument, job.free, wrong)
        self.assertRaises(farside.OutOfRange, cells.__getitem__, job.size)
        self.assertRaises(farside.OutOfRange, job.allocate, -1)
        self.assertRaises(farside.Exhausted, job.allocate, 1 << 60)
        self.assertRaises(farside.InvalidArgument, job.allocate_array, (1,) * 5)
        job.free(cells)
        self.assertRaises(farside.Stale, job.free, cells)


class Synchronisation(Case):
    def test_atomics(self):
        for dtype in (np.int32, np.uint64, np.float32, np.float64):
            word = job.allocate_array((2, 2), dtype)
            tickets = [word.fetch_add((1, 1)) for _ in range(20)]
            word.atomic_add((1, 0), 2)
            word.atomic((0, 1), "max", job.rank)
            won = word.compare_swap((0, 0), 0, 9) == 0
            self.assertEqual(sorted(sum(job.all_gather_object(tickets), [])),
                             [*range(20 * job.size)])
            self.assertEqual(job.all_reduce(won), 1)
            job.barrier()
            self.assertEqual(word[...].tolist(), [[9, job.size - 1], [2 * job.size, 20 * job.size]])
            self.assertRaises(farside.InvalidArgument, word.fetch_add, 0)
        negative = job.allocate(1, np.int32)[AFTER]
        self.assertEqual([negative.fetch_add(0, -3), negative.atomic(0, "load")], [0, -3])
        self.assertRaises(farside.InvalidArgument, negative.fetch_add, 0, 0.5)
        self.assertRaises(farside.InvalidArgument, job.allocate(1, np.int8)[0].fetch_add, 0)

    def test_a_signal_follows_its_data(self):
        data, ready = job.allocate(100_000), job.allocate(1, np.uint32)
        data[AFTER].put_signal(slice(None, None, 2), 1.5, ready[AFTER], 0, 3, add=True)
        self.assertEqual(ready[job.rank].wait_until(0, ">=", 1), 3)
        self.assertEqual(data.local.sum(), 75_000)

    def test_mutexes_and_counters(self):
        total, mutexes = job.allocate(1, np.int64)[0], job.allocate_mutexes(2)
        tasks = job.allocate_counter(job.size - 1)
        for task in tasks.range(101, chunk=3):
            with mutexes[0, 1]:
                total[0] += task
        tasks.reset()
        self.assertEqual(total[0], 5050)
        self.assertEqual(sorted(job.all_gather(tasks.next(2))), [*range(0, 2 * job.size, 2)])
        with mutexes[job.rank]:
            job.barrier()
            self.assertTrue(job.size == 1 or not mutexes[AFTER].acquire(blocking=False))
            job.barrier()
        self.assertRaises(farside.Misuse, mutexes[0].release)
        self.assertRaises(farside.OutOfRange, mutexes.__getitem__, (0, 2))

    def test_a_rank_that_computes_is_served(self):
        cells, mutexes = job.allocate(2, np.int64), job.allocate_mutexes()
        own = cells.local
        if job.rank == 0:
            while own[0] != job.size - 1:
                pass
            self.assertEqual(own[1], job.size - 1)
        else:
            with mutexes[0]:
                cells[0][1] += 1
            cells[0].fetch_add(0)
