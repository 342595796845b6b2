"""A job's exposed arrays and segments."""

import ast
import math
import operator
import queue
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Literal

import numpy as np
from numpy.lib.format import descr_to_dtype
from numpy.typing import ArrayLike, DTypeLike, NDArray

from farside._array_base import ArrayBase, Combine, SegmentBase
from farside._assembly import assemble
from farside._augmented import is_augmented_assignment
from farside._errors import InvalidArgument, OutOfRange
from farside._gateways import Gateways
from farside._indexing import converted, in_pieces, resolve
from farside._wire import PIECE_BYTES, exposure, gateway

AtomicOperation = Literal["load", "swap", "add", "and", "or", "xor", "compare_swap"]


def _enum(kind: Any, prefix: str, word: str) -> Any:
    try:
        return kind.Value(prefix + word.upper())
    except ValueError:
        known = ", ".join(name.removeprefix(prefix).lower() for name in kind.keys()[1:])
        raise InvalidArgument(f"'{word}' is none of {known}") from None


def _opaque_type(message: Any) -> np.dtype[Any]:
    """What the job says it is, or bytes if NumPy makes no plain data of the right size of that."""
    with suppress(ValueError, TypeError, SyntaxError, RecursionError):
        dtype: np.dtype[Any] = descr_to_dtype(ast.literal_eval(message.npy_descr))  # type: ignore
        if dtype.itemsize == message.element_bytes and not dtype.hasobject:
            return dtype
    return np.dtype(f"V{message.element_bytes}")


@dataclass(frozen=True)
class Owner:
    """One rank's part. `block` indexes its share of an array."""

    rank: int
    nbytes: int
    block: tuple[slice, ...]


@dataclass(frozen=True)
class Exposure:
    """What a job says of an array or a segment. A segment has no `shape`."""

    name: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...] | None
    writable: bool
    owners: tuple[Owner, ...]
    handle: int

    @staticmethod
    def from_message(message: Any) -> "Exposure":
        name = exposure.ElementType.Name(message.type).removeprefix("ELEMENT_TYPE_").lower()
        owners = tuple(Owner(owner.rank, owner.bytes, tuple(map(slice, owner.lower, owner.upper)))
                       for owner in message.owners)
        dtype = np.dtype(name) if name != "opaque" else _opaque_type(message)
        return Exposure(message.name, dtype, tuple(message.shape) or None, message.writable, owners,
                        message.handle)


@dataclass(frozen=True)
class Frame:
    """One reading of a subscription. A gap in `number` stands for dropped frames."""

    number: int
    time: datetime
    data: NDArray[Any]


@dataclass(frozen=True)
class Region:
    """Chosen elements, as the gateway and as NumPy see them."""

    message: Any
    dtype: np.dtype[Any]
    shape: tuple[int, ...]

    def assemble(self, pieces: Iterable[bytes | memoryview]) -> Any:
        return assemble(pieces, self.dtype, self.shape)[()]

    def update(self, combine: Combine = "sum", scale: ArrayLike | None = None) -> Any:
        typed = f"ELEMENT_TYPE_{self.dtype.name.upper()}" in exposure.ElementType.keys()
        name = self.dtype.name if typed else "opaque"
        return gateway.Update(
            region=self.message, type=_enum(exposure.ElementType, "ELEMENT_TYPE_", name),
            combine=_enum(gateway.Combine, "COMBINE_", combine),
            scale=None if scale is None else converted(scale, self.dtype, ()).tobytes())

    def requests(self, kind: Any, update: Any, values: ArrayLike) -> Iterator[Any]:
        """Bad values raise here, before the call begins."""
        pieces = in_pieces(converted(values, self.dtype, self.shape), PIECE_BYTES)
        return (kind(update=None if at else update, data=piece) for at, piece in enumerate(pieces))

    def atomic(self, operation: AtomicOperation, operand: int, expected: int) -> Any:
        if self.dtype.kind not in "iu":
            raise InvalidArgument(f"atomics take integers, and not {self.dtype}")
        operand, expected = (int(converted(number, self.dtype, ()).astype(np.int64))
                             for number in (operand, expected))
        return gateway.AtomicRequest(
            region=self.message, operand=operand, expected=expected,
            operation=_enum(gateway.AtomicOperation, "ATOMIC_OPERATION_", operation))

    def integer(self, earlier: int) -> int:
        return int(np.int64(earlier).astype(self.dtype))


