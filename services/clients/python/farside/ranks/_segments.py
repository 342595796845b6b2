"""Segments, and the mutexes and counters that live in them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farside import _native
from farside._array_base import SegmentBase
from farside._errors import InvalidArgument, OutOfRange, Stale
from farside.ranks._allocations import Allocation, find_allocation
from farside.ranks._array import Array, part_at
from farside.ranks._types import bounded


def _find_handle(key: int) -> object:
    allocation = find_allocation(key)
    if allocation is None:
        raise Stale("the memory has been freed, or belongs to a team that this process is not in")
    return allocation.handle


class Allocated:
    """A handle that may be pickled, and so sent to any rank of its team."""

    def __init__(self, allocation: Allocation) -> None:
        self._allocation = allocation
        allocation.handle = self

    def __reduce__(self) -> tuple[Any, ...]:
        return _find_handle, (self._allocation.key,)

    def _part(self, rank: int) -> Array:
        key, dtype = self._allocation.key, self._allocation.dtype
        owner, size = _native.part(key, bounded(rank, self._allocation.team.size, "rank"))
        return part_at(key, owner, size // dtype.itemsize, dtype)


class Segment(Allocated, SegmentBase):
    """Memory of which each of a team's ranks has a part. `segment[rank]` is that part, as an
    `Array` of one dimension."""

    def __init__(self, allocation: Allocation) -> None:
        super().__init__(allocation)
        self.dtype = allocation.dtype
        self.ranks = range(allocation.team.size)
        self._parts: dict[int, Array] = {}

    def __repr__(self) -> str:
        return f"<farside.ranks.Segment of {self.dtype} on {len(self.ranks)} ranks>"

    def __getitem__(self, rank: int) -> Array:
        try:
            return self._parts[rank]
        except (KeyError, TypeError):
            if isinstance(rank, (tuple, slice)):
                raise OutOfRange("a segment takes one rank, as in segment[rank][key]") from None
            return self._parts.setdefault(rank, self._part(rank))

    def __setitem__(self, rank: int, values: ArrayLike) -> None:
        # `segment[rank] += x` has written the part already, and ends by assigning it to itself.
        if values is not self[rank]:
            self[rank][...] = values

    def __len__(self) -> int:
        return len(self.ranks)

    def __iter__(self) -> Iterator[Array]:
        return (self[rank] for rank in self.ranks)

    @property
    def local(self) -> NDArray[Any]:
        """This rank's part, with no copy.

        A view that outlives `free` or the job keeps the last contents, for this rank alone.
        """
        return self._allocation.local

    @local.setter
    def local(self, values: ArrayLike) -> None:
        if values is not self.local:
            self.local[...] = values

    def direct(self, rank: int) -> NDArray[Any] | None:
        """A rank's part with no copy, or None unless that rank shares memory with this one."""
        size = len(self[rank])
        view = self._allocation.view(rank)
        return view if len(view) == size else None


class Mutex:
    """A lock that lives on one rank, and that any rank can take without that rank's part in it.

    `with mutex:` takes it. Waiters get it in the order in which they asked, and the next holder
    sees every write made under it. A thread holds it, and may not take it twice.
    """

    def __init__(self, key: int, owner: int, index: int) -> None:
        self._name = key, owner, index
        self._native = _native.Mutex(key, owner, index)

    def __reduce__(self) -> tuple[Any, ...]:
        return Mutex, self._name

    def acquire(self, blocking: bool = True) -> bool:
        """False only without `blocking`, if another holds it or waits for it."""
        if not blocking:
            return self._native.try_lock()
        self._native.lock()
        return True

    def release(self) -> None:
        self._native.unlock()

    def __enter__(self) -> "Mutex":
        self._native.lock()
        return self

    def __exit__(self, *_: object) -> None:
        self._native.unlock()


class Mutexes(Allocated):
    """`mutexes[rank, index]` is one that lives on that rank, and `mutexes[rank]` the first
    there."""

    def __getitem__(self, key: int | tuple[int, int]) -> Mutex:
        rank, index = key if isinstance(key, tuple) else (key, 0)
        index = bounded(index, self.size(rank), "mutex's index")
        return Mutex(self._allocation.key, _native.part(self._allocation.key, rank)[0], index)

    def size(self, rank: int) -> int:
        """How many live on `rank`."""
        rank = bounded(rank, self._allocation.team.size, "rank")
        return _native.mutex_count(self._allocation.key, rank)


class TaskCounter(Allocated):
    """Hands out the numbers 0, 1, 2 and so on, each once, to whichever rank asks."""

    def __init__(self, allocation: Allocation, home: int) -> None:
        super().__init__(allocation)
        self._word = self._part(home)

    def next(self, count: int = 1) -> int:
        """Takes the next `count` numbers, and returns the first."""
        if count < 0:
            raise InvalidArgument(f"a counter cannot hand out {count} numbers")
        first: int = self._word.fetch_add(0, count)
        return first

    def range(self, stop: int, chunk: int = 1) -> Iterator[int]:
        """Yields this rank's share of the numbers below `stop`, and takes `chunk` at a time."""
        if chunk < 1:
            raise InvalidArgument(f"a chunk has at least 1 number, and not {chunk}")
        take = self._word.fetch_add
        while (first := take(0, chunk)) < stop:
            if chunk == 1:
                yield first
            else:
                yield from range(first, min(first + chunk, stop))

    def reset(self) -> None:
        """Collective: waits until all ranks are done with it, and starts it again at 0."""
        own = self._allocation.local
        _native.between_barriers(self._allocation.key, lambda: np.copyto(own, 0))
