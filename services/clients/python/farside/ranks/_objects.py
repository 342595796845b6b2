"""A team's collective calls on Python objects."""

import functools
import operator
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from farside import _native
from farside._errors import InvalidArgument
from farside.ranks._collectives import ArrayCollectives, make_room, split_room

T = TypeVar("T")

# An opaque element of one byte, which no array has but one of the type V1.
_PICKLE = 1 << 8 | 1


def pickled(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _refuse(message: str) -> None:
    raise InvalidArgument(message)


class _Refusal:
    """Takes the place of a value that cannot be pickled, so that all ranks still make the call.
    Unpickling it raises."""

    def __init__(self, rank: int, error: Exception) -> None:
        self.error = error
        self._message = f"rank {rank} cannot pickle its value: {error}"

    def __reduce__(self) -> tuple[Any, ...]:
        return _refuse, (self._message,)


class ObjectCollectives(ArrayCollectives):
    """These take anything that can be pickled, of any size. For a value that cannot, the call
    raises on its rank, and on those that would have got it."""

    @contextmanager
    def _pickles(self, values: Iterable[object]) -> Iterator[list[bytes]]:
        pickles, refusal = [], None
        for value in values:
            try:
                pickles.append(pickled(value))
            except Exception as error:
                pickles.append(pickled(refusal := _Refusal(self.rank, error)))
        yield pickles
        if refusal:
            raise refusal.error

    def broadcast_object(self, value: T | None = None, root: int = 0) -> T:
        """Returns `root`'s value on every member."""
        is_root = self._root(root) == self.rank
        with self._pickles([value] if is_root else []) as pickles:
            size = np.array(sum(map(len, pickles)), np.int64)
            _native.broadcast(self._key, size, _PICKLE, root, is_root)
            data: Any = pickles[0] if is_root else make_room(int(size))
            _native.broadcast(self._key, data, _PICKLE, root, is_root)
        return value if is_root else pickle.loads(data)  # type: ignore

    def gather_object(self, value: T, root: int = 0) -> list[T] | None:
        """Gives `root` a list of the members' values. The others get None."""
        values = self._exchange_objects(_native.gatherv, [value], self._root(root))
        return values if root == self.rank else None

    def all_gather_object(self, value: T) -> list[T]:
        """As `gather_object`, with the list on every member."""
        return self._exchange_objects(_native.gatherv, [value], None)

    def scatter_object(self, values: Iterable[T] | None = None, root: int = 0) -> T:
        """Gives each member its one of `root`'s values."""
        own: Iterable[T] = ()
        if self._root(root) == self.rank:
            if values is None:
                raise InvalidArgument("the root of scatter_object has no values")
            own = values
        return self._exchange_objects(_native.scatterv, own, root)[0]

    def all_to_all_object(self, values: Iterable[T]) -> list[T]:
        """Takes a value for each member, and returns one from each."""
        return self._exchange_objects(_native.scatterv, values, None)

    def all_reduce_object(self, value: T, function: Callable[[T, T], T] = operator.add) -> T:
        """Each member applies `function` to all members' values, in the order of the ranks."""
        return functools.reduce(function, self.all_gather_object(value))

    def reduce_object(self, value: T, function: Callable[[T, T], T] = operator.add,
                      root: int = 0) -> T | None:
        """As `all_reduce_object`, but only on `root`. The others get None."""
        values = self.gather_object(value, root)
        return None if values is None else functools.reduce(function, values)

    def _exchange_objects(self, collective: Callable[..., tuple[Any, list[int]]],
                          values: Iterable[T], root: int | None) -> list[T]:
        with self._pickles(values) as pickles:
            room, sizes = collective(self._key, pickles, make_room, _PICKLE, root)
        return [pickle.loads(part.data) for part in split_room(room, sizes) if part.size]
