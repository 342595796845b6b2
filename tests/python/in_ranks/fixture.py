import itertools
import unittest

import numpy as np

import farside

job = farside.join()
AFTER, BEFORE = (job.rank + 1) % job.size, (job.rank - 1) % job.size
POINT = np.dtype([("x", np.float64), ("ids", np.int16, (2,)), ("name", "U3")], align=True)

_numbers = itertools.count()


def define(function):
    return job.define(f"{function.__name__} {next(_numbers)}", function)


class OnlyDLPack:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class Case(unittest.TestCase):
    def assertSame(self, actual, expected, note=""):
        expected = np.asarray(expected)
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype), note)
        np.testing.assert_array_equal(actual, expected, str(note))
