"""What farside._native calls: to make its errors, to end the job, and during waits."""

import linecache
import os
import sys
import traceback
from contextlib import suppress
from types import FrameType

from farside import _errors, _native

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

# By the library's ErrorCode.
_CLASSES = {
    1: _errors.InvalidArgument, 2: _errors.OutOfRange, 3: _errors.Stale, 4: _errors.InvalidArgument,
    5: _errors.Stale, 6: _errors.InvalidArgument, 7: _errors.Misuse, 8: _errors.Mismatch,
    9: _errors.Exhausted, 10: _errors.Timeout, 11: _errors.Denied, 12: _errors.Unavailable,
    14: _errors.JobFailed, 16: _errors.RankLost, 17: _errors.Revoked, 18: _errors.DataLost,
}

#: This rank, once it has joined, and the exception for which it has ended the job.
rank: int | None = None
reported: BaseException | None = None


def exception_for(code: int, at_rank: int, message: bytes, exit_code: int | None) -> BaseException:
    """`exit_code` is given where a rank has ended the job with `exit`."""
    global reported
    if exit_code is not None:
        reported = SystemExit(exit_code)
        return reported
    error = _CLASSES.get(code, _errors.Error)(message.decode(errors="backslashreplace"))
    error.rank = at_rank if at_rank >= 0 else None
    return error


def _is_own(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_PACKAGE)


def _place(frame: FrameType, line: int) -> str:
    return f"{os.path.basename(frame.f_code.co_filename)}:{line} in {frame.f_code.co_name}"


def _users_stack(frame: FrameType | None) -> list[tuple[FrameType, int]]:
    """The innermost first."""
    return [each for each in traceback.walk_stack(frame) if not _is_own(each[0])] if frame else []


def describe_call() -> bytes:
    """For `farside why`."""
    stack = _users_stack(sys._getframe())
    if not stack:
        return b""
    frame, line = stack[0]
    text = f"at {_place(frame, line)}"
    if source := linecache.getline(frame.f_code.co_filename, line).strip():
        text += f": `{source[:80]}`"
    if len(stack) > 1:
        text += f", called from {_place(*stack[1])}"
    # The status page has room for 247 bytes.
    return text.encode(errors="replace")[:240].decode(errors="ignore").encode()


def while_waiting() -> None:
    """Another rank may be in an MPI call that needs this one's MPI to move on."""
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized() and mpi.Is_thread_main() and (
            mpi.Query_thread() != mpi.THREAD_SERIALIZED):
        mpi.COMM_WORLD.Iprobe()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):
            stream.flush()


def end_job_for(error: BaseException, circumstance: str = "") -> None:
    """Prints the traceback with this rank's number, and makes `error` the cause of the job's
    end."""
    global reported
    if error is reported or isinstance(error, _errors.JobFailed):
        return
    reported = error
    trace = error.__traceback__
    outer = _users_stack(trace.tb_frame.f_back if trace else sys._getframe())[::-1]
    inner = [each for each in traceback.walk_tb(trace) if not _is_own(each[0])]
    places = outer + inner
    where = f" at {_place(*places[-1])}" if places else ""
    if isinstance(error, SystemExit):
        code = error.code % 256 if isinstance(error.code, int) else 1
        cause = f"called sys.exit({error.code!r}){where}{circumstance}"
    else:
        code = 130 if isinstance(error, KeyboardInterrupt) else 1
        summary = traceback.TracebackException.from_exception(error)
        # Farside's own errors need no frames of its own.
        if not isinstance(error, (_errors.Error, KeyboardInterrupt)):
            places = outer + list(traceback.walk_tb(trace))
        summary.stack[:] = traceback.StackSummary.extract(iter(places))
        with suppress(Exception):
            sys.stdout.flush()
            sys.stderr.write(f"rank {rank}: {''.join(summary.format())}")
        name, _, text = "".join(summary.format_exception_only()).strip().partition(": ")
        cause = f"{name}{where}{circumstance}{text and ': '}{text}"
    flush_output()
    # It fails only after the job's end.
    with suppress(_errors.Misuse):
        _native.report_failure(cause.encode(errors="backslashreplace"), code or 1)
