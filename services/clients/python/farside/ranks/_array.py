"""A distributed array, or one rank's part of a segment, inside the job."""

import math
import sys
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farside import _native
from farside._array_base import ArrayBase, Combine
from farside._augmented import is_augmented_assignment
from farside._buffers import as_array, as_target
from farside._errors import InvalidArgument, OutOfRange, Stale
from farside._indexing import converted, resolve
from farside.ranks._allocations import Allocation, find_allocation
from farside.ranks._requests import Request
from farside.ranks._types import bounded, chosen, code_of, is_number

AtomicOperation = Literal["load", "swap", "add", "and", "or", "xor", "compare_swap", "multiply",
                          "min", "max"]
Comparison = Literal["==", "!=", "<", "<=", ">", ">="]

# The library's numbers for them.
_COMBINES = {word: number for number, word in enumerate(("sum", "min", "max", "replace"))}
_ATOMICS = {word: number for number, word in enumerate(
    ("load", "swap", "add", "and", "or", "xor", "compare_swap", "multiply", "min", "max"))}
_COMPARISONS = {word: number for number, word in enumerate(("==", "!=", "<", "<=", ">", ">="))}

Buffer = NDArray[Any] | None


class Array(_native.Elements, ArrayBase):
    """An array that is spread over a team's ranks, or one rank's part of a segment. The ranks that
    own the elements take no part in a call, and may compute meanwhile.

    Indexing follows NumPy for integers, slices, `...` and `None`. Where NumPy gives a view this
    gives a read-only copy, so that `a[i][j] = x` raises. `a += x` and `a[i] += x` are a read and
    then a write; `accumulate` does it in one step. Other ranks see a write after this rank's next
    `flush` or barrier.

    It may be pickled, and so sent to a handler on any rank of its team.
    """

    #: The rank that owns a part, as the job numbers it. None for a distributed array.
    owner: int | None
    _target: _native.Target
    _allocation: Allocation | None

    def __init__(self, target: _native.Target, dtype: np.dtype[Any], allocation: Allocation | None,
                 owner: int | None = None) -> None:
        super().__init__(target, np.empty(int(is_number(dtype)), dtype))
        vars(self).update(dtype=dtype, shape=tuple(target.shape), owner=owner, _target=target,
                          _allocation=allocation)

    def __repr__(self) -> str:
        where = "" if self.owner is None else f" on rank {self.owner}"
        return f"<farside.ranks.Array{where}: {self.shape} {self.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.owner is None:
            return _find_array, (self._target.key,)
        return part_at, (self._target.key, self.owner, len(self), self.dtype)

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "local":
            super().__setattr__(name, value)
        elif value is not self.local:  # `a.local += x` ends by assigning it to itself.
            self.local[...] = value

    # Where the elements are.

    @property
    def local(self) -> NDArray[Any]:
        """This rank's block of a distributed array, with no copy. It is `self[self.block]`.

        A view that outlives `free` or the job keeps the last contents, for this rank alone.
        """
        return self._distributed().local

    @property
    def block(self) -> tuple[slice, ...]:
        """The indexes of `local`."""
        return self.block_of(self._distributed().team.rank)

    def block_of(self, rank: int) -> tuple[slice, ...]:
        """The indexes that one of the team's ranks owns, which may be none."""
        rank = bounded(rank, self._distributed().team.size, "rank")
        return tuple(map(slice, *self._target.block_of(rank)))

    def owner_of(self, key: Any) -> int:
        """The team's rank that owns one element."""
        self._distributed()
        return self._target.owner_of(self._one_index(key))

    def fill(self, value: ArrayLike) -> None:
        """Collective: after all earlier writes, and before all later calls, sets every element."""
        element, own = converted(value, self.dtype, ()), self.local
        _native.between_barriers(self._target.key, lambda: np.copyto(own, element))

    def _distributed(self) -> Allocation:
        if self.owner is not None or self._allocation is None:
            raise InvalidArgument("this is one rank's part, and no distributed array; "
                                  "a segment has `local` and `direct` itself")
        return self._allocation

    # Slices. `get`, `put` and `accumulate` are the base class's, and leave it to their namesakes
    # here to convert.

    def _get(self, key: Any = ..., out: Any = None) -> NDArray[Any]:
        room = self._room_for(key, out)
        if _native.transfer(self._target, key, None, room, None, None, True) is None:
            self._transfer(key, None, room)
        return room

    def get_async(self, key: Any = ..., out: Any = None) -> Request:
        """Starts a `get`. The request's `wait` returns the result."""
        out = self._room_for(key, out)
        return self._transfer(key, None, out, blocks=False)

    def _put(self, key: Any, values: ArrayLike) -> None:
        self._transfer(key, self._values_for(key, values), None)

    def put_async(self, key: Any, values: ArrayLike) -> Request:
        """Starts a `put`. Once the request has completed, all ranks can see the values."""
        return self._transfer(key, self._values_for(key, values), None, blocks=False)

    def _accumulate(self, key: Any, values: ArrayLike, combine: Combine = "sum",
                    scale: ArrayLike | None = None) -> None:
        self._transfer(key, self._values_for(key, values), None, chosen(combine, _COMBINES), scale)

    def accumulate_async(self, key: Any, values: ArrayLike, combine: Combine = "sum",
                         scale: ArrayLike | None = None) -> Request:
        """Starts an `accumulate`."""
        return self._transfer(key, self._values_for(key, values), None, chosen(combine, _COMBINES),
                              scale, blocks=False)

    def get_accumulate(self, key: Any, values: ArrayLike, combine: Combine = "sum",
                       scale: ArrayLike | None = None) -> Any:
        """As `accumulate`, and returns the earlier values."""
        source = np.array(self._values_for(key, values), order="C")
        earlier = np.empty_like(source)
        self._transfer(key, source, earlier, chosen(combine, _COMBINES), scale)
        return earlier[()]

    def _shape_of(self, key: Any) -> tuple[int, ...]:
        shape = _native.shape_of(self._target, key)
        return resolve(key, self.shape)[1] if shape is None else shape

    def _values_for(self, key: Any, values: ArrayLike) -> NDArray[Any]:
        shape = self._shape_of(key)
        if type(values) is np.ndarray and values.dtype == self.dtype and values.shape == shape:
            return values
        return converted(values, self.dtype, shape)

    def _room_for(self, key: Any, out: Any) -> NDArray[Any]:
        shape = self._shape_of(key)
        if out is None:
            return np.empty(shape, self.dtype)
        return room_in(out, self.dtype, shape)

    def _transfer(self, key: Any, source: Buffer, result: Buffer, combine: int | None = None,
                  scale: ArrayLike | None = None, blocks: bool = True) -> Request:
        """For any key, and buffers of its shape with any strides."""
        factor = None if scale is None else converted(scale, self.dtype, ()).tobytes()
        started = _native.transfer(self._target, key, source, result, combine, factor, blocks)
        if started is not None:
            return Request(started, result, source)
        # The library takes only ascending slices, so a descending one turns the buffers around.
        ranges, _ = resolve(key, self.shape)
        key = tuple(slice(min(each[0], each[-1]), max(each[0], each[-1]) + 1, abs(each.step))
                    if each else slice(0) for each in ranges)
        turned = tuple(slice(None, None, 1 if each.step > 0 else -1) for each in ranges)
        shape = tuple(map(len, ranges))
        if source is not None:
            source = np.ascontiguousarray(source.reshape(shape)[turned])
        staged = None if result is None else np.empty(shape, self.dtype)
        started = _native.transfer(self._target, key, source, staged, combine, factor,
                                   blocks or staged is not None)
        if result is not None and staged is not None:
            result[...] = staged[turned].reshape(result.shape)
        return Request(started or (), result, source)

    def _read(self, key: Any, writable: bool) -> NDArray[Any]:
        values = self._get(key)
        values.setflags(write=writable)
        return values

    def _get_item(self, key: Any) -> Any:
        # Only `a[key] += x` stores what it changes. Any other change to the copy would be lost.
        return self._read(key, writable=is_augmented_assignment(sys._getframe(1)))[()]

    # Scattered elements.

    def gather(self, indexes: Any) -> NDArray[Any]:
        """What NumPy gives for `a[indexes]`: an array of integers, or one for each dimension."""
        rows, shape = self._rows_of(indexes)
        result = np.empty(shape, self.dtype)
        _native.transfer_scattered(self._target, rows, None, result, None, None)
        return result

    def scatter(self, indexes: Any, values: ArrayLike) -> None:
        """NumPy's `a[indexes] = values`. Where an index repeats, the last value wins."""
        self._scatter(indexes, values, None, None)

    def scatter_accumulate(self, indexes: Any, values: ArrayLike, combine: Combine = "sum",
                           scale: ArrayLike | None = None) -> None:
        """`accumulate` at `indexes`. As in `numpy.add.at`, one that repeats counts each time."""
        factor = None if scale is None else converted(scale, self.dtype, ()).tobytes()
        self._scatter(indexes, values, chosen(combine, _COMBINES), factor)

    def _scatter(self, indexes: Any, values: ArrayLike, combine: int | None,
                 scale: bytes | None) -> None:
        rows, shape = self._rows_of(indexes)
        source = np.ascontiguousarray(converted(values, self.dtype, shape))
        _native.transfer_scattered(self._target, rows, source, None, combine, scale)

    def _rows_of(self, indexes: Any) -> tuple[NDArray[np.int64], tuple[int, ...]]:
        """An index for each element, and the shape that those elements have."""
        axes = [as_array(each) for each in (indexes if isinstance(indexes, tuple) else [indexes])]
        if len(axes) != self.ndim or any(axis.dtype.kind not in "iu" for axis in axes if axis.size):
            raise OutOfRange(f"it takes an array of integers for each of {self.ndim} dimensions")
        shape = np.broadcast_shapes(*(axis.shape for axis in axes))
        rows = np.empty((*shape, self.ndim), np.int64)
        for at, (axis, extent) in enumerate(zip(axes, self.shape)):
            for index in (int(axis.min()), int(axis.max())) if axis.size else ():
                if not -extent <= index < extent:
                    raise OutOfRange(
                        f"index {index} is out of bounds for axis {at} with size {extent}")
            rows[..., at] = axis
        return np.where(rows < 0, rows + self.shape, rows), shape

    # Single numbers. `fetch_add` and `atomic_add` are the base class's.

    def atomic(self, key: Any, operation: AtomicOperation, operand: float = 0,
               expected: float = 0) -> Any:
        """Changes one number of 32 or 64 bits in one step, and returns its earlier value."""
        return _native.atomic(self, key, chosen(operation, _ATOMICS), operand, expected, True)

    def compare_swap(self, key: Any, expected: float, desired: float) -> Any:
        """Stores `desired` if the number is `expected`, and returns its earlier value."""
        return self.atomic(key, "compare_swap", desired, expected)

    def put_signal(self, key: Any, values: ArrayLike, signals: "Array", index: int, value: int = 1,
                   add: bool = False) -> None:
        """Puts, and then sets or adds to `signals[index]`. Whoever sees that sees the values.

        Both arrays are one rank's parts of segments.
        """
        if self.owner is None or self.owner != signals.owner or self._allocation is None:
            raise InvalidArgument("put_signal takes two parts of segments on one rank")
        word, operand = signals._one_index(index), signals._one_value(value)[()]
        if signals.dtype.kind not in "iu" or signals.dtype.itemsize < 4:
            raise InvalidArgument(
                f"a signal has 32 or 64 bits and is an integer, not {signals.dtype}")
        self.put(key, values)
        _native.atomic(signals, tuple(word), _ATOMICS["add" if add else "swap"], operand, 0, False)

    def wait_until(self, key: Any, comparison: Comparison, value: int) -> int:
        """Runs handlers until one of this rank's own integers compares so, and returns it."""
        return _native.wait_for_word(self, key, chosen(comparison, _COMPARISONS), value)

    def _one_index(self, key: Any) -> list[int]:
        ranges, shape = resolve(key, self.shape)
        if shape:
            raise InvalidArgument("it takes one element: an integer for each dimension")
        return [each.start for each in ranges]

    def _one_value(self, value: ArrayLike) -> NDArray[Any]:
        return np.array(converted(value, self.dtype, ()))


def room_in(out: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`out` as an array of that type and shape. A flat buffer of the right size takes the shape,
    and one of bytes the type too."""
    room = as_target(out)
    if room.ndim == 1 and room.flags.c_contiguous:
        if room.dtype == np.uint8 and not isinstance(out, np.ndarray) and (
                room.size % dtype.itemsize == 0):
            room = room.view(dtype)
        if room.size == math.prod(shape):
            room = room.reshape(shape) if room.shape != shape else room
    if (room.dtype, room.shape) != (dtype, shape):
        raise InvalidArgument(f"`out` is {room.shape} {room.dtype}, and the result {shape} {dtype}")
    return room


def part_at(key: int, owner: int, count: int, dtype: np.dtype[Any]) -> Array:
    """`count` elements of a segment or of registered memory, on one of the job's ranks."""
    return Array(_native.Target(key, owner, count, code_of(dtype)), dtype,
                 find_allocation(key), owner)


def _find_array(key: int) -> Array:
    allocation = find_allocation(key)
    if allocation is None:
        raise Stale("the array has been freed, or belongs to a team that this process is not in")
    assert isinstance(allocation.handle, Array)
    return allocation.handle
