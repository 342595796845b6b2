"""Connecting, and jobs."""

import os
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from typing import Any

from numpy.typing import DTypeLike

from farside._batch import Batch
from farside._discovery import access_to, embedded_services, setting
from farside._errors import Error, InvalidArgument, NotFound, Unavailable
from farside._gateways import Gateways
from farside._jobs import JobInfo, as_dict, list_jobs, make_filter, trace_of, watch
from farside._memory import Array, Exposure, Segment
from farside._wire import MAX_MESSAGE_BYTES, Line, admin, gateway


def _rank_range(ranks: int | range | None) -> dict[str, int] | None:
    if ranks is None:
        return None
    chosen = ranks if isinstance(ranks, range) else range(ranks, ranks + 1)
    if not chosen or chosen.step != 1:
        raise InvalidArgument(f"{chosen} is not one or more consecutive ranks")
    return {"first": chosen[0], "last": chosen[-1]}


def _replace_file(path: str | os.PathLike[str], parts: Iterable[bytes]) -> None:
    """Whole or not at all, and for its user alone."""
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        draft.touch(0o600)
        with draft.open("wb") as file:
            file.writelines(parts)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


class _Service:
    """A control service or a gateway."""

    def __init__(self, line: Line, control: Line | None = None) -> None:
        self.admin = line
        #: For the calls that a gateway does not pass on.
        self.control = control or line
        self.gateway = Gateways(line)

    def has(self, job: str) -> bool:
        try:
            self.admin.call("GetJob", admin.GetJobRequest(job=job))
            return True
        except (NotFound, Unavailable):
            return False

    def close(self) -> None:
        self.admin.close()
        self.control.close()
        self.gateway.close()


