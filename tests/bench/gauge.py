"""Keeps contenders from being timed on what amounts to different machines.

A hypervisor may move two virtual cores into and out of one cache, which changes the time of all
that passes between them about threefold.
"""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")

FIRST_READINGS = 100
FAR = 1.6
MOST_READINGS = 200
MOST_RUNS = 6


class Gauge:
    """`read` times a cache line's trip between the cores."""

    def __init__(self, read: Callable[[], float]) -> None:
        self._read = read
        self._readings = [read() for _ in range(FIRST_READINGS)]
        self.kept = self.kept_unsteady = 0

    def _cores_are_near(self) -> bool:
        self._readings.append(self._read())
        return self._readings[-1] < FAR * sorted(self._readings)[len(self._readings) // 4]

    def steadily(self, run: Callable[[], Result]) -> Result:
        """The result of the first run that begins and ends with the cores near, or of the last."""
        self.kept += 1
        for _ in range(MOST_RUNS):
            near = any(self._cores_are_near() for _ in range(MOST_READINGS))
            result = run()
            if near and self._cores_are_near():
                return result
        self.kept_unsteady += 1
        return result
