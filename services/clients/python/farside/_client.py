"""Connecting, and jobs."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from numpy.typing import DTypeLike

from farside._batch import Batch
from farside._discovery import access_to, embedded_services, setting
from farside._errors import Error, InvalidArgument, NotFound, Unavailable
from farside._gateways import Gateways
from farside._memory import Array, Exposure, Segment
from farside._wire import MAX_MESSAGE_BYTES, Line, admin, gateway


@dataclass(frozen=True)
class JobInfo:
    """One attempt of a job. `state` is `joining`, `running`, `finished` and so on."""

    name: str
    attempt: int
    state: str
    size: int

    @staticmethod
    def from_message(job: Any) -> "JobInfo":
        state = admin.JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
        return JobInfo(job.name, job.attempt, state, job.size)


class _Service:
    """A control service or a gateway."""

    def __init__(self, line: Line) -> None:
        self.admin = line
        self.gateway = Gateways(line)

    def has(self, job: str) -> bool:
        try:
            self.admin.call("GetJob", admin.GetJobRequest(job=job))
            return True
        except (NotFound, Unavailable):
            return False

    def close(self) -> None:
        self.admin.close()
        self.gateway.close()


class Job:
    """A job's name. What is looked up through it belongs to the attempt that runs at that time."""

    def __init__(self, service: _Service, name: str) -> None:
        self._service = service
        self.name = name

    def __repr__(self) -> str:
        return f"<farside.Job {self.name!r}>"

    def info(self) -> JobInfo:
        request = admin.GetJobRequest(job=self.name)
        return JobInfo.from_message(self._service.admin.call("GetJob", request).job)

    def why(self) -> str:
        """What it waits for, or how it ended, as `farside why` says it."""
        request = admin.DiagnoseJobRequest(job=self.name)
        return "\n".join(self._service.admin.call("DiagnoseJob", request).findings)

    def exposures(self) -> list[Exposure]:
        return self._list("")

    def array(self, name: str) -> Array:
        described = self._find(name)
        if described.shape is None:
            raise InvalidArgument(f"{name!r} is a segment, and no array; use segment()")
        return Array(self._service.gateway, self.name, described)

    def segment(self, name: str, dtype: DTypeLike = None) -> Segment:
        """`dtype` says how to read bytes that have no type of their own."""
        described = self._find(name)
        if described.shape is not None:
            raise InvalidArgument(f"{name!r} is an array, and no segment; use array()")
        return Segment(self._service.gateway, self.name, described, dtype)

    def batch(self) -> Batch:
        return Batch(self._service.gateway)

    def send(self, to: int | str, opcode: int, words: Iterable[int] = (),
             data: bytes = b"") -> list[int]:
        """Sends a tagged message to a rank or a named group, and returns the ranks that have it."""
        address = {"group" if isinstance(to, str) else "rank": to}
        request = gateway.SendRequest(job=self.name, opcode=opcode, words=words, data=data,
                                      **address)
        if (size := 8 * len(request.words) + len(request.data)) > MAX_MESSAGE_BYTES:
            raise InvalidArgument(
                f"the message has {size} bytes; the limit is {MAX_MESSAGE_BYTES} (64 KiB)")
        return list(self._service.gateway.call("Send", request, True).ranks)

    def _list(self, name: str) -> list[Exposure]:
        request = gateway.ListExposuresRequest(job=self.name, name=name)
        return [Exposure.from_message(message)
                for page in self._service.gateway.pages("ListExposures", request)
                for message in page.exposures]

    def _find(self, name: str) -> Exposure:
        if not name:
            raise InvalidArgument("the name is empty")
        return self._list(name)[0]


class Client:
    """`connect` makes one. Any thread may use it and what it gives, but no forked child."""

    def __init__(self, line: Line | None) -> None:
        self._given = None if line is None else _Service(line)
        self._embedded: dict[Any, _Service] = {}

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # An exception that is under way explains a batch that has not run.
        with suppress(Error) if failure else suppress():
            self.close()

    def close(self) -> None:
        """Raises, once all is closed, if a batch with writes was never run."""
        services = [self._given] if self._given else self._embedded.values()
        for service in services:
            service.close()
        for service in services:
            service.gateway.unrun.check(closing=True)

    def jobs(self, include_ended: bool = False) -> list[JobInfo]:
        return [JobInfo.from_message(job)
                for service in self._services()
                for page in service.admin.pages(
                    "ListJobs", admin.ListJobsRequest(include_ended=include_ended))
                for job in page.jobs]

    def job(self, name: str) -> Job:
        if self._given:
            return Job(self._given, name)
        services = [service for service in self._services() if service.has(name)]
        if not services:
            raise NotFound(f"you have no job {name!r} with an embedded control service on this "
                           "host; for another, give connect() an address")
        if len(services) > 1:
            addresses = ", ".join(service.admin.access.address for service in services)
            raise Error(f"several of your jobs are called {name!r}; connect to one of {addresses}")
        return Job(services[0], name)

    def why(self, job: str) -> str:
        return self.job(job).why()

    def _services(self) -> list[_Service]:
        if self._given:
            return [self._given]
        self._embedded = {access: self._embedded.get(access) or _Service(Line(access))
                          for access in embedded_services()}
        return list(self._embedded.values())


def connect(address: str | None = None, token: str | None = None) -> Client:
    """Connects to a gateway, or to a control service, which knows its gateways.

    Without an address it takes FARSIDE_GATEWAY, else FARSIDE_CONTROL, else the services embedded in
    your jobs on this host. Without a token it takes FARSIDE_TOKEN, else FARSIDE_TOKEN_FILE, else
    your token file. The FARSIDE_TLS_ variables mean what they do to the `farside` command.
    """
    address = address or setting("FARSIDE_GATEWAY") or setting("FARSIDE_CONTROL")
    if not address:
        return Client(None)
    line = Line(access_to(address, token))
    line.call("FindGateways", admin.FindGatewaysRequest())  # A wrong address or token shows here.
    return Client(line)
