"""The arguments and results of handlers that C++ or C ranks have given types.

It lays them out as farside/detail/packing.hpp does.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from farside._buffers import as_array
from farside._indexing import converted
from farside.ranks._types import dtype_of

_COUNT = np.dtype(np.uint64)


@dataclass(frozen=True)
class ValueType:
    code: int
    alignment: int
    is_sequence: bool
    is_text: bool

    def __str__(self) -> str:
        dtype = dtype_of(self.code)
        if self.is_text or dtype.kind == "V":
            return "str" if self.is_text else "bytes"
        return f"array of {dtype}" if self.is_sequence else str(dtype)

    def write(self, value: Any, payload: bytearray) -> None:
        if self.code == 0:
            return
        dtype = dtype_of(self.code)
        if self.is_text and isinstance(value, str):
            value = value.encode(errors="surrogateescape")
        if isinstance(value, (bytes, bytearray, memoryview)) and (self.is_text
                                                                  or dtype.kind == "V"):
            value = np.frombuffer(value, dtype)
        elif dtype == "V1" and as_array(value).dtype == np.uint8:
            value = as_array(value).view(dtype)
        shape = (len(as_array(value)),) if self.is_sequence else ()
        if self.is_sequence:
            payload += bytes(-len(payload) % _COUNT.alignment) + _COUNT.type(shape[0]).tobytes()
        payload += bytes(-len(payload) % self.alignment)
        payload += converted(value, dtype, shape).tobytes()

    def read(self, payload: bytes, offset: int) -> tuple[Any, int]:
        """The value, and the offset after it."""
        if self.code == 0:
            return None, offset
        dtype, count = dtype_of(self.code), 1
        if self.is_sequence:
            offset += -offset % _COUNT.alignment
            count = int(np.frombuffer(payload, _COUNT, 1, offset)[0])
            offset += _COUNT.itemsize
        offset += -offset % self.alignment
        values = np.frombuffer(payload, dtype, count, offset)
        end = offset + values.nbytes
        if self.is_text:
            return values.tobytes().decode(errors="surrogateescape"), end
        if not self.is_sequence:
            return values.item(), end
        return values.tobytes() if dtype == "V1" else values, end


def pack(types: Sequence[ValueType], values: Sequence[Any]) -> bytearray:
    if len(values) != len(types):
        raise TypeError(f"it is given {len(values)} arguments")
    payload = bytearray()
    for kind, value in zip(types, values):
        kind.write(value, payload)
    return payload


def unpack(types: Sequence[ValueType], payload: bytes) -> list[Any]:
    values, offset = [], 0
    for kind in types:
        value, offset = kind.read(payload, offset)
        values.append(value)
    return values
