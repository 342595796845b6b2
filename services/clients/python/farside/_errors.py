"""What a call raises. The message is the server's."""


class Error(Exception):
    """A call has failed. Unless it is a `BrokenWrite`, it has changed nothing."""


class InvalidArgument(Error, ValueError):
    """A wrong type, shape or setting."""


class OutOfRange(Error, IndexError):
    """An index, a rank or a number is outside its bounds."""


class NotFound(Error, LookupError):
    """There is no such job, or it exposes nothing of that name."""


class Stale(Error):
    """The job has ended, or the handle is from an earlier attempt or exposure."""


class Denied(Error, PermissionError):
    """The token is wrong or lacks a scope, or the job does not allow it."""


class Exhausted(Error):
    """A limit has been reached; it may pass."""


class Unavailable(Error, ConnectionError):
    """The gateway, the control service or a rank cannot be reached."""


class BrokenWrite(Error):
    """A write broke off, and may have been applied in whole, in part or not at all."""
