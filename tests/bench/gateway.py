"""Measures the gateway beside gRPC calls that do nothing."""

import statistics
import subprocess
import time
from types import SimpleNamespace

import numpy as np

from contenders import fastest_lines
from farside._wire import gateway
from rows import format_time
from processes import BUILD, HEAT
from scene import Scene


def timed(count, call):
    began = time.perf_counter_ns()
    for _ in range(count):
        call()
    return (time.perf_counter_ns() - began) / count


PROGRAM = BUILD / "tests/bin/bench_gateway"


def from_cpp(scene, bare):
    return fastest_lines(subprocess.run([PROGRAM, scene.gateway.address, bare.address],
                                        check=True, stdout=subprocess.PIPE, text=True).stdout)


def from_python(scene, bare):
    big, line, bare_line = scene.job.array("big"), scene.line(), scene.line(bare)
    zeros = gateway.GetRequest(region={"bytes": {"length": big.nbytes}})
    line.call("Ping", gateway.PingRequest())
    return {
        "bare_stream": timed(1, lambda: sum(len(one.data)
                                            for one in bare_line.stream("Get", zeros))),
        "read": timed(1, lambda: np.asarray(big)),
        "empty_call": timed(2000, lambda: line.call("Ping", gateway.PingRequest())),
        "element": timed(2000, lambda: big[5, 7])}


def median_pair(samples, bare, own):
    """The two times of the round with the median ratio."""
    ordered = sorted(samples, key=lambda times: times[bare] / times[own])
    middle = ordered[(len(ordered) - 1) // 2]
    return middle[bare], middle[own]


def heat_slowdown(scene):
    """Seconds with and without reads take turns, since the machine's speed drifts."""
    job = scene.launch("heat", HEAT, "--forever", 1024, 1024, hosts=1, bind="auto")
    scene.launchers[0].says("exposes temperature")
    grid, steps = job.array("temperature"), job.segment("steps")[0]

    def pace(reading):
        first, began = steps[0], time.perf_counter()
        for tenth in range(1, 11):
            if reading:
                grid[448:576]
            time.sleep(max(0, began + tenth / 10 - time.perf_counter()))
        return (steps[0] - first) / (time.perf_counter() - began)

    return statistics.median(pace(False) / pace(True) for _ in range(25)) - 1


def check_gateway(rounds):
    """Prints its rows, and returns how many miss."""
    verdicts = []

    def report(*cells, met):
        verdicts.append(met)
        print("|", " | ".join([*cells, "met" if met else "MISSED"]), "|", flush=True)

    print("| Work | Gateway | Bare gRPC | Ratio | Target | |\n|---|---|---|---|---|---|")
    with Scene() as scene, subprocess.Popen([PROGRAM], stdin=subprocess.PIPE,
                                            stdout=subprocess.PIPE, text=True) as server:
        bare_server = SimpleNamespace(address=server.stdout.readline().strip())
        scene.start_services().exhibit(1024, hosts=1)
        for language, measure in (("C++", from_cpp), ("Python", from_python)):
            samples = [measure(scene, bare_server) for _ in range(rounds)]
            bare, read = median_pair(samples, "bare_stream", "read")
            empty, element = median_pair(samples, "empty_call", "element")
            report(f"read 1 GiB, from {language}", format_time(read), format_time(bare),
                   f"{bare / read:.2f} of the speed", "0.7", met=bare / read >= 0.7)
            report(f"read one element, from {language}", format_time(element), format_time(empty),
                   f"{element / empty:.2f}x the time", "1.5x", met=element / empty <= 1.5)
        scene.finish()
        slowdown = heat_slowdown(scene)
        report("`heat`, while 1 MiB is read ten times a second", "", "", f"{slowdown:.1%} slower",
               "3%", met=slowdown < 0.03)
    return verdicts.count(False)
