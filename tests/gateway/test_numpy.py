"""Whatever is done to a job's array either does what NumPy would, or raises."""

import warnings

import numpy as np

import farside
from numpy_statements import AS_NUMPY, RAISES, counting, result_of
from scene import SharedScene


class Protocols(SharedScene):
    def test_these_do_what_numpy_does(self) -> None:
        grid = self.job.array("grid")
        for statement in AS_NUMPY:
            with self.subTest(statement):
                grid[...] = model = counting(grid)
                self.assertSame(np.asarray(result_of(statement, grid)),
                                np.asarray(result_of(statement, model)))
                self.assertSame(grid[...], model)

    def test_these_raise_and_change_nothing(self) -> None:
        grid = self.job.array("grid")
        grid[...] = counting(grid)
        for statement in RAISES:
            with self.subTest(statement):
                with self.assertRaises((ValueError, TypeError, AttributeError, IndexError)):
                    result_of(statement, grid)
                self.assertSame(grid[...], counting(grid))

    def test_a_read_of_many_pieces_is_no_different(self) -> None:
        big = self.job.array("big")
        self.assertRaisesRegex(ValueError, "read-only", result_of, "a[1:][0] = -1", big)
        big[...] += 1
        self.assertSame(big[...], counting(big) + 1)

    def test_read_only_memory_refuses_an_in_place_operator(self) -> None:
        self.assertRaises(farside.Denied, result_of, "a += 1", self.job.array("frozen"))

    def test_a_segment_is_no_array_but_its_parts_are(self) -> None:
        counters = self.job.segment("counters")
        counters[1] = 5
        counters[1] += 1
        counters[1][0] += 1
        counters[2] = counters[1]
        for part in counters:
            part *= 2
        self.assertEqual(counters[2][:2].tolist(), [14, 12])
        for statement in ("a == 3", "a != 3", "3 in a", "np.sum(a)", "a += np.int64(1)"):
            self.assertRaisesRegex(TypeError, "is no array", result_of, statement, counters)

    def test_an_array_of_bool_is_a_mask(self) -> None:
        flags = self.job.array("flags")
        self.assertSame(flags[...], np.array([False, True, True, True, True]))
        flags[1:3] = [0, 1]
        flags[4] = False
        flags ^= True
        self.assertEqual(np.arange(5)[flags].tolist(), [0, 1, 4])
        self.assertRaises(farside.OutOfRange, flags.__setitem__, 0, 2)
        flags[...] = np.arange(5, dtype=np.uint8).view(bool)
        self.assertEqual(bytes(flags), b"\0\1\1\1\1")


class UnrunBatches(SharedScene):
    def setUp(self) -> None:
        self.client = self.enterContext(farside.connect(self.scene.gateway.address))
        self.own_job = self.client.job("exhibit")
        self.grid = self.own_job.array("grid")

    def test_the_next_call_raises_once_for_one_that_was_dropped(self) -> None:
        with self.assertWarnsRegex(RuntimeWarning, r"test_numpy.py:\d+ .* never run"):
            self.own_job.batch().put(self.grid, (0, 1), -1)
        self.assertRaisesRegex(farside.Error, "never run", lambda: self.grid[0, 1])
        self.assertEqual(self.grid[0, 1], 1)

    def test_closing_raises_for_one_that_is_still_held(self) -> None:
        batch = self.own_job.batch().put(self.grid, (0, 1), -1)
        self.assertEqual(self.grid[0, 1], 1)
        self.assertRaisesRegex(farside.Error, "never run", self.client.close)
        del batch

    def test_one_that_loses_nothing_silently_is_no_error(self) -> None:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.own_job.batch().get(self.grid, 0)
            self.own_job.batch().put(self.grid, (0, 1), -1).discard()
            with self.assertRaises(farside.OutOfRange):
                self.own_job.batch().put(self.grid, (0, 1), -1).put(self.grid, 99, -1)
        self.assertEqual((caught, self.grid[0, 1]), ([], 1))
