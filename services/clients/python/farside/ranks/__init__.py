"""What a rank of a job works with. `farside.join()` returns the `Job`, which makes all the rest."""

try:
    from farside._native import GUEST
except ModuleNotFoundError:
    raise ImportError("this install of farside is only a gateway's client; to run ranks, install "
                      "the package at the top of Farside's repository") from None

from farside.ranks._array import Array
from farside.ranks._checkpoints import Checkpoint, CheckpointContents
from farside.ranks._handlers import Future, Handler, HandlerLock
from farside.ranks._job import Job, join
from farside.ranks._requests import Request
from farside.ranks._segments import Mutex, Mutexes, Segment, TaskCounter
from farside.ranks._tagged import Packet, PacketInfo
from farside.ranks._team import Agreement, Team

__all__ = [
    "Agreement", "Array", "Checkpoint", "CheckpointContents", "Future", "GUEST", "Handler",
    "HandlerLock", "Job", "Mutex", "Mutexes", "Packet", "PacketInfo", "Request", "Segment",
    "TaskCounter", "Team", "join",
]
