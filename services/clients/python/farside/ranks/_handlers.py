"""Functions that ranks run on each other, and their results."""

import functools
import pickle
import traceback
from collections.abc import Callable, Iterable, Iterator
from time import monotonic
from typing import Any, Generic, TypeVar

from farside import _native
from farside._errors import InvalidArgument, JobFailed, RankLost, RemoteError, Stale, Timeout
from farside.ranks import _hooks
from farside.ranks._objects import pickled
from farside.ranks._packing import ValueType, pack, unpack

T = TypeVar("T")

# Where all ranks are Python's, an answer is a pickle of (value,), or of (rank, traceback, a pickle
# of the exception or None).


def _failure(name: str, error: Exception) -> bytes:
    # The first frame is `Handler._serve`.
    trace = error.__traceback__ and error.__traceback__.tb_next
    text = "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    try:
        exception = pickled(error)
    except Exception:
        exception = None
    return pickled((_hooks.rank, f"handler {name!r} raised on rank {_hooks.rank}:\n{text}",
                    exception))


def _exception_from(rank: int, text: str, exception: bytes | None) -> BaseException:
    remote = RemoteError(text)
    remote.rank = rank
    try:
        error: BaseException = pickle.loads(exception or b"")
        error.__cause__ = remote
    except Exception:
        return remote
    return error


def _end_job_if_failed(payload: bytes) -> None:
    """For a call that the handler of a `send` has forwarded, and whose result nobody takes."""
    answer = pickle.loads(payload)
    if len(answer) != 1:
        _hooks.end_job_for(_exception_from(*answer), f", in a call forwarded to rank {answer[0]}")


class Future(Generic[T]):
    """The result of `Handler.call`. Dropping it does not wait. One thread at a time may use it."""

    def __init__(self, call: _native.Call, result_type: ValueType | None) -> None:
        self._call, self._result_type = call, result_type
        self._outcome: tuple[Any, BaseException | None] | None = None

    def done(self) -> bool:
        """Whether the result is here. If it is not, makes progress and may run handlers."""
        return self._take(0) is not None

    def result(self, timeout: float | None = None) -> T:
        """Runs handlers until the result is here, or for `timeout` seconds and then raises
        `Timeout`.

        If the handler has raised, so does this, with the remote traceback as the `__cause__`.
        """
        value: T
        value, error = self._wait(timeout)
        if error is not None:
            raise error
        return value

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """As `result`, but returns what that would raise, or None."""
        return self._wait(timeout)[1]

    def _wait(self, timeout: float | None) -> tuple[Any, BaseException | None]:
        outcome = self._take(timeout)
        if outcome is None:
            raise Timeout(f"the handler has not answered within {timeout} s")
        return outcome

    def _take(self, timeout: float | None) -> tuple[Any, BaseException | None] | None:
        if self._outcome is not None:
            return self._outcome
        try:
            payload = self._call.take(timeout)
        except RankLost as error:
            payload, self._outcome = None, (None, error)
        if payload is not None:
            answer = (unpack([self._result_type], payload) if self._result_type
                      else pickle.loads(payload))
            self._outcome = (answer[0], None) if len(answer) == 1 else (
                None, _exception_from(*answer))
            self._call.payload = None
        return self._outcome


class Handler(Generic[T]):
    """A function that `Job.define` has set up on every rank."""

    def __init__(self, name: str, function: Callable[..., T | Future[T]]) -> None:
        self.name, self._function = name, function
        self._native = _native.Handler()
        serve = self._serve
        _defined.append(serve)
        self._native.define(name, serve)

    def __repr__(self) -> str:
        return f"<farside.ranks.Handler {self.name!r}>"

    def send(self, rank: int, /, *arguments: Any, **keywords: Any) -> None:
        """Runs the function on one of the job's ranks, and drops its result. If it raises there,
        the job fails. One thread's messages to one rank are handled in the order sent."""
        self._native.send(rank, self._request(arguments, keywords))

    def call(self, rank: int, /, *arguments: Any, **keywords: Any) -> Future[T]:
        """As `send`, and the result or the exception comes back."""
        call = self._native.call(rank, self._request(arguments, keywords))
        return Future(call, self._types[0] if self._types else None)

    @functools.cached_property
    def _types(self) -> list[ValueType]:
        """The result's and then the arguments', if there are ranks in C or C++."""
        return [ValueType(*each) for each in self._native.types()]

    def _request(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> bytes | bytearray:
        if not self._types:
            return pickled((arguments, keywords))
        if keywords:
            raise TypeError("a handler that C or C++ ranks define too takes no keywords")
        try:
            return pack(self._types[1:], arguments)
        except (TypeError, InvalidArgument) as error:
            raise TypeError(f"handler {self.name!r} takes ({', '.join(map(str, self._types[1:]))}) "
                            f"on the C or C++ ranks: {error}") from None

    def _serve(self, source: int, payload: bytes,
               wants_result: bool) -> bytes | bytearray | _native.Call | tuple[int, str] | None:
        types = self._types
        try:
            arguments, keywords = (unpack(types[1:], payload),
                                   {}) if types else pickle.loads(payload)
            result = self._function(source, *arguments, **keywords)
            if isinstance(result, Future):
                if result._call.number != 0:
                    return self._forward(result, wants_result)
                if result._outcome is None and result._call.payload is None:
                    raise Stale("the future has been returned by a handler already")
                result = result.result()
            if not wants_result:
                return None
            return pack(types[:1], [result]) if types else pickled((result,))
        except JobFailed:
            return None
        except RankLost as error:
            return error.rank or 0, str(error)
        except Exception as error:
            if wants_result and not types:
                return _failure(self.name, error)
            _hooks.end_job_for(error, f", in handler {self.name!r} for rank {source}")
            return None

    def _forward(self, future: Future[T], wants_result: bool) -> _native.Call | None:
        if not wants_result:
            if future._result_type is None:
                future._call.read_later(_end_job_if_failed)
            return None
        if future._result_type != (self._types[0] if self._types else None):
            raise TypeError("a handler can return only a future of its own result's type")
        return future._call


class HandlerLock:
    """The one kind of lock that a handler may take, to guard what it shares with other threads.

    A thread that holds a plain lock and calls Farside would wait for a handler that waits for the
    lock. A thread that holds this one gets `Misuse` from such a call.
    """

    def __init__(self) -> None:
        self._native = _native.HandlerLock()

    def __enter__(self) -> None:
        self._native.lock()

    def __exit__(self, *_: object) -> None:
        self._native.unlock()


# The library only borrows them.
_defined: list[object] = []


def as_completed(futures: Iterable[Future[T]], timeout: float | None) -> Iterator[Future[T]]:
    end = None if timeout is None else monotonic() + timeout
    pending: list[Future[T]] = list(dict.fromkeys(futures))
    calls = [future._call for future in pending]
    while pending:
        ready = _native.answered_calls(calls, None if end is None else end - monotonic())
        if not ready:
            raise Timeout(f"{len(pending)} handlers have not answered within {timeout} s")
        yield from (pending[position] for position in ready)
        for position in reversed(ready):
            del pending[position], calls[position]
