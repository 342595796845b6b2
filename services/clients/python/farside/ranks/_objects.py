"""A team's collective calls on Python objects."""

import functools
import operator
import pickle
from collections.abc import Callable, Iterable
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


class ObjectCollectives(ArrayCollectives):
    """These take anything that can be pickled, of any size."""

    def broadcast_object(self, value: T | None = None, root: int = 0) -> T:
        """Returns `root`'s value on every member."""
        is_root = self._root(root) == self.rank
        data: Any = pickled(value) if is_root else b""
        size = np.array(len(data))
        _native.broadcast(self._key, size, _PICKLE, root, is_root)
        if not is_root:
            data = make_room(int(size))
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
        room, sizes = collective(self._key, list(map(pickled, values)), make_room, _PICKLE, root)
        return [pickle.loads(part.data) for part in split_room(room, sizes) if part.size]
