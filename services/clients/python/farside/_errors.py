"""What a call raises. The message is the server's, or in a rank the library's."""


class Error(Exception):
    """A call has failed. Unless it is a `BrokenWrite`, `JobFailed` or `Recoverable`, it has changed
    nothing."""

    #: In a rank, the rank at which the fault happened, if there is one.
    rank: int | None = None


class InvalidArgument(Error, ValueError):
    """A wrong type, shape or setting."""


class OutOfRange(Error, IndexError):
    """An index, a rank or a number is outside its bounds."""


class NotFound(Error, LookupError):
    """There is no such job, or it exposes nothing of that name."""


class Stale(Error):
    """The job has ended, or the handle is of freed memory or of an earlier attempt or exposure."""


class Denied(Error, PermissionError):
    """The token is wrong or lacks a scope, or the job does not allow it."""


class Exhausted(Error):
    """A limit has been reached; it may pass."""


class Unavailable(Error, ConnectionError):
    """The gateway, the control service or a rank cannot be reached."""


class BrokenWrite(Error):
    """A write broke off, and may have been applied in whole, in part or not at all."""


class Misuse(Error, RuntimeError):
    """A rank may not make this call now: in a handler, twice, in a child or after its job's end."""


class Mismatch(Error):
    """Ranks disagree, as on a collective call or its arguments. It is raised on all of them."""


class Timeout(Error, TimeoutError):
    """A wait has reached its time limit."""


class JobFailed(Error):
    """The job has ended with the failure of `rank`. This process is ended 0.3 s later."""


class Recoverable(Error):
    """In a job that survives lost hosts: `shrink` or `regrow` gives a team to go on with. The call
    may have been carried out in part."""


class RankLost(Recoverable):
    """The call involves `rank`, whose host is lost."""


class Revoked(Recoverable):
    """A member has revoked the team."""


class DataLost(Error):
    """Part of a checkpoint has no copy left, or its file is damaged."""


class RemoteError(Error):
    """A handler has raised on `rank`, and this has its traceback. It is the `__cause__` of that
    exception at the caller, or is raised itself where that cannot be pickled."""
