"""Writes the dashboards to grafana/, or to the folder that is given."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from panels import Json, dashboard, job_ranking, lines, rank_map, section, stat, variable

JOB = "farside_job=~`${job:regex}`"
GATEWAY = "instance=~`${gateway:regex}`"


def rate(by: str, name: str, labels: str = "") -> str:
    return f"sum by ({by}) (rate(farside_{name}{{{labels}}}[$__rate_interval]))"


def quantiles(name: str, labels: str = "") -> dict[str, str]:
    return {title: f"histogram_quantile({share}, {rate('le', name + '_bucket', labels)})"
            for title, share in (("median", 0.5), ("99th percentile", 0.99))}


def fleet() -> Json:
    calls = 'grpc_service=~"AdminService|BootstrapService"'
    jobs = '{__name__=~"farside_control_job_(ranks|startup_seconds)"}'
    choice = variable("job", "Job", jobs, "farside_job", True)
    ranks = f"sum by (farside_job) (farside_control_job_ranks{{{JOB}}})"
    waiting = f"{rate('farside_job', 'control_job_wait_seconds_total', JOB)} / {ranks}"
    # A rate over 5 minutes would count the time before a job began as time without waits.
    lately = f"avg_over_time(({waiting})[5m:5s]) and {ranks} or 0 * {ranks}"
    return dashboard("Fleet", "All jobs of a control service.", choice, [
        stat("Running jobs", "Jobs whose ranks have all joined.", "short",
             'sum(farside_control_jobs{state="running"})'),
        stat("Running ranks", "The ranks of those jobs.", "short",
             'sum(farside_control_ranks{state="running"})'),
        stat("Awaited ranks", "Ranks that a starting job still waits for.", "short",
             'sum(farside_control_ranks{state="awaited"})'),
        stat("Failed jobs", "Jobs that have failed, were aborted or have called exit with a code "
             "other than 0 in the time shown.", "short",
             "round(sum(increase(farside_control_jobs_ended_total"
             '{outcome!~"finished|exit"}[$__range])))'),
        job_ranking("Jobs by time spent waiting", "The share of their ranks' time in the last 5 "
                    "minutes, for the 15 live jobs with the most. Click one for its dashboard.",
                    f"sort_desc(topk(15, clamp_max({lately}, 1)))"),
        lines("Jobs by state", "Jobs that have an agent attached.", "short",
              {"{{state}}": "sum by (state) (farside_control_jobs)"}, stacked=True),
        lines("Endings by cause", "Jobs that have ended in the last 5 minutes; farside why "
              "explains each.", "short",
              {"{{outcome}}": "round(sum by (outcome) "
                              "(increase(farside_control_jobs_ended_total[5m]))) > 0"}, True),
        lines("Losses and recoveries", "Of jobs that survive lost hosts, in the last 5 minutes.",
              "short", {"{{event}}": "round(sum by (event) "
                                     "(increase(farside_control_host_events_total[5m])))"}),
        lines("Missing hosts by job", "Lost, and not replaced yet.", "short",
              {"{{farside_job}}": f"topk(10, farside_control_job_missing_hosts{{{JOB}}})"}),
        lines("Traffic by transport", "All jobs, those too short to be scraped included.", "Bps",
              {"{{transport}}": rate("transport", "control_operation_bytes_total")}, True),
        lines("Traffic by job", "The ten busiest of the chosen jobs.", "Bps",
              {"{{farside_job}}":
               f"topk(10, {rate('farside_job', 'control_job_operation_bytes_total', JOB)})"}),
        lines("Bytes by job", "All that the ten largest of the chosen jobs have moved. One that "
              "has ended stays for 5 minutes, however short it was.", "bytes",
              {"{{farside_job}}": "topk(10, sum by (farside_job) "
                                  f"(farside_control_job_operation_bytes_total{{{JOB}}}))"}),
        lines("Segment memory by job", "The ten largest of the chosen jobs.", "bytes",
              {"{{farside_job}}": f"topk(10, farside_control_job_segment_bytes{{{JOB}}})"}),
        lines("Start-up time", "From a job's first call until all its ranks have joined.", "s",
              quantiles("control_startup_seconds")),
        lines("Control calls by code", "gRPC calls of agents, gateways and commands.", "reqps",
              {"{{code}}": rate("code", "grpc_calls_total", calls)}),
        lines("Control call latency", "Without streams and barriers, which wait by design.", "s",
              quantiles("grpc_call_seconds", calls + ',method!~"Attach|Barrier|WatchJobs"')),
    ])


def job() -> Json:
    # The other causes do not wait for another rank's program to get somewhere.
    # In a large job a host's ranks share their series, and the one that waits least stands for all.
    meeting = "({} or {})".format(
        rate("rank", "least_wait_seconds_total", JOB),
        rate("rank", "wait_seconds_total", JOB + ',cause!~"completion|mutex|control"'))
    ranks = f"sum(farside_ranks{{{JOB}}})"

    def either(query: Callable[[str], str]) -> str:
        """From the agents' series if they are scraped, and else from the control service's."""
        return f"({query('')} or {query('control_job_')})"

    def total(name: str) -> str:
        return either(lambda source: f"sum(farside_{source}{name}{{{JOB}}})")

    def waiting(by: str) -> str:
        return either(lambda source: f"{rate(by, source + 'wait_seconds_total', JOB)} / "
                                     f"scalar(sum(farside_{source}ranks{{{JOB}}}))")

    def traffic(by: str, name: str) -> str:
        return either(lambda source: rate(by, source + name, JOB))

    jobs = '{__name__=~"farside_ranks|farside_control_job_(ranks|startup_seconds)"}'
    choice = variable("job", "Job", jobs, "farside_job", False)
    heading = "Rank by rank: these panels need FARSIDE_METRICS on the job"
    return dashboard("Job", "One job: as a whole, and rank by rank.", choice, [
        stat("Ranks", "The job's size; where agents are scraped, their ranks.", "short",
             total("ranks")),
        stat("Time waiting", "The share of all ranks' time.", "percentunit",
             f"clamp_max({waiting('')} >= 0, 1)"),
        stat("Traffic", "In the operations started.", "Bps", traffic("", "operation_bytes_total")),
        stat("Segment memory", "Summed over the ranks.", "bytes", total("segment_bytes")),
        lines("Waiting by cause", "The share of all ranks' time.", "percentunit",
              {"{{cause}}": waiting("cause") + " > 0"}, stacked=True),
        lines("Missing hosts", "Those that the job has lost and not replaced.", "short",
              {"hosts": either(lambda source: f"max(farside_{source}missing_hosts{{{JOB}}})")}),
        lines("Operations", "Started, by kind and transport.", "ops",
              {"{{kind}} over {{transport}}":
               traffic("kind, transport", "operations_total") + " > 0"}),
        lines("Bytes", "In the operations started, by kind and transport.", "Bps",
              {"{{kind}} over {{transport}}":
               traffic("kind, transport", "operation_bytes_total") + " > 0"}),
        *section(heading, "Needs a running job with FARSIDE_METRICS", [
            stat("Least time waiting", "The rank that the others wait for.", "percentunit",
                 f"bottomk(1, {meeting})", legend="rank {{rank}}", width=12),
            stat("Longest present wait", "If this grows, ask farside why.", "s",
                 f"max(farside_current_wait_seconds{{{JOB}}}) or 0 * {ranks}", width=12),
            rank_map("Stragglers", "Each rank's share of time in which it waits for no other. A "
                     "bright row among dark ones is a rank that the others wait for. A large job "
                     "has a row for each host, and shows the brightest 256.",
                     f"topk(256, clamp(1 - {meeting}, 0, 1))"),
            lines("Ranks by state", "Whether a rank waits in a Farside call.", "short",
                  {"{{state}}": f"sum by (state) (farside_ranks_by_state{{{JOB}}})"}, stacked=True),
            lines("Messages by handler", "The ten busiest handlers.", "ops",
                  {"{{handler}}": f"topk(10, {rate('handler', 'handler_messages_total', JOB)})"}),
            lines("Back-pressure", "Sends that had to wait for credit or room, on the ten ranks "
                  "with the most.", "ops",
                  {"rank {{rank}}":
                   f"topk(10, {rate('rank', 'back_pressure_stalls_total', JOB)})"}),
        ]),
    ])


def gateway() -> Json:
    calls = GATEWAY + ',grpc_service="GatewayService"'
    good = rate("", "grpc_calls_total", calls + ',code="OK"')
    choice = variable("gateway", "Gateway", 'farside_info{role="gateway"}', "instance", True)
    return dashboard("Gateway", "The gateways and their clients.", choice, [
        stat("Gateways", "Those that are scraped.", "short",
             f'count(farside_info{{role="gateway",{GATEWAY}}})'),
        stat("Calls in progress", "Subscriptions included. A gateway takes 256.", "short",
             f"sum(farside_gateway_calls_in_progress{{{GATEWAY}}})"),
        stat("Calls that succeed", "A client's own mistakes count against this.", "percentunit",
             f"{good} / {rate('', 'grpc_calls_total', calls)}"),
        stat("Dropped frames", "Frames that a subscriber was not ready for.", "ops",
             rate("", "gateway_dropped_frames_total", GATEWAY)),
        lines("Bytes", "Of jobs' memory.", "Bps",
              {"{{direction}}": rate("direction", "gateway_bytes_total", GATEWAY)}),
        lines("Latency", "Of whole calls, without subscriptions.", "s",
              quantiles("grpc_call_seconds", calls + ',method!="Subscribe"')),
        lines("Calls by method", "Calls that have ended.", "reqps",
              {"{{method}}": rate("method", "grpc_calls_total", calls)}, stacked=True),
        lines("Calls by code", "The gateway's manual says what each code means.", "reqps",
              {"{{code}}": rate("code", "grpc_calls_total", calls)}, stacked=True),
    ])


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "grafana"
    for make in (fleet, job, gateway):
        (folder / f"{make.__name__}.json").write_text(json.dumps(make(), indent=2) + "\n")
