"""What it costs to outlive a host: the time to recover, a checkpoint beside a put, and a job that
asks for it beside one that does not."""

import re
import statistics
import time

from cluster import Cluster, Job
from processes import BUILD
from rows import format_time

PROGRAM = BUILD / "tests/bin/bench_survival"
HOST_TIMEOUT = 2
WAYS = (("kill_rank", 1, "a rank is killed", 0.5), ("kill_all", 0, "all of host 0 is killed", 0.5),
        ("power_off", 1, "a host loses its power", HOST_TIMEOUT + 0.5),
        ("power_off", 0, "host 0 loses its power", HOST_TIMEOUT + 0.5))
WORK = {"barrier": "barrier", "call": "call and result", "lock": "remote lock and unlock",
        "put": "1 MiB put"}


def recovery_time(cluster: Cluster, way: str, victim: int) -> float:
    with Job(cluster, PROGRAM, "recovery", ranks=1, timeout=f"{HOST_TIMEOUT}s") as job:
        job.all_say("ready")
        start = time.monotonic()
        getattr(job, way)(victim)
        return max(int(job.hosts[host].says(r"back (\d+)")) for host in range(3)
                   if host != victim) / 1e9 - start


def times_of(cluster: Cluster, what: str) -> dict[str, float]:
    with Job(cluster, "sh", "-c", f"exec taskset -c $FARSIDE_RANK {PROGRAM} {what}", hosts=2,
             ranks=1) as job:
        assert job.ends((0, 1)) == [0, 0], job.output()
        return {name: float(value) for name, value in re.findall(r"^(\w+) ([\d.]+)$", job.output(),
                                                                 re.M)}


def report(title: str, pairs: list[tuple[float, float]], most: float) -> int:
    """Of the round with the median ratio. Returns 1 for a miss."""
    pairs = sorted(pairs, key=lambda pair: pair[0] / pair[1])
    least, ratio, greatest = (pairs[at][0] / pairs[at][1] for at in (0, len(pairs) // 2, -1))
    own, other = pairs[len(pairs) // 2]
    print(f"| {title} | {format_time(own)} | {format_time(other)} | {ratio:.2f} | "
          f"{least:.2f}-{greatest:.2f} | {most:g} | {'met' if ratio <= most else 'MISSED'} |")
    return ratio > most


def check_survival(rounds: int) -> int:
    """Returns how many figures miss their targets."""
    misses = 0
    with Cluster(3) as cluster:
        print("| Fault | Back at work | Worst | Target | |\n|---|---|---|---|---|")
        for way, victim, title, most in WAYS:
            times = [recovery_time(cluster, way, victim) for _ in range(rounds)]
            misses += max(times) > most
            print(f"| {title} | {statistics.median(times):.3f} s | {max(times):.3f} s | "
                  f"{most:g} s | {'met' if max(times) <= most else 'MISSED'} |", flush=True)

        print(
            "\n| Work | Time | Beside | Ratio | Range | Target | |\n|---|---|---|---|---|---|---|")
        runs = [times_of(cluster, "checkpoint") for _ in range(rounds)]
        for size in (1, 64):
            misses += report(f"a checkpoint of {size} MiB for each rank, beside a put",
                             [(run[f"save_{size}"], run[f"put_{size}"]) for run in runs], 1.5)
        # A difference of 2% needs more rounds than the others.
        pairs = [(times_of(cluster, "surviving"), times_of(cluster, "plain"))
                 for _ in range(3 * rounds)]
        for name, title in WORK.items():
            misses += report(f"{title}, with `survive` and without",
                             [(own[name], other[name]) for own, other in pairs], 1.02)
    return misses
