"""Joining a job, and leaving it."""

import atexit
import io
import os
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Any, NoReturn, TypeVar

from numpy.lib.format import dtype_to_descr

from farside import _native
from farside._buffers import as_target
from farside._errors import InvalidArgument, JobFailed, Misuse
from farside.ranks import _hooks
from farside.ranks._allocations import allocations_of
from farside.ranks._array import Array, part_at
from farside.ranks._handlers import Future, Handler, as_completed
from farside.ranks._segments import Segment
from farside.ranks._tagged import TaggedMessages
from farside.ranks._team import Team, allocation_of
from farside.ranks._types import bounded, code_of, is_number

T = TypeVar("T")


class Job(Team, TaggedMessages):
    """This rank's view of the running job, and the team of all its ranks.

    Leaving its `with` block calls `finish`, and an exception that leaves it ends the job on all
    ranks. Any thread may make calls, and each that waits lets the others run.
    """

    def __init__(self, world: _native.Team) -> None:
        super().__init__(world)
        #: What `farside why` and a gateway's clients know the job by.
        self.name = _native.name()
        #: Whether this rank was started in place of a lost one, and so must call `regrow` first.
        self.is_replacement = _native.is_replacement()
        self.flush = _native.flush
        self._process = os.getpid()
        self._finished = False
        self._registered: dict[int, object] = {}

    def __enter__(self) -> "Job":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if not self._is_running():
            return
        if error is None or (isinstance(error, SystemExit) and not error.code
                             and error is not _hooks.reported):
            try:
                self.finish()
            except BaseException as failure:
                _hooks.end_job_for(failure)
                raise
        else:
            _hooks.end_job_for(error)

    def _is_running(self) -> bool:
        return not self._finished and self._process == os.getpid()

    def finish(self) -> None:
        """Collective: a `quiesce`, and then the job is over. No other thread may be in a call."""
        _native.finish()
        self._finished = True
        self._registered.clear()
        for allocation in allocations_of(None):
            allocation.forget()

    def exit(self, code: int = 0) -> NoReturn:
        """Ends the whole job with `code`, from 0 to 255. It is not collective. It raises
        `SystemExit`, and so do the calls that other ranks are in."""
        _hooks.flush_output()
        _native.exit(code)

    def host_of(self, rank: int) -> int:
        """Hosts are numbered from 0."""
        return _native.host_of(bounded(rank, self.size, "rank"))

    def transport_to(self, rank: int) -> str:
        """`shm`, `tcp` or `ucx`."""
        return _native.transport_to(bounded(rank, self.size, "rank"))

    def host_team(self) -> Team:
        """The ranks of this host, ascending."""
        return Team(_native.host_team())

    def create_team(self, ranks: Iterable[int]) -> Team:
        """Collective over `ranks` alone, which all give the same list: a team of them."""
        return Team(_native.create_team([bounded(rank, self.size, "rank") for rank in ranks]))

    def regrow(self) -> Team:
        """Collective over all living ranks: as `shrink`, with the replacements that wait in it."""
        return Team(_native.regrow())

    def waiting_hosts(self) -> int:
        """How many hosts the next `regrow` would admit, as far as this rank has heard."""
        return _native.waiting_hosts()

    def acknowledge_losses(self) -> list[int]:
        """The ranks that this one knows to be lost. Those losses no longer end a `wait_until`, a
        `receive` from any rank or a `flush()`."""
        return _native.acknowledge_losses()

    def fence(self) -> None:
        """As `flush`, and also orders the earlier writes before this thread's later reads."""
        _native.fence()

    def control_barrier(self, name: str, timeout: float) -> None:
        """A slow barrier in the control service, whose `Timeout` lists the ranks that are
        missing."""
        _native.control_barrier(name, timeout)

    def register_memory(self, memory: Any) -> Array:
        """Opens memory of the program's own to other ranks, as a flat array that can be pickled.

        It is not collective. Ranks of this host reach it only while this rank waits or polls.
        """
        array = as_target(memory)
        code_of(array.dtype)
        if not array.flags.c_contiguous:
            raise InvalidArgument("registered memory is in row-major order, with no gaps")
        key = _native.register_memory(array)
        self._registered[key] = array
        return part_at(key, self.rank, array.size, array.dtype)

    def deregister_memory(self, registered: Array) -> None:
        """Accesses that arrive from now on fail."""
        _native.deregister_memory(registered._target)
        del self._registered[registered._target.key]

    def define(self, name: str, function: Callable[..., Any]) -> Handler[Any]:
        """Collective: gives `function(source, *arguments)` a new name on every rank.

        Handlers run inside the calls that wait or poll, one at a time. One may send, call, put,
        get, accumulate and use atomics. It may not wait for a future, a message, a mutex or a
        collective. If it returns a future, its caller gets that future's result.
        """
        if not callable(function):
            raise InvalidArgument(f"define takes a name and then a function, not {function!r}")
        return Handler(name, function)

    def poll(self) -> bool:
        """Runs handlers for the messages that have arrived. True if there were any."""
        return _native.poll()

    def wait_until(self, done: Callable[[], object]) -> None:
        """Runs handlers until `done()` is true."""
        _native.wait_until(done)

    def wait_any(self, futures: Iterable[Future[T]], timeout: float | None = None) -> Future[T]:
        """Runs handlers until one of the futures is done, and returns it."""
        for future in as_completed(futures, timeout):
            return future
        raise InvalidArgument("wait_any is given no future")

    def as_completed(self, futures: Iterable[Future[T]],
                     timeout: float | None = None) -> Iterator[Future[T]]:
        """Yields each future once it is done. After `timeout` seconds in all it raises
        `Timeout`."""
        return as_completed(futures, timeout)

    @contextmanager
    def serving(self) -> Iterator[None]:
        """While the block runs, another thread runs handlers, so that they need not wait for this
        rank's next call. Guard what they share with the block by a `HandlerLock`."""
        over = _native.Flag()

        def serve() -> None:
            with suppress(JobFailed):
                over.wait()

        thread = threading.Thread(target=serve, name="farside handlers", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def expose(self, name: str, memory: Array | Segment, writable: bool = False) -> None:
        """Collective over its team: a gateway's clients can reach it by `name` from now on."""
        allocation = allocation_of(memory)
        whole = memory if isinstance(memory, Array) else memory[allocation.team.rank]
        dtype = memory.dtype
        is_plain = is_number(dtype) or (dtype.kind == "V" and not dtype.names)
        descr = "" if is_plain else repr(dtype_to_descr(dtype))  # type: ignore
        _native.expose(name, whole._target, writable, descr)

    def withdraw(self, name: str) -> None:
        """Collective over the team that has exposed `name`: no client reaches it any more."""
        _native.withdraw(name)


def join(comm: Any = None, kept_bytes: int | None = None, survive: bool = False) -> Job:
    """Makes this process a rank of its job, and returns when all ranks have joined. It may be
    called once. A program that no launcher has started is a job of one.

    With `comm`, a communicator of mpi4py's, the job is that communicator's ranks and needs no
    launcher's settings. `kept_bytes` limits the memory for messages that wait, 1 GiB by default.
    With `survive` the job goes on when it loses a host, and calls that involve it raise `RankLost`.
    """
    _native.use_hooks(_hooks)
    if _hooks.rank is not None:
        raise Misuse("join() is called a second time, or in a child of a rank; "
                     "a process joins one job, once")
    hosts = []
    if comm is not None:
        shared = comm.Split_type(sys.modules["mpi4py.MPI"].COMM_TYPE_SHARED)
        hosts = comm.allgather(shared.bcast(comm.rank))
        shared.Free()
    job = Job(_native.join(comm.rank if hosts else 0, hosts, comm.Bcast if hosts else None,
                           kept_bytes, bool(survive)))
    _hooks.rank = job.rank
    atexit.register(_native.note_finalizing)
    # Otherwise the lines that a rank has printed would be lost if another's failure ends it.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    outer_hook = sys.excepthook

    def on_uncaught(kind: type[BaseException], error: BaseException,
                    trace: TracebackType | None) -> None:
        # An interactive interpreter goes on after it.
        if job._is_running() and not hasattr(sys, "ps1"):
            _hooks.end_job_for(error)
        # The launcher reports the job's failure, once for all ranks.
        if error is not _hooks.reported and not isinstance(error, JobFailed):
            outer_hook(kind, error, trace)

    sys.excepthook = on_uncaught
    return job
