"""Jobs as a control service tells of them."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from typing import Any

from google.protobuf.json_format import MessageToDict  # type: ignore

from farside._errors import Error, Exhausted, InvalidArgument, Unavailable
from farside._wire import Line, admin

# As in services/cli/watch.cpp.
_SERVICE_TIMEOUT = 300.0
_REDIAL_PAUSE = 0.25
_OVERLAP = timedelta(seconds=10)
_STATES = ["joining", "running", "finished", "exited", "failed", "abandoned"]


def _time_of(message: Any, name: str) -> datetime | None:
    if not message.HasField(name):
        return None
    stamp = getattr(message, name)
    return datetime.fromtimestamp(stamp.seconds, timezone.utc).replace(
        microsecond=stamp.nanos // 1000)


def _detail(default: Any) -> Any:
    return field(default=default, compare=False)


@dataclass(frozen=True)
class JobInfo:
    """One attempt of a job. `state` is `joining`, `running`, `finished` and so on."""

    name: str
    attempt: int
    state: str
    size: int
    hosts: int = _detail(0)
    owner: str = _detail("")
    user: str = _detail("")
    program: str = _detail("")
    directory: str = _detail("")
    slurm_job: str = _detail("")
    kubernetes_pod: str = _detail("")
    start_time: datetime | None = _detail(None)
    end_time: datetime | None = _detail(None)
    exit_code: int | None = _detail(None)
    #: Why it has failed or exited.
    message: str = _detail("")
    #: The lines for its latest losses and recoveries of hosts, the oldest first.
    events: tuple[str, ...] = _detail(())

    @property
    def has_ended(self) -> bool:
        return self.state not in ("joining", "running")

    @staticmethod
    def from_message(job: Any) -> "JobInfo":
        state = admin.JobState.Name(job.state).removeprefix("JOB_STATE_").lower()
        origin = job.origin
        code = job.outcome.exit_code if job.HasField("outcome") or state == "finished" else None
        return JobInfo(job.name, job.attempt, state, job.size, job.hosts, job.owner, origin.user,
                       origin.program, origin.directory, origin.slurm_job, origin.kubernetes_pod,
                       _time_of(job, "start_time"), _time_of(job, "end_time"), code,
                       job.outcome.message, tuple(event.message for event in job.losses.events))


def make_filter(name: str | None = None, owner: str | None = None, user: str | None = None,
                states: str | Iterable[str] | None = None,
                since: datetime | timedelta | None = None,
                until: datetime | timedelta | None = None, failed: bool = False) -> Any:
    """A `JobFilter`, or None if nothing is given."""
    listed = None if states is None else [states] if isinstance(states, str) else list(states)
    if "" in (name, owner, user) or listed == []:
        raise InvalidArgument("a filter is empty, and would allow every job")
    if unknown := [state for state in listed or () if state.lower() not in _STATES]:
        raise InvalidArgument(f"{unknown[0]!r} is none of {', '.join(_STATES)}")
    made = admin.JobFilter(name=name, owner=owner, user=user, unsuccessful=failed,
                           states=[f"JOB_STATE_{state.upper()}" for state in listed or ()])
    for key, given in (("since", since), ("until", until)):
        if given is not None:
            moment = datetime.now(timezone.utc) - given if isinstance(given, timedelta) else given
            getattr(made, key).FromMicroseconds(round(moment.timestamp() * 1e6))
    return made if made.ListFields() else None


def list_jobs(line: Line, include_ended: bool, chosen: Any) -> Iterator[JobInfo]:
    for page in line.pages("ListJobs",
                           admin.ListJobsRequest(include_ended=include_ended, filter=chosen)):
        if chosen is not None and not page.filtered:
            raise Error(f"the service at {line.access.address} is too old for filters; upgrade it")
        yield from map(JobInfo.from_message, page.jobs)


def as_dict(message: Any) -> dict[str, Any]:
    """As `-o json` has it."""
    return dict(MessageToDict(message, True))


def trace_of(ranks: list[Any]) -> str:
    """In the Trace Event format, as services/agent/trace_format.cpp writes it."""
    origin = min((event.start_time.ToNanoseconds() for rank in ranks for event in rank.events),
                 default=0)
    events: list[dict[str, Any]] = []
    for rank in ranks:
        process = rank.rank + 1
        events += [{"ph": "M", "name": what, "pid": process, "tid": 2 * process + track,
                    "args": {"name": name}}
                   for what, track, name in (("process_name", 0, f"rank {rank.rank} ({rank.host})"),
                                             ("thread_name", 0, "waits"),
                                             ("thread_name", 1, "messages"))]
        events += [{"ph": "X", "name": event.name, "cat": event.category, "pid": process,
                    "tid": 2 * process + event.HasField("peer"),
                    "ts": (event.start_time.ToNanoseconds() - origin) / 1000,
                    "dur": max(event.duration.ToNanoseconds(), 1) / 1000,
                    "args": {"peer": event.peer} if event.HasField("peer") else {}}
                   for event in rank.events]
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": events})


class _News:
    """Gives each change of a job once, however often a service sends it."""

    def __init__(self) -> None:
        self.start: datetime | None = None
        #: The last that was given, its count of events, and whether the job may yet come back.
        self._shown: dict[tuple[str, datetime | None], tuple[JobInfo, int, bool]] = {}

    def of(self, job: Any) -> Iterator[JobInfo]:
        now = JobInfo.from_message(job)
        key = (now.name, now.start_time)
        before, told, revocable = self._shown.get(key, (None, 0, False))
        reached = _STATES.index(before.state) if before else -1
        for state, began in (("joining", now.start_time), ("running", _time_of(job, "run_time"))):
            if (reached < _STATES.index(state) < _STATES.index(now.state) and began and self.start
                    and began >= self.start):
                yield replace(now, state=state, end_time=None, exit_code=None, message="",
                              events=())
        if _STATES.index(now.state) < reached and not revocable:
            return
        count = job.losses.lost + job.losses.recovered + job.losses.rejoined
        self._shown[key] = (now, max(count, told), now.state == "abandoned" or job.outcome.presumed)
        if _STATES.index(now.state) != reached or count > told:
            yield now

    def forget_before(self, moment: datetime) -> None:
        self._shown = {key: shown for key, shown in self._shown.items()
                       if not shown[0].end_time or shown[0].end_time >= moment}


def watch(line: Line, name: str, resumes: bool) -> Iterator[JobInfo]:
    """With `resumes`, it waits for a service that has gone."""
    request = admin.WatchJobsRequest(job=name, resumable=True)
    news = _News()
    heard_until = lost_at = None
    while True:
        try:
            # A channel that has failed would wait out its back-off.
            with closing(Line(line.access)) if lost_at else nullcontext(line) as current:
                for response in current.stream("WatchJobs", request):
                    lost_at = None
                    if response.HasField("job"):
                        yield from news.of(response.job)
                    if moment := _time_of(response, "time"):
                        news.start, heard_until = news.start or moment, moment
                        news.forget_before(moment - timedelta(seconds=_SERVICE_TIMEOUT))
            return
        except (Unavailable, Exhausted):
            lost_at = lost_at or time.monotonic()
            if not (resumes and news.start and heard_until) or (
                    time.monotonic() > lost_at + _SERVICE_TIMEOUT):
                raise
        request.since.FromMicroseconds(
            round(max(news.start, heard_until - _OVERLAP).timestamp() * 1e6))
        time.sleep(_REDIAL_PAUSE)
