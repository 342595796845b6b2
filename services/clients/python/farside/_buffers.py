"""Other libraries' memory as NumPy arrays, with no copy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from farside._errors import InvalidArgument


class _WritableExport:
    """Asks for DLPack as it was before version 1, in which read-only memory is not exported."""

    def __init__(self, producer: Any) -> None:
        self._producer = producer

    def __dlpack__(self, **_: object) -> Any:
        return self._producer.__dlpack__()

    def __dlpack_device__(self) -> Any:
        return self._producer.__dlpack_device__()


class _Writable:
    """NumPy makes what it gets through DLPack read-only."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        interface = array.__array_interface__
        self.__array_interface__ = interface | {"data": (interface["data"][0], False)}


def as_array(values: Any) -> NDArray[Any]:
    """For reading: anything with the buffer protocol or DLPack, or that `numpy.asarray` takes."""
    if isinstance(values, bytes):
        return np.frombuffer(values, np.uint8)
    if hasattr(values, "__dlpack__") and not hasattr(values, "__array__"):
        return np.from_dlpack(values)
    return np.asarray(values)


def as_target(memory: Any) -> NDArray[Any]:
    """For writing. It never is a copy, whose changes would be lost."""
    try:
        if isinstance(memory, np.ndarray):
            array = np.asarray(memory)
        elif hasattr(memory, "__dlpack__"):
            array = np.asarray(_Writable(np.from_dlpack(_WritableExport(memory))))
        else:
            array = np.asarray(memoryview(memory))
    except (TypeError, BufferError) as error:
        raise InvalidArgument(f"a result needs writable memory with the buffer protocol or DLPack, "
                              f"and not this {type(memory).__name__}: {error}") from None
    if not array.flags.writeable:
        raise InvalidArgument(f"a result cannot go into a read-only {type(memory).__name__}")
    return array
