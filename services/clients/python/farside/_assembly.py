"""Puts the pieces of a read together."""

import math
import mmap
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farside._errors import Error

_BLOCK_BYTES = 16 << 20


def assemble(pieces: Iterable[bytes | memoryview], dtype: np.dtype[Any],
             shape: tuple[int, ...]) -> NDArray[Any]:
    data = np.empty(math.prod(shape) * dtype.itemsize, np.uint8)
    view, filled, usable = data.data, 0, 0
    with _faulted_in(data) as ends:
        for piece in pieces:
            while usable < min(filled + len(piece), data.size):
                usable = next(ends)
            view[filled:filled + len(piece)] = piece
            filled += len(piece)
    if filled != data.size:
        raise Error(f"the gateway has sent {filled} bytes of {data.size}")
    return data.view(dtype).reshape(shape)


@contextmanager
def _faulted_in(data: NDArray[np.uint8]) -> Iterator[Iterator[int]]:
    """Gives the ends of ever longer parts of `data` that may be written. Getting fresh pages from
    the kernel takes as long as receiving their contents, so another thread does that."""
    def touch(start: int) -> int:
        data[start:start + _BLOCK_BYTES:mmap.PAGESIZE] = 0
        return start + _BLOCK_BYTES

    if data.size <= _BLOCK_BYTES:
        yield iter([data.size])
        return
    pool = ThreadPoolExecutor(1)
    try:
        yield pool.map(touch, range(0, data.size, _BLOCK_BYTES))
    finally:
        pool.shutdown(cancel_futures=True)