class Job:
    """A job's name. What is looked up through it belongs to the attempt that runs at that time.
    `info`, `status`, `why`, `stacks` and `abort` are for the latest, unless one has been chosen."""

    def __init__(self, service: _Service, name: str, attempt: int = 0) -> None:
        self._service = service
        self._attempt = attempt
        self.name = name

    def __repr__(self) -> str:
        return f"<farside.Job {self.name!r}>"

    def info(self) -> JobInfo:
        request = admin.GetJobRequest(job=self.name, attempt=self._attempt)
        return JobInfo.from_message(self._service.admin.call("GetJob", request).job)

    def status(self, ranks: int | range | None = None) -> dict[str, Any]:
        """What `farside status -o json` prints."""
        request = admin.DescribeJobRequest(job=self.name, attempt=self._attempt)
        record = self._service.control.call("DescribeJob", request).record
        chosen = _rank_range(ranks)
        states = self._ranks(ranks=chosen) if not JobInfo.from_message(record.job).has_ended else [
            rank for rank in record.ranks if chosen is None or (
                rank.rank <= chosen["last"] and
                chosen["first"] <= (rank.alike[-1].last if rank.alike else rank.rank))]
        return {"job": as_dict(record.job), "arguments": list(record.arguments),
                "hosts": list(record.hosts), "ranks": [as_dict(rank) for rank in states]}

    def why(self, ranks: int | range | None = None) -> str:
        """What it waits for, or how it ended, as `farside why` says it."""
        request = admin.DiagnoseJobRequest(job=self.name, attempt=self._attempt,
                                           ranks=_rank_range(ranks))
        return "\n".join(self._service.admin.call("DiagnoseJob", request).findings)

    def stacks(self, ranks: int | range | None = None) -> list[tuple[str, list[str]]]:
        """As `farside why --stacks`: such as `ranks 0-2`, and their frames from the innermost."""
        request = admin.DiagnoseJobRequest(job=self.name, attempt=self._attempt,
                                           ranks=_rank_range(ranks), include_stacks=True)
        groups = self._service.control.call("DiagnoseJob", request).stacks
        if not groups:
            raise Error("there are no stacks: the job has ended, or the service is too old")
        return [(group.ranks, list(group.stack.frames)) for group in groups]

    def trace(self, path: str | os.PathLike[str]) -> None:
        """Writes its ranks' recent waits for Perfetto, as `farside trace` does."""
        _replace_file(path, [trace_of(self._ranks(include_events=True)).encode()])

    def abort(self, reason: str = "") -> JobInfo:
        request = admin.AbortJobRequest(job=self.name, attempt=self._attempt, reason=reason)
        return JobInfo.from_message(self._service.control.call("AbortJob", request).job)

    def _ranks(self, **fields: Any) -> list[Any]:
        request = admin.ListRanksRequest(job=self.name, **fields)
        return [rank for page in self._service.control.pages("ListRanks", request)
                for rank in page.ranks]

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

    def __init__(self, line: Line | None, control: Line | None = None) -> None:
        self._given = None if line is None else _Service(line, control)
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

    def jobs(self, include_ended: bool = False, *, name: str | None = None,
             owner: str | None = None, user: str | None = None,
             states: str | Iterable[str] | None = None, since: datetime | timedelta | None = None,
             until: datetime | timedelta | None = None, failed: bool = False,
             limit: int | None = None) -> list[JobInfo]:
        """As `farside jobs`. `name` is a pattern, and a `timedelta` is that long ago."""
        chosen = make_filter(name, owner, user, states, since, until, failed)
        include_ended |= failed or any(given is not None for given in (states, since, until))
        return list(islice((job for service in self._services()
                            for job in list_jobs(service.admin, include_ended, chosen)), limit))

    def abort(self, *names: str, reason: str = "", name: str | None = None,
              owner: str | None = None, user: str | None = None,
              states: str | Iterable[str] | None = None) -> list[JobInfo]:
        """Ends the jobs of these names, or the live ones that a filter matches. If some are
        refused it ends the rest, and then raises the first refusal."""
        chosen = make_filter(name, owner, user, states)
        if bool(names) == (chosen is not None):
            raise InvalidArgument("give either names or a filter")
        jobs = [self.job(each) for each in names] or [
            Job(service, job.name, job.attempt) for service in self._services()
            for job in list_jobs(service.control, False, chosen) if not job.has_ended]
        ended, refusals = [], []
        for job in jobs:
            try:
                ended.append(job.abort(reason))
            except Error as refusal:
                refusals.append(refusal)
        if refusals:
            raise refusals[0]
        return ended

    def watch(self, name: str = "") -> Iterator[JobInfo]:
        """Each live job, and then each change, through restarts of the service. With a name it
        stops when the present or next attempt has ended. Without one it needs an address."""
        if not name and not self._given:
            raise InvalidArgument("to watch all jobs, give connect() a control service's address")
        service = self._given or self.job(name)._service
        for job in watch(service.control, name, resumes=service is self._given):
            yield job
            if name and job.has_ended and not self._comes_back(service, job):
                return

    @staticmethod
    def _comes_back(service: _Service, job: JobInfo) -> bool:
        # Agents call again within half a second.
        for _ in range(12 if job.state == "abandoned" else 0):
            time.sleep(0.25)
            with suppress(Unavailable):
                if Job(service, job.name, job.attempt).info().state != "abandoned":
                    return True
        return False

    def backup(self, path: str | os.PathLike[str]) -> None:
        """Copies the control service's history, as `farside backup` does."""
        if not self._given:
            raise InvalidArgument("an embedded control service has no history")
        parts = self._given.control.stream("BackUpHistory", admin.BackUpHistoryRequest())
        _replace_file(path, (part.data for part in parts))

    def access(self) -> dict[str, Any]:
        """What its token may do, the service's release, and whether its history is written."""
        if not self._given:
            raise InvalidArgument("give connect() a control service's address")
        return as_dict(self._given.control.call("GetAccess", admin.GetAccessRequest()))

    def job(self, name: str, attempt: int = 0) -> Job:
        if self._given:
            return Job(self._given, name, attempt)
        services = [service for service in self._services() if service.has(name)]
        if not services:
            raise NotFound(f"you have no job {name!r} with an embedded control service on this "
                           "host; for another, give connect() an address")
        if len(services) > 1:
            addresses = ", ".join(service.admin.access.address for service in services)
            raise Error(f"several of your jobs are called {name!r}; connect to one of {addresses}")
        return Job(services[0], name, attempt)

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
    control = setting("FARSIDE_CONTROL") if not address and setting("FARSIDE_GATEWAY") else ""
    address = address or setting("FARSIDE_GATEWAY") or setting("FARSIDE_CONTROL")
    if not address:
        return Client(None)
    line = Line(access_to(address, token))
    line.call("FindGateways", admin.FindGatewaysRequest())  # A wrong address or token shows here.
    return Client(line, Line(access_to(control, token)) if control else None)
