"""Teams, and what they allocate."""

import operator
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, overload

import numpy as np
from numpy.typing import DTypeLike

from farside import _native
from farside._errors import InvalidArgument
from farside.ranks._allocations import Allocation, allocations_of
from farside.ranks._array import Array
from farside.ranks._objects import ObjectCollectives
from farside.ranks._requests import Request
from farside.ranks._segments import Mutexes, Segment, TaskCounter
from farside.ranks._types import bounded, chosen, code_of, element_type

_BLOCKS = {"automatic": 0, "rows": 1, "columns": 2}
_LARGEST = 1 << 63


def _array_of(team: _native.Team, target: _native.Target, dtype: "np.dtype[np.generic]") -> Array:
    lower, upper = target.block_of(team.rank)
    allocation = Allocation(team, target.key, dtype, tuple(map(operator.sub, upper, lower)))
    allocation.handle = array = Array(target, dtype, allocation)
    return array


class Agreement(NamedTuple):
    """What `Team.agree` returns, the same on all living members. It is true if `all` is."""

    #: Whether all of them have consented.
    all: bool
    #: The job's ranks for the members that are lost.
    lost: list[int]

    def __bool__(self) -> bool:
        return self.all


class Team(ObjectCollectives):
    """Some of the job's ranks, in an order of their own, that make collective calls together. The
    `Job` is the team of all. A team's calls, and what it allocates, take the team's ranks."""

    #: This rank's place in the team, and the number of its members.
    rank: int
    size: int

    def __init__(self, native: _native.Team) -> None:
        self._native = native
        self._key, self.rank, self.size = native.key, native.rank, native.size

    def __repr__(self) -> str:
        return f"<farside.ranks.{type(self).__name__}: rank {self.rank} of {self.size}>"

    def job_rank(self, rank: int) -> int:
        """The job's rank for one of the team's."""
        return self._native.job_rank(bounded(rank, self.size, "rank"))

    def rank_of(self, job_rank: int) -> int | None:
        """The team's rank for one of the job's, or None if that is no member."""
        return self._native.rank_of(job_rank)

    def split(self, colour: int | None, key: int = 0) -> "Team | None":
        """Collective: members that give the same colour form a team, in the order of their keys and
        then of their ranks here. A member that gives None gets None."""
        made = self._native.split(colour if colour is None else operator.index(colour), key)
        return None if made is None else Team(made)

    def barrier(self) -> None:
        """On return all members have arrived, and all writes made before it are visible."""
        self._native.barrier()

    def barrier_notify(self) -> None:
        """The first half of a barrier. The team's next collective call must be `barrier_wait`."""
        self._native.barrier_notify()

    def barrier_wait(self) -> None:
        """The second half: waits until all members have notified."""
        self._native.barrier_wait()

    def barrier_async(self) -> Request:
        """Completes when all members have started it. It flushes nothing."""
        return Request([self._native.barrier_async()])

    def quiesce(self) -> None:
        """As `barrier`, and every message that members sent each other before it has been handled,
        with all that those handlers have sent and written in turn."""
        self._native.quiesce()

    def agree(self, consent: bool = True) -> Agreement:
        """Collective over the living members, in a job that survives lost hosts. No loss breaks it.
        """
        return Agreement(*_native.agree(self._native, bool(consent)))

    def revoke(self) -> None:
        """Not collective. From now on the team's collectives and mutexes raise on all members, and
        so do their `receive`, `probe` and `wait_until` until they call `shrink` or `regrow`."""
        _native.revoke(self._native)

    def shrink(self) -> "Team":
        """Collective over the living members: a new team of them. No loss breaks it."""
        return Team(_native.shrink(self._native))

    def allocate(self, count: int, dtype: DTypeLike = np.float64) -> Segment:
        """Collective: gives this rank `count` zero-filled elements. The count may differ from rank
        to rank, and the type is any of NumPy's that holds no objects."""
        dtype = element_type(dtype)
        key = _native.allocate(self._native, bounded(count, _LARGEST, "count"), code_of(dtype))
        return Segment(Allocation(self._native, key, dtype))

    def allocate_array(self, shape: int | Iterable[int], dtype: DTypeLike = np.float64,
                       blocks: Literal["automatic", "rows", "columns"] = "automatic",
                       cuts: Sequence[Sequence[int]] = ()) -> Array:
        """Collective: a zero-filled array of 1 to 4 dimensions, with one block on each member.

        `cuts` takes the place of `blocks`: for each dimension, the indexes at which a new block
        begins. `[[10], []]` gives rank 0 the first ten rows and rank 1 the others.
        """
        dtype = element_type(dtype)
        extents = [bounded(extent, _LARGEST, "extent")
                   for extent in (shape if isinstance(shape, Iterable) else [shape])]
        return _array_of(self._native, _native.allocate_array(
            self._native, extents, chosen(blocks, _BLOCKS), cuts, code_of(dtype)), dtype)

    def allocate_mutexes(self, count: int = 1) -> Mutexes:
        """Collective: `count` mutexes that live on this rank. It may differ from rank to rank."""
        key = _native.allocate_mutexes(self._native, bounded(count, _LARGEST, "count"))
        return Mutexes(Allocation(self._native, key, np.dtype(np.uint8)))

    def allocate_counter(self, home: int = 0) -> TaskCounter:
        """Collective: a counter that lives on `home`, which takes no part in its use."""
        key = _native.allocate_counter(self._native, bounded(home, self.size, "rank"))
        return TaskCounter(Allocation(self._native, key, np.dtype(np.int64)), home)

    def segment_limit(self) -> int:
        """Collective: the most bytes that every member could allocate now."""
        return self._native.segment_limit()

    @overload
    def duplicate(self) -> "Team": ...
    @overload
    def duplicate(self, original: Segment) -> Segment: ...
    @overload
    def duplicate(self, original: Array) -> Array: ...

    def duplicate(self, original: Segment | Array | None = None) -> "Team | Segment | Array":
        """Collective: a new team of the same members, or a copy of a segment or an array."""
        if original is None:
            return Team(self._native.duplicate())
        allocation = allocation_of(original)
        key = _native.duplicate(allocation.key)
        if isinstance(original, Array):
            return _array_of(allocation.team, original._target.with_key(key), original.dtype)
        return Segment(Allocation(allocation.team, key, original.dtype))

    def free(self, allocated: "Segment | Array | Mutexes | TaskCounter | Team") -> None:
        """Collective over the team that allocated it: completes that team's operations and
        messages, and releases the memory. Freeing a team frees what it still has allocated."""
        going = (allocations_of(allocated._native) if isinstance(allocated, Team)
                 else [allocation_of(allocated)])
        for allocation in going:
            allocation.drop_view()
        if isinstance(allocated, Team):
            allocated._native.free()
        else:
            _native.free(going[0].key)
        for allocation in going:
            allocation.forget()


def allocation_of(handle: Segment | Array | Mutexes | TaskCounter) -> Allocation:
    allocation = getattr(handle, "_allocation", None)
    if not isinstance(allocation, Allocation) or allocation.handle is not handle:
        raise InvalidArgument("it takes what an allocate call has returned, and not a rank's part, "
                              f"a view or this {type(handle).__name__}")
    return allocation
