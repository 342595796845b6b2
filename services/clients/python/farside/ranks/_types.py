"""Element types and whole numbers, as farside._native takes them."""

import functools
import operator
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from farside._errors import InvalidArgument, OutOfRange

T = TypeVar("T")

_OPAQUE = 1
# In the order of the library's ElementType, from the one after that.
_NUMBERS = [np.dtype(name) for name in (
    "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64",
    "complex64", "complex128", "bool")]


@functools.cache
def code_of(dtype: np.dtype[Any]) -> int:
    """The element's type, and its size above that. Raises for one that is no plain data."""
    if dtype.hasobject or dtype.kind == "T":
        raise InvalidArgument(f"{dtype} holds pointers, which mean nothing on another rank; "
                              "use a handler or one of the calls that end in _object")
    if not dtype.isnative or dtype.shape or not 0 < dtype.itemsize < 1 << 31:
        raise InvalidArgument(f"a job's elements are little-endian, have a fixed size and no shape "
                              f"of their own, unlike {dtype}")
    kind = _OPAQUE + 1 + _NUMBERS.index(dtype) if dtype in _NUMBERS else _OPAQUE
    return dtype.itemsize << 8 | kind


def element_type(dtype: DTypeLike) -> np.dtype[Any]:
    checked: np.dtype[Any] = np.dtype(dtype)
    code_of(checked)
    return checked


def is_number(dtype: np.dtype[Any]) -> bool:
    """Whether the library knows the type, and not only its size."""
    return code_of(dtype) & 255 != _OPAQUE


def dtype_of(code: int) -> np.dtype[Any]:
    kind = code & 255
    return np.dtype(f"V{code >> 8}") if kind == _OPAQUE else _NUMBERS[kind - _OPAQUE - 1]


def bounded(number: int, end: int, name: str) -> int:
    """`number`, if it is from 0 up to, but without, `end`."""
    number = operator.index(number)
    if not 0 <= number < end:
        raise OutOfRange(f"the {name} is {number}, which is outside 0 to {end - 1}")
    return number


def chosen(word: Any, choices: Mapping[str, T]) -> T:
    try:
        return choices[word]
    except (KeyError, TypeError):
        raise InvalidArgument(f"{word!r} is none of {', '.join(choices)}") from None
