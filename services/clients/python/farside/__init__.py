"""Read, write and steer a running Farside job from NumPy.

    import farside
    grid = farside.connect("127.0.0.1:7400").job("heat").array("temperature")
    print(grid.shape, grid.dtype, grid[::4, 10:20].mean())
    grid[0, :] = 100.0
"""

from farside._batch import Batch
from farside._client import Client, Job, JobInfo, connect
from farside._errors import (BrokenWrite, Denied, Error, Exhausted, InvalidArgument, NotFound,
                             OutOfRange, Stale, Unavailable)
from farside._memory import Array, Exposure, Frame, Owner, Segment

__all__ = [
    "Array", "Batch", "BrokenWrite", "Client", "Denied", "Error", "Exhausted", "Exposure", "Frame",
    "InvalidArgument", "Job", "JobInfo", "NotFound", "OutOfRange", "Owner", "Segment", "Stale",
    "Unavailable", "connect",
]
