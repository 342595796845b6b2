"""Reports batches whose writes were never run."""

import warnings

from farside._errors import Error


def _complaint(place: str) -> str:
    return (f"the batch made at {place} has writes, and was never run; "
            "call its run(), or discard() to give them up")


class UnrunBatches:
    """Those of one service. A batch is known by a key that does not keep it alive."""

    def __init__(self) -> None:
        self._waiting: dict[object, str] = {}
        self._dropped: list[str] = []

    def add(self, key: object, place: str) -> None:
        self._waiting[key] = place

    def remove(self, key: object) -> None:
        self._waiting.pop(key, None)

    def note_dropped(self, key: object) -> None:
        """A finalizer calls this. Python ignores what one raises, so `check` raises later, and
        the warning is for a program that makes no further call."""
        if place := self._waiting.pop(key, None):
            self._dropped.append(place)
            warnings.warn(_complaint(place), RuntimeWarning)

    def check(self, closing: bool = False) -> None:
        """Raises once for those that have been dropped, or that can no longer be run."""
        places, self._dropped = self._dropped, []
        if closing:
            waiting, self._waiting = self._waiting, {}
            places += waiting.values()
        if places:
            raise Error(_complaint(places[0]))
