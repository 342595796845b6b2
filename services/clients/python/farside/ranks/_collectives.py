"""A team's collective calls on arrays."""

import functools
import itertools
import math
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farside import _native
from farside._buffers import as_array, as_target
from farside._errors import InvalidArgument, OutOfRange
from farside.ranks._array import room_in
from farside.ranks._requests import Request
from farside.ranks._types import bounded, chosen, code_of, is_number

BuiltIn = Literal["sum", "product", "min", "max", "and", "or", "xor"]
Operation = BuiltIn | Callable[[Any, Any], Any]

# By the library's numbers for them, from 1.
_UFUNCS: dict[str, np.ufunc] = {
    "sum": np.add, "product": np.multiply, "min": np.minimum, "max": np.maximum,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_OPERATORS: dict[Any, int] = {word: number for number, word in enumerate(_UFUNCS, 1)}


def _dense(values: Any) -> NDArray[Any]:
    """In row-major order and little-endian, with no copy if it is so already."""
    array = as_array(values)
    if isinstance(values, int) and array.dtype.kind not in "ib":
        raise OutOfRange(f"{values} does not fit int64; use the call that ends in _object")
    code_of(dtype := array.dtype.newbyteorder("="))
    return array.astype(dtype, order="C", copy=False)


def _reducible(values: Any, operation: Operation) -> NDArray[Any]:
    array = _dense(values)
    # As in `numpy.sum`, truth values are counted.
    return array.astype(np.int64) if array.dtype == bool and operation in ("sum",
                                                                           "product") else array


class _Result:
    """Dense room for a result, which is `out` itself where that can be."""

    def __init__(self, out: Any, dtype: np.dtype[Any], shape: tuple[int, ...]) -> None:
        self._out = None if out is None else room_in(out, dtype, shape)
        in_place = self._out is not None and self._out.flags.c_contiguous
        self.room: NDArray[Any] = self._out if in_place else np.empty(shape, dtype)  # type: ignore

    def deliver(self) -> Any:
        if self._out is None:
            return self.room[()] if self.room.ndim == 0 else self.room
        if self._out is not self.room:
            self._out[...] = self.room
        return self._out


def make_room(count: int) -> NDArray[np.uint8]:
    return np.empty(count, np.uint8)


def split_room(room: NDArray[np.uint8], sizes: list[int]) -> list[NDArray[np.uint8]]:
    return [room[end - size:end] for size, end in zip(sizes, itertools.accumulate(sizes))]


class ArrayCollectives:
    """Every member makes the same call, with the same type, operation and root, and but for the
    calls that end in `v` the same size. Otherwise each raises `Mismatch`. They flush nothing.

    Values are numbers, or anything with the buffer protocol or DLPack. A result is a new array, or
    goes into `out`. Python's integers count as int64, and wrap around as those do.
    """

    rank: int
    size: int
    _key: int

    def broadcast(self, values: Any, root: int = 0) -> NDArray[Any]:
        """Overwrites each member's `values` with `root`'s, and returns them as an array."""
        is_root = self._root(root) == self.rank
        if isinstance(values,
                      (int, float, complex, str, list, tuple, dict, np.generic, type(None))):
            raise InvalidArgument("broadcast overwrites an array or a buffer; for a value, use "
                                  "broadcast_object, which returns it")
        if is_root:
            data = _dense(values)
            _native.broadcast(self._key, data, code_of(data.dtype), root, True)
            return data
        target = as_target(values)
        result = _Result(target, target.dtype, target.shape)
        _native.broadcast(self._key, result.room, code_of(target.dtype), root, False)
        result.deliver()
        return target

    def all_reduce(self, values: ArrayLike, operation: Operation = "sum", out: Any = None) -> Any:
        """Combines the members' values, position by position. `out` may be `values`.

        An operation is a name, or any associative function of two arrays. Each member applies a
        function itself, to all members' values in the order of the ranks.
        """
        if type(out) is np.ndarray and (code := _PLAIN.get(out.dtype)) and (
                operation in _OPERATORS) and _native.all_reduce(
                    self._key, values, out, code, _OPERATORS[operation]):
            return out
        return self._reduce(values, operation, out, self._all_reduce_dense)

    def _all_reduce_dense(self, source: NDArray[Any], room: NDArray[Any], code: int,
                          operation: int) -> None:
        # Equal types need not be one object, which is how the native call compares them.
        done = _native.all_reduce(self._key, source.view(room.dtype), room, code, operation)
        assert done

    def reduce(self, values: ArrayLike, operation: Operation = "sum", root: int = 0,
               out: Any = None) -> Any:
        """As `all_reduce`, but only `root` gets the result. The others get None."""
        root = self._root(root)
        result = self._reduce(values, operation, out if root == self.rank else None,
                              lambda *rest: _native.reduce(self._key, *rest, root))  # type: ignore
        return result if root == self.rank else None

    def scan(self, values: ArrayLike, operation: Operation = "sum", out: Any = None) -> Any:
        """Gives rank r the reduction over ranks 0 to r, itself included."""
        return self._reduce(values, operation, out, lambda *rest: _native.scan(self._key, *rest),
                            self.rank + 1)

    def _reduce(self, values: ArrayLike, operation: Operation, out: Any,
                built_in: Callable[..., None], ranks: int | None = None) -> Any:
        source = _reducible(values, operation)
        function: Any = operation if callable(operation) else chosen(operation, _UFUNCS)
        if callable(operation) or not is_number(source.dtype):
            total = np.asarray(functools.reduce(function, self.all_gather(source)[:ranks]))
            result = _Result(out, total.dtype, total.shape)
            result.room[...] = total
        else:
            result = _Result(out, source.dtype, source.shape)
            built_in(source if source is result.room else _apart(source, result.room), result.room,
                     code_of(source.dtype), _OPERATORS[operation])
        return result.deliver()

    def broadcast_async(self, values: Any, root: int = 0) -> Request:
        """Starts a `broadcast` on dense memory. All members start such calls in the same order."""
        data = self._dense_target(values)
        started = _native.start_broadcast(self._key, data, code_of(data.dtype), self._root(root))
        return Request([started], data)

    def all_reduce_async(self, values: ArrayLike, operation: BuiltIn = "sum",
                         out: Any = None) -> Request:
        """Starts an `all_reduce`. The request's `wait` returns the result, as an array."""
        return self._start_reduce(values, operation, out, None)

    def reduce_async(self, values: ArrayLike, operation: BuiltIn = "sum", root: int = 0,
                     out: Any = None) -> Request:
        """Starts a `reduce`."""
        return self._start_reduce(values, operation, out, self._root(root))

    def _start_reduce(self, values: ArrayLike, operation: BuiltIn, out: Any,
                      root: int | None) -> Request:
        source, room = _reducible(values, operation), None
        if root in (None, self.rank):
            room = np.empty_like(source) if out is None else self._dense_target(
                room_in(out, source.dtype, source.shape))
        started = _native.start_reduce(self._key, source, room, code_of(source.dtype),
                                       chosen(operation, _OPERATORS), root)
        return Request([started], room, source)

    def gather(self, values: ArrayLike, root: int = 0, out: Any = None) -> NDArray[Any] | None:
        """Gives `root` the members' values, stacked in the order of the ranks. Others get None."""
        source = _dense(values)
        if self._root(root) == self.rank:
            return self._gather(source, out, root)
        _native.gather(self._key, source, None, code_of(source.dtype), root)
        return None

    def all_gather(self, values: ArrayLike, out: Any = None) -> NDArray[Any]:
        """As `gather`, with the result on every member."""
        return self._gather(_dense(values), out, None)

    def _gather(self, source: NDArray[Any], out: Any, root: int | None) -> NDArray[Any]:
        result = _Result(out, source.dtype, (self.size, *source.shape))
        _native.gather(self._key, _apart(source, result.room), result.room, code_of(source.dtype),
                       root)
        stacked: NDArray[Any] = result.deliver()
        return stacked

    def scatter(self, values: ArrayLike | None, out: Any, root: int = 0) -> NDArray[Any]:
        """Fills each member's `out` with `root`'s `values[rank]`. The others' are not read."""
        target, source = as_target(out), None
        result = _Result(target, target.dtype, target.shape)
        if self._root(root) == self.rank:
            source = _apart(_dense(values), result.room)
            if source.dtype != target.dtype or source.size != self.size * target.size:
                raise InvalidArgument(f"scatter cannot cut {source.shape} {source.dtype} into "
                                      f"{self.size} of {target.shape} {target.dtype}")
        _native.scatter(self._key, source, result.room, code_of(target.dtype), root)
        result.deliver()
        return target

    def all_to_all(self, values: ArrayLike, out: Any = None) -> NDArray[Any]:
        """The first dimension is cut into one equal block for each member. Block j of rank i
        becomes block i of rank j's result."""
        source = _dense(values)
        if source.ndim == 0 or len(source) % self.size:
            raise InvalidArgument(
                f"all_to_all cannot cut the shape {source.shape} into {self.size} equal blocks")
        result = _Result(out, source.dtype, source.shape)
        _native.scatter(self._key, _apart(source, result.room), result.room, code_of(source.dtype),
                        None)
        exchanged: NDArray[Any] = result.deliver()
        return exchanged

    def gatherv(self, values: ArrayLike, root: int = 0) -> list[NDArray[Any]] | None:
        """Gives `root` a list of the members' arrays, whose first dimensions may differ."""
        blocks = self._exchange(_native.gatherv, [values], self._root(root))
        return blocks if root == self.rank else None

    def all_gatherv(self, values: ArrayLike) -> list[NDArray[Any]]:
        """As `gatherv`, with the result on every member."""
        return self._exchange(_native.gatherv, [values], None)

    def scatterv(self, blocks: Iterable[ArrayLike] | None, like: ArrayLike,
                 root: int = 0) -> NDArray[Any]:
        """Gives each member its one of `root`'s arrays, whose first dimensions may differ. They
        have the type and the other dimensions of `like`."""
        own = [] if blocks is None or self._root(root) != self.rank else blocks
        return self._exchange(_native.scatterv, own, self._root(root), _dense(like))[root]

    def all_to_allv(self, blocks: Iterable[ArrayLike]) -> list[NDArray[Any]]:
        """Takes an array for each member, and returns one from each. Their first dimensions may
        differ."""
        return self._exchange(_native.scatterv, blocks, None)

    def _exchange(self, collective: Callable[..., tuple[Any, list[int]]],
                  blocks: Iterable[ArrayLike], root: int | None,
                  like: NDArray[Any] | None = None) -> list[NDArray[Any]]:
        arrays = [np.atleast_1d(_dense(block)) for block in blocks]
        # Beside one that is not, an empty block may have any type, as `[]` has.
        like = like if like is not None else max(arrays or [_BYTES], key=np.size)
        row = like.shape[1:]
        if any(array.size and (array.dtype, array.shape[1:]) != (like.dtype, row)
               for array in arrays) or 0 in row:
            raise InvalidArgument("the blocks differ in type or in a dimension but the first, "
                                  "or such a dimension is 0")
        # The ranks agree on a row's size as on an element's.
        code = code_of(like.dtype) & 255 | like.itemsize * math.prod(row) << 8
        room, sizes = collective(self._key, arrays, make_room, code, root)
        return [part.view(like.dtype).reshape(-1, *row) for part in split_room(room, sizes)]

    def _root(self, root: int) -> int:
        return bounded(root, self.size, "root")

    @staticmethod
    def _dense_target(memory: Any) -> NDArray[Any]:
        array = as_target(memory)
        code_of(array.dtype)
        if not array.flags.c_contiguous:
            raise InvalidArgument("a collective that does not block needs memory with no gaps")
        return array


def _apart(source: NDArray[Any], room: NDArray[Any]) -> NDArray[Any]:
    return source.copy() if np.may_share_memory(source, room) else source


_BYTES = make_room(0)
_PLAIN = {dtype: code_of(dtype) for dtype in map(np.dtype, "bhilBHILfdFD")}
