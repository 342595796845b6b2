"""Small operations in one call."""

from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike

from farside._gateways import Gateways
from farside._indexing import converted
from farside._memory import Array, AtomicOperation, Combine, Region
from farside._wire import gateway


def _write(region: Region, update: Any, values: ArrayLike) -> Any:
    return gateway.Write(update=update,
                         data=converted(values, region.dtype, region.shape).tobytes())


class Batch:
    """Collects up to 1,024 operations on up to 256 KiB. Each method returns the batch."""

    def __init__(self, line: Gateways) -> None:
        self._line = line
        self._operations: list[Any] = []
        self._decoders: list[Callable[[Any], Any]] = []

    def _add(self, decode: Callable[[Any], Any], **body: Any) -> "Batch":
        self._operations.append(gateway.Operation(**body))
        self._decoders.append(decode)
        return self

    def get(self, array: Array, key: Any) -> "Batch":
        region = array.region(key)
        return self._add(lambda result: region.assemble([result.data]), get=region.message)

    def put(self, array: Array, key: Any, values: ArrayLike) -> "Batch":
        region = array.region(key)
        return self._add(lambda _: None, put=_write(region, region.update(), values))

    def accumulate(self, array: Array, key: Any, values: ArrayLike, combine: Combine = "sum",
                   scale: ArrayLike | None = None) -> "Batch":
        region = array.region(key)
        return self._add(lambda _: None,
                         accumulate=_write(region, region.update(combine, scale), values))

    def get_accumulate(self, array: Array, key: Any, values: ArrayLike, combine: Combine = "sum",
                       scale: ArrayLike | None = None) -> "Batch":
        region = array.region(key)
        return self._add(lambda result: region.assemble([result.data]),
                         get_accumulate=_write(region, region.update(combine, scale), values))

    def atomic(self, array: Array, key: Any, operation: AtomicOperation, operand: int = 0,
               expected: int = 0) -> "Batch":
        region = array.region(key)
        return self._add(lambda result: region.integer(result.earlier),
                         atomic=region.atomic(operation, operand, expected))

    def run(self) -> list[Any]:
        """Checks all, does them in order, and returns what each has read, or None."""
        writes = not all(operation.HasField("get") for operation in self._operations)
        request = gateway.BatchRequest(operations=self._operations)
        results = self._line.call("Batch", request, writes).results
        return [decode(result) for decode, result in zip(self._decoders, results)]
