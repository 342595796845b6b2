"""One-sided communication for parallel programs, and access to a running job from outside.

A program that `farside run` starts joins its job as a rank:

    with farside.join() as job:
        cells = job.allocate(1, np.int64)
        cells[(job.rank + 1) % job.size][0] = job.rank
        job.barrier()

Any other can read, write and steer what a job exposes:

    grid = farside.connect("127.0.0.1:7400").job("heat").array("temperature")
    print(grid.shape, grid.dtype, grid[::4, 10:20].mean())
    grid[0, :] = 100.0
"""

import importlib
from typing import TYPE_CHECKING

from farside._errors import (BrokenWrite, DataLost, Denied, Error, Exhausted, InvalidArgument,
                             JobFailed, Mismatch, Misuse, NotFound, OutOfRange, RankLost,
                             Recoverable, RemoteError, Revoked, Stale, Timeout, Unavailable)

__all__ = [
    "Array", "Batch", "BrokenWrite", "Client", "DataLost", "Denied", "Error", "Exhausted",
    "Exposure", "Frame", "InvalidArgument", "Job", "JobFailed", "JobInfo", "Mismatch", "Misuse",
    "NotFound", "OutOfRange", "Owner", "RankLost", "Recoverable", "RemoteError", "Revoked",
    "Segment", "Stale", "Timeout", "Unavailable", "connect", "make_token",
]

# A rank loads no gRPC, and a gateway's client needs no libfarside. So `__all__` lacks the names
# that only ranks have.
_MODULES = {
    "_batch": ["Batch"],
    "_client": ["Client", "Job", "connect"],
    "_jobs": ["JobInfo"],
    "_memory": ["Array", "Exposure", "Frame", "Owner", "Segment"],
    "_tokens": ["make_token"],
    "ranks": ["Checkpoint", "GUEST", "join"],
}

if TYPE_CHECKING:
    from farside import ranks as ranks  # noqa: F401
    from farside._batch import Batch
    from farside._client import Client, Job, connect
    from farside._jobs import JobInfo
    from farside._memory import Array, Exposure, Frame, Owner, Segment
    from farside._tokens import make_token
    from farside.ranks import Checkpoint as Checkpoint, GUEST as GUEST, join as join  # noqa: F401
else:
    def __getattr__(name):
        if name == "ranks":
            return importlib.import_module("farside.ranks")
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"farside.{module}"), name)
        raise AttributeError(f"module 'farside' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__, *_MODULES["ranks"], "ranks"})