class Array(ArrayBase):
    """A job's array, or one rank's part of a segment. Each use is a call; nothing is cached.

    Indexing follows NumPy for integers, slices, `...` and `None`. Where NumPy gives a view this
    gives a read-only copy, so that `a[i][j] = x` raises. `a += x` and `a[i] += x` are a read and
    then a write; `accumulate` does it in one step.
    """

    exposure: Exposure
    _line: Gateways
    _job: str
    _rank: int | None
    _whole: Any

    def __init__(self, line: Gateways, job: str, described: Exposure, rank: int | None = None,
                 dtype: np.dtype[Any] | None = None) -> None:
        dtype = described.dtype if dtype is None else dtype
        shape = described.shape or tuple(
            owner.nbytes // dtype.itemsize for owner in described.owners if owner.rank == rank)
        vars(self).update(
            exposure=described, dtype=dtype, shape=shape, _line=line, _job=job, _rank=rank,
            _whole=gateway.Region(job=job, name=described.name, handle=described.handle))

    def __repr__(self) -> str:
        return (f"<farside.Array {self.exposure.name!r} of job {self._job!r}: "
                f"{self.shape} {self.dtype}>")

    def region(self, key: Any) -> Region:
        message = gateway.Region()
        return Region(message, self.dtype, self._choose(key, message))

    def _choose(self, key: Any, message: Any) -> tuple[int, ...]:
        """Fills in a region's message, and returns its shape."""
        ranges, shape = resolve(key, self.shape)
        message.CopyFrom(self._whole)
        for chosen in ranges:
            start, step = chosen.start if chosen else 0, chosen.step if len(chosen) > 1 else 1
            if self._rank is None:
                message.ranges.add(start=start, count=len(chosen), step=step)
            elif step == 1:
                unit = self.dtype.itemsize
                message.bytes.CopyFrom(gateway.ByteRange(rank=self._rank, offset=start * unit,
                                                         length=len(chosen) * unit))
            else:
                raise InvalidArgument("a segment's slice takes no step")
        return shape

    def _read(self, key: Any, writable: bool) -> NDArray[Any]:
        batch = gateway.BatchRequest()
        message = batch.operations.add().get
        shape = self._choose(key, message)
        values: NDArray[Any]
        if math.prod(shape) * self.dtype.itemsize <= PIECE_BYTES:  # A stream costs more.
            data = self._line.call("Batch", batch).results[0].data
            values = np.ndarray(shape, self.dtype, bytearray(data))
        else:
            responses = self._line.stream("Get", gateway.GetRequest(region=message))
            values = assemble((response.data for response in responses), self.dtype, shape)
        values.setflags(write=writable)
        return values

    def __getitem__(self, key: Any) -> Any:
        # Only `a[key] += x` stores what it changes. Any other change to the copy would be lost.
        return self._read(key, writable=is_augmented_assignment(sys._getframe(1)))[()]

    def __setitem__(self, key: Any, values: ArrayLike) -> None:
        region = self.region(key)
        self._line.call("Put", region.requests(gateway.PutRequest, region.update(), values), True)

    def accumulate(self, key: Any, values: ArrayLike, combine: Combine = "sum",
                   scale: ArrayLike | None = None) -> None:
        """Combines `values` into `self[key]`, atomically for each element."""
        region = self.region(key)
        requests = region.requests(gateway.AccumulateRequest, region.update(combine, scale), values)
        self._line.call("Accumulate", requests, True)

    def get_accumulate(self, key: Any, values: ArrayLike, combine: Combine = "sum",
                       scale: ArrayLike | None = None) -> Any:
        """As `accumulate`, and returns the earlier values."""
        region = self.region(key)
        requests = region.requests(gateway.GetAccumulateRequest, region.update(combine, scale),
                                   values)
        return region.assemble(
            response.data for response in self._line.stream("GetAccumulate", requests, True))

    def atomic(self, key: Any, operation: AtomicOperation, operand: int = 0,
               expected: int = 0) -> int:
        """Changes one integer of 32 or 64 bits in one step, and returns its earlier value."""
        region = self.region(key)
        request = region.atomic(operation, operand, expected)
        return region.integer(self._line.call("Atomic", request, operation != "load").earlier)

    def subscribe(self, key: Any = ..., interval: float = 0.1) -> Iterator[Frame]:
        """Yields `self[key]` every `interval` seconds. Frames that a slow loop misses are dropped,
        and each is read only once the loop asks for it."""
        region = self.region(key)
        first = gateway.SubscribeRequest(region=region.message, paced=True)
        first.interval.FromTimedelta(timedelta(seconds=interval))
        requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
        requests.put(first)
        pieces = []
        try:
            for response in self._line.stream("Subscribe", iter(requests.get, None)):
                pieces.append(response.data)
                if response.last:
                    time = response.read_time.ToDatetime().replace(tzinfo=timezone.utc)
                    yield Frame(response.frame, time, region.assemble(pieces))
                    pieces.clear()
                    requests.put(gateway.SubscribeRequest())
        finally:
            requests.put(None)


class Segment(SegmentBase):
    """A job's segment. `segment[rank]` is that rank's part, as an `Array` of one dimension."""

    def __init__(self, line: Gateways, job: str, described: Exposure,
                 dtype: DTypeLike = None) -> None:
        self._line, self._job = line, job
        self.exposure = described
        plain_bytes = described.dtype == np.dtype("V1")
        self.dtype: np.dtype[Any] = np.dtype(
            dtype if dtype is not None else np.uint8 if plain_bytes else described.dtype)
        if not self.dtype.isnative:
            raise InvalidArgument("a job's memory is little-endian")
        self.ranks = tuple(owner.rank for owner in described.owners)

    def __getitem__(self, rank: int) -> Array:
        if operator.index(rank) not in self.ranks:
            raise OutOfRange(f"{self.exposure.name!r} has no rank {rank}")
        return Array(self._line, self._job, self.exposure, rank, self.dtype)

    def __setitem__(self, rank: int, values: ArrayLike) -> None:
        part = self[rank]
        # `segment[rank] += x` has written the part already, and ends by assigning it to itself.
        if not (isinstance(values, Array) and (values._whole, values._rank, values.dtype)
                == (part._whole, rank, part.dtype)):
            part[...] = values

    def __iter__(self) -> Iterator[Array]:
        return (self[rank] for rank in self.ranks)
