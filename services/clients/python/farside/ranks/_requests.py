"""Operations that are under way."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from farside import _native
from farside._errors import Error, JobFailed, Misuse


class Request:
    """An operation that a call ending in `_async` has started.

    It keeps its buffers alive, and must have completed before they are changed or read. It may be
    dropped: a `flush` or a barrier completes it too, unless it is a collective.
    """

    def __init__(self, parts: Iterable[_native.Request], result: Any = None,
                 source: object = None) -> None:
        self._parts = list(parts)
        self._result, self._source = result, source
        self._error: Error | None = None
        if self._parts:
            _under_way.add(self)

    def test(self) -> bool:
        """Whether it is complete. If it is not, makes progress and may run handlers."""
        self._advance(blocks=False, polls=True)
        if self._error:
            raise self._error
        return not self._parts

    def wait(self) -> Any:
        """Runs handlers until it is complete. Returns the result, if the operation has one."""
        self._advance(blocks=True, polls=True)
        if self._error:
            raise self._error
        return self._result

    def _cost(self) -> int:
        return 512 + sum(getattr(each, "nbytes", 0) for each in (self._result, self._source))

    def _advance(self, blocks: bool, polls: bool) -> None:
        for part in list(self._parts):
            try:
                if blocks:
                    part.wait()
                elif not part.test(polls):
                    return
            except (Misuse, JobFailed):
                raise
            except Error as error:
                self._error = self._error or error
            with suppress(ValueError):  # Another thread may have seen it complete too.
                self._parts.remove(part)
        _under_way.discard(self)


class _UnderWay:
    """Holds the requests that the program has dropped, for their buffers' sake."""

    def __init__(self) -> None:
        self.requests: set[Request] = set()
        self._limit = 0
        self._bytes = 0

    def add(self, request: Request) -> None:
        # Looking for complete ones costs time for each, so it is done when their size has doubled.
        self._bytes += request._cost()
        self.requests.add(request)
        if self._bytes > self._limit:
            with suppress(Misuse):  # in a handler
                for each in list(self.requests):
                    each._advance(blocks=False, polls=False)
            self._bytes = sum(each._cost() for each in list(self.requests))
            self._limit = max(2 * self._bytes, 1 << 20)

    def discard(self, request: Request) -> None:
        self.requests.discard(request)


_under_way = _UnderWay()
