"""Small operations in one call."""

import math
import sys
import weakref
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from farside._array_base import Combine
from farside._errors import InvalidArgument
from farside._gateways import Gateways
from farside._indexing import converted
from farside._memory import Array, AtomicOperation, Region
from farside._wire import MAX_BATCH_OPERATIONS, PIECE_BYTES, gateway


def _write(region: Region, update: Any, values: ArrayLike) -> Any:
    return gateway.Write(update=update,
                         data=converted(values, region.dtype, region.shape).tobytes())


class Batch:
    """Collects up to 1,024 operations on up to 256 KiB. Each method returns the batch.

    If it has writes and gets neither `run` nor `discard`, the client's next call raises once the
    batch has been dropped, and so does the client's `close`.
    """

    def __init__(self, line: Gateways) -> None:
        self._line = line
        self._key = object()
        caller = sys._getframe(2)  # of Job.batch
        self._place = f"{caller.f_code.co_filename}:{caller.f_lineno}"
        weakref.finalize(self, line.unrun.note_dropped, self._key)
        self.discard()

    def discard(self) -> None:
        """Empties it, and does none of its operations."""
        self._operations: list[Any] = []
        self._decoders: list[Callable[[Any], Any]] = []
        self._bytes = 0
        self._writes = False
        self._line.unrun.remove(self._key)

    def _region(self, array: Array, key: Any) -> Region:
        # If this operation raises before `_add`, the caller knows that the batch has not run.
        self._line.unrun.remove(self._key)
        return array.region(key)

    def _add(self, region: Region, decode: Callable[[Any], Any], **body: Any) -> "Batch":
        self._operations.append(gateway.Operation(**body))
        self._decoders.append(decode)
        if "atomic" not in body:
            self._bytes += math.prod(region.shape) * region.dtype.itemsize
        self._writes |= "get" not in body
        if self._writes:
            self._line.unrun.add(self._key, self._place)
        return self

    def get(self, array: Array, key: Any) -> "Batch":
        region = self._region(array, key)
        return self._add(region, lambda result: region.assemble([result.data]), get=region.message)

    def put(self, array: Array, key: Any, values: ArrayLike) -> "Batch":
        region = self._region(array, key)
        return self._add(region, lambda _: None, put=_write(region, region.update(), values))

    def accumulate(self, array: Array, key: Any, values: ArrayLike, combine: Combine = "sum",
                   scale: ArrayLike | None = None) -> "Batch":
        region = self._region(array, key)
        return self._add(region, lambda _: None,
                         accumulate=_write(region, region.update(combine, scale), values))

    def get_accumulate(self, array: Array, key: Any, values: ArrayLike, combine: Combine = "sum",
                       scale: ArrayLike | None = None) -> "Batch":
        region = self._region(array, key)
        return self._add(region, lambda result: region.assemble([result.data]),
                         get_accumulate=_write(region, region.update(combine, scale), values))

    def atomic(self, array: Array, key: Any, operation: AtomicOperation, operand: int = 0,
               expected: int = 0) -> "Batch":
        region = self._region(array, key)
        return self._add(region, lambda result: region.integer(result.earlier),
                         atomic=region.atomic(operation, operand, expected))

    def run(self) -> list[Any]:
        """Checks all, does them in order, and returns what each has read, or None."""
        self._line.unrun.remove(self._key)
        if len(self._operations) > MAX_BATCH_OPERATIONS:
            raise InvalidArgument(f"the batch has {len(self._operations)} operations; "
                                  f"the limit is {MAX_BATCH_OPERATIONS}")
        if self._bytes > PIECE_BYTES:
            raise InvalidArgument(
                f"the batch's regions have {self._bytes} bytes; the limit is {PIECE_BYTES} "
                "(256 KiB), so use the array's own methods, which have none")
        request = gateway.BatchRequest(operations=self._operations)
        results = self._line.call("Batch", request, self._writes).results
        return [decode(result) for decode, result in zip(self._decoders, results)]
