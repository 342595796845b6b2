"""NumPy's basic indexing, and its way of taking values."""

import datetime
import operator
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from farside._buffers import as_array
from farside._errors import InvalidArgument, OutOfRange


def resolve(key: Any, shape: tuple[int, ...]) -> tuple[list[range], tuple[int, ...]]:
    """The indexes that `key` chooses in each dimension, and the result's shape."""
    parts = list(key) if isinstance(key, tuple) else [key]
    dots = [at for at, part in enumerate(parts) if part is Ellipsis]
    if len(dots) > 1:
        raise OutOfRange("an index can only have a single ellipsis ('...')")
    given = sum(part is not None and part is not Ellipsis for part in parts)
    if given > len(shape):
        raise OutOfRange(f"there are {given} indexes for {len(shape)} dimensions")
    rest = dots[0] if dots else len(parts)
    parts[rest:rest + 1] = [slice(None)] * (len(shape) - given)

    ranges: list[range] = []
    result: list[int] = []
    for part in parts:
        if part is None:
            result.append(1)
            continue
        extent = shape[len(ranges)]
        if isinstance(part, slice):
            ranges.append(range(extent)[part])
            result.append(len(ranges[-1]))
            continue
        if type(part) is not int and (isinstance(part, (bool, np.bool_)) or np.ndim(part)
                                      or not hasattr(part, "__index__")):
            raise OutOfRange("only integers, slices, ... and None index a job's memory; "
                             "for more, index the result or numpy.asarray of it")
        index = operator.index(part)
        if not -extent <= index < extent:
            raise OutOfRange(
                f"index {index} is out of bounds for axis {len(ranges)} with size {extent}")
        ranges.append(range(index % extent, index % extent + 1))
    return ranges, tuple(result)


def _as_source(values: Any, dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.names and isinstance(values, (tuple, list)):
        # Each tuple is one struct. Its items stay objects here, to be checked as any others are.
        try:
            records = np.array(values, [(name, object) for name in dtype.names])
        except (TypeError, ValueError) as error:
            raise InvalidArgument(f"the values are no tuples of {dtype.names}: {error}") from None
        source = np.zeros(records.shape, dtype)
        for name in dtype.names:
            source[name] = converted(records[name].tolist(), dtype[name].base, source[name].shape)
        return source
    if dtype.kind in "SUmM" and isinstance(values, (str, bytes, datetime.date, datetime.timedelta)):
        return np.array(values, dtype)
    return as_array(values)


def _by_field(source: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """NumPy pairs two structs' fields by position, whatever their names are. This does not."""
    if source.dtype == dtype:
        return source
    if source.dtype.names != dtype.names:
        raise InvalidArgument(
            f"values with the fields {source.dtype.names} cannot be written as {dtype.names}")
    result = np.zeros(source.shape, dtype)
    for name in dtype.names or ():
        result[name] = converted(source[name], dtype[name].base, result[name].shape)
    return result


def converted(values: ArrayLike, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """`values` broadcast to `shape`. Floats are never cut to integers, nor integers wrapped."""
    source, whole = _as_source(values, dtype), False
    if source.dtype.kind in "Of" and isinstance(values, (int, list, tuple)):
        # NumPy has no one type for some of Python's integers, such as 1 and 2**63.
        exact = np.array(values, object)
        if all(isinstance(number, int) for number in exact.flat):
            source = exact if dtype.kind in "biu" else exact.astype(float)
            whole = True
    if dtype.names and source.dtype.names:
        source = _by_field(source, dtype)
    elif dtype.kind == "V" and source.dtype.kind == "V" and source.itemsize == dtype.itemsize:
        source = source.astype(source.dtype.newbyteorder("="), copy=False).view(dtype)
    elif dtype.kind in "biu" and (whole or source.dtype.kind in "iu"):
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if source.size and not least <= int(source.min()) <= int(source.max()) <= most:
            raise OutOfRange(f"the values do not fit {dtype}")
    elif source.size and (dtype.kind == "V" or not np.can_cast(source.dtype, dtype, "same_kind")):
        raise InvalidArgument(f"values of type {source.dtype} cannot be written as {dtype}")
    while source.ndim > len(shape) and source.shape[0] == 1:
        source = source[0]
    try:
        return np.broadcast_to(source.astype(dtype, copy=False), shape)
    except ValueError:
        raise InvalidArgument(
            f"values of shape {source.shape} do not fit a region of shape {shape}") from None


def in_pieces(values: NDArray[Any], limit: int) -> Iterator[bytes]:
    """The bytes in row-major order, with no copy of the whole."""
    if values.nbytes <= limit:
        yield values.tobytes()
    elif (rows := limit // (values.nbytes // len(values))) > 0:
        for first in range(0, len(values), rows):
            yield values[first:first + rows].tobytes()
    else:
        for row in values:
            yield from in_pieces(row, limit)
