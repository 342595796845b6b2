"""Saving arrays and segments, and restoring them on any team."""

import os
from typing import NamedTuple

from farside import _native
from farside._errors import InvalidArgument
from farside.ranks._array import Array
from farside.ranks._segments import Segment
from farside.ranks._team import Team, allocation_of
from farside.ranks._types import bounded


class CheckpointContents(NamedTuple):
    label: int
    #: In the order in which they were saved.
    shapes: list[tuple[int, ...]]


def _targets(data: tuple[Array | Segment, ...]) -> list[_native.Target]:
    targets = []
    for memory in data:
        allocation = allocation_of(memory)
        if not isinstance(memory, (Array, Segment)):
            raise InvalidArgument("a checkpoint takes arrays and segments")
        whole = memory if isinstance(memory, Array) else memory[allocation.team.rank]
        targets.append(whole._target)
    return targets


class Checkpoint:
    """The last saved state of some arrays and segments, in the memory of `copies` other hosts or in
    a `file` that all ranks reach. A segment counts as its parts, end to end.

    Every rank has one object for it, which holds that rank's copies: keep it for the whole job.
    Each call is collective over one team, which has allocated all the arguments.
    """

    def __init__(self, file: str | os.PathLike[str] | None = None, copies: int = 1) -> None:
        if file is not None and not os.fspath(file):
            raise InvalidArgument("a checkpoint's path is empty")
        self._native = _native.Checkpoint(bounded(copies, 1 << 31, "number of copies"),
                                          os.fsencode(file or ""))

    def save(self, *data: Array | Segment, label: int = 0) -> None:
        """Saves what all earlier writes have left. If it raises, `restore` gives either this or the
        last one, whole."""
        self._native.save(_targets(data), bounded(label, 1 << 64, "label"))

    def restore(self, *data: Array | Segment) -> int | None:
        """Fills `data`, which has the saved shapes and types and any distribution. Returns the
        label, or None if nothing was saved. If part is gone it raises `DataLost`."""
        return self._native.restore(_targets(data))

    def contents(self, team: Team) -> CheckpointContents | None:
        """What `restore` would find."""
        found = self._native.contents(team._native)
        return found and CheckpointContents(found[0], [tuple(shape) for shape in found[1]])
