"""What this rank knows of the segments that are alive."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farside import _native


class Allocation:
    """One segment, whatever it is used as. `handle` is what the program has got for it."""

    def __init__(self, team: _native.Team, key: int, dtype: np.dtype[Any],
                 local_shape: tuple[int, ...] = (-1,)) -> None:
        self.team, self.key, self.dtype = team, key, dtype
        self.local_shape = local_shape
        self.handle: object = None
        _alive[key] = self

    def view(self, rank: int) -> NDArray[Any]:
        return np.asarray(_native.View(self.key, rank)).view(self.dtype)

    @functools.cached_property
    def local(self) -> NDArray[Any]:
        return self.view(self.team.rank).reshape(self.local_shape)

    def drop_view(self) -> None:
        """Comes before `free`, which gives the memory back at once only if it has no view."""
        vars(self).pop("local", None)

    def forget(self) -> None:
        self.drop_view()
        _alive.pop(self.key, None)


_alive: dict[int, Allocation] = {}


def find_allocation(key: int) -> Allocation | None:
    return _alive.get(key)


def allocations_of(team: _native.Team | None) -> list[Allocation]:
    """With None, all."""
    return [each for each in list(_alive.values()) if team is None or each.team.key == team.key]
