"""Runs Farside, the packaged peers and the floors. A result is nanoseconds by benchmark name."""

import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from programs import MPI_NAMES, build_programs
from rows import GA, Setting

Times = dict[str, float]
Contender = Callable[[str], Times]

DEADLINE_SECONDS = 60
LOOPBACK = {"UCX_NET_DEVICES": "lo"}
# Segments as large as Farside's own, and no rendezvous, are UCX's best settings over TCP too.
UCX_TUNED = {"UCX_TCP_TX_SEG_SIZE": "132k", "UCX_TCP_RX_SEG_SIZE": "132k", "UCX_RNDV_THRESH": "inf"}


def start(command: list[str], variables: dict[str, str] | None = None) -> subprocess.Popen[str]:
    return subprocess.Popen(
        command, env=os.environ | LOOPBACK | (variables or {}), text=True,
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)


def variables_of(setting: Setting) -> dict[str, str]:
    return {"UCX_NET_DEVICES": setting.device,
            "FARSIDE_ENCRYPTION": "on" if setting.encrypted else "off"}


def mpirun(mpi: str, setting: Setting) -> tuple[list[str], dict[str, str]]:
    """The command, less its program, and the variables for it."""
    binding = "core" if setting.ranks <= 2 else "none"
    variables = variables_of(setting)
    if mpi == "openmpi":
        command = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "--bind-to", binding,
                   "--mca", "oob_tcp_if_include", "lo", "--mca", "btl_tcp_if_include",
                   setting.device]
        if setting.tcp:
            command += ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "osc", "pt2pt"]
    else:
        command = ["mpirun.mpich", "-hosts", "127.0.0.1", "-iface", "lo", "-bind-to", binding]
        if setting.tcp:
            variables |= {"MPIR_CVAR_NOLOCAL": "1", "UCX_TLS": "tcp,self"}
    return [*command, "-n", str(setting.ranks)], variables


def output_of(*processes: subprocess.Popen[str]) -> str:
    """What the first process printed, once all have succeeded."""
    try:
        results = [process.communicate(timeout=DEADLINE_SECONDS) for process in processes]
    finally:
        for process in processes:
            process.terminate()
            process.wait()
    for process, (out, err) in zip(processes, results):
        if process.returncode != 0:
            raise subprocess.CalledProcessError(process.returncode, process.args, out, err)
    return results[0][0]


@contextmanager
def busy_core() -> Iterator[None]:
    core = str(min(os.sched_getaffinity(0)))
    with start(["taskset", "-c", core, "timeout", "600", "sha256sum", "/dev/zero"]) as process:
        try:
            yield
        finally:
            process.terminate()


def fastest_lines(text: str) -> Times:
    times: Times = {}
    for words in (line.split() for line in text.splitlines()):
        if len(words) == 2:
            times[words[0]] = min(float(words[1]), times.get(words[0], float("inf")))
    return times


def python_program(script: str, name: str) -> list[str]:
    return [sys.executable, "-B", str(Path(__file__).parent / "python" / script), name]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def times_from(run: Callable[[], str], name: str) -> Times:
    """What a program prints, or for `start_end` how long it runs."""
    began = time.perf_counter_ns()
    text = run()
    return {name: time.perf_counter_ns() - began} if name == "start_end" else fastest_lines(text)


class Contenders:
    """The programs of one build folder."""

    def __init__(self, build: Path) -> None:
        self.build = build
        self.binary = str(build / "bin/farside")
        self.programs = build / "tests/bin"
        build_programs(build, self.programs)

    def launch(self, setting: Setting, program: list[str]) -> str:
        if not setting.tcp:
            return output_of(start([self.binary, "run", "-n", str(setting.ranks), "--", *program]))
        control = f"127.0.0.1:{free_port()}"
        return output_of(*(
            start([self.binary, "run", "--hosts", "2", "--host-index", str(host), "--control",
                   control, "--embed-control", "--job", "bench", "-n", "1", "--", *program],
                  variables_of(setting))
            for host in range(2)))

    def farside(self, setting: Setting, name: str) -> Times:
        report = self.launch(
            setting, [self.binary, "bench", "--as-rank", "-o", "json", "--only", name])
        return {row["name"]: row["nanoseconds"] for row in json.loads(report)["results"]}

    def through(self, kind: str, setting: Setting, name: str) -> Times:
        if kind == "python":
            return fastest_lines(self.launch(setting, python_program("with_farside.py", name)))
        if program := {"gasnet": "farside_gasnet", "gasnetex": "farside_gasnetex",
                       "whole": "bench_whole"}.get(kind):
            return times_from(lambda: self.launch(setting, [str(self.programs / program), name]),
                              name)
        transport = {"FARSIDE_TRANSPORT": "tcp" if setting.tcp else "auto"}
        return self.mpi("openmpi", f"farside_{kind}", setting, transport, name)

    def idle_share(self, setting: Setting) -> float:
        return float(self.launch(setting, [str(self.programs / "bench_idle")]))

    def floor(self, setting: Setting, name: str) -> Times:
        command = [str(self.programs / "bench_floors"), name]
        command += [f"tcp={setting.address}"] if setting.tcp else []
        return fastest_lines(output_of(start(command)))

    def peers(self, kind: str, setting: Setting, name: str) -> Iterator[tuple[str, Contender]]:
        """Each way to run a kind of peer, with its name."""
        if kind == "floor":
            yield "floor", partial(self.floor, setting)
        elif kind == "python":
            # Debian builds its mpi4py for this MPI only. On one host it has two kinds of window.
            for windows in ({},) if setting.tcp else ({}, {"OMPI_MCA_osc": "sm"}):
                yield "mpi4py on Open MPI", partial(self.mpi4py, "openmpi", setting, windows)
        elif kind == "ucx":
            yield "ucx_perftest", partial(self.perftest, variables_of(setting))
            yield "ucx_perftest", partial(self.perftest, variables_of(setting) | UCX_TUNED)
        else:
            for mpi, title in MPI_NAMES.items():
                # MPICH never yields a core, and takes thousands of times longer when crowded.
                if mpi == "mpich" and setting.ranks > 4:
                    continue
                run = partial(self.mpi, mpi, f"peer_{kind}", setting)
                # Without this, Global Arrays on MPICH get wrong sums.
                mend = {"ARMCI_USE_WIN_ALLOCATE": "0"} if (kind, mpi) == (*GA, "mpich") else {}
                if mpi == "mpich" and name == "fetch_add_busy":
                    yield f"{title} with a progress thread", partial(
                        run, {"MPIR_CVAR_ASYNC_PROGRESS": "1"})
                for tuning in ({}, UCX_TUNED) if setting.tcp and mpi == "mpich" else ({},):
                    if kind in ("mpi", "whole"):
                        yield title, partial(run, tuning)
                        continue
                    for method in ("DIRECT", "IOV"):
                        yield f"ARMCI-MPI on {title}", partial(
                            run, tuning | mend | {"ARMCI_STRIDED_METHOD": method})

    def mpi(self, mpi: str, program: str, setting: Setting, tuning: dict[str, str],
            name: str) -> Times:
        command, variables = mpirun(mpi, setting)
        command += [str(self.programs / f"{program}_{mpi}"), name]
        return times_from(lambda: output_of(start(command, tuning | variables)), name)

    @staticmethod
    def mpi4py(mpi: str, setting: Setting, tuning: dict[str, str], name: str) -> Times:
        command, variables = mpirun(mpi, setting)
        return fastest_lines(output_of(
            start(command + python_program("with_mpi4py.py", name), tuning | variables)))

    @staticmethod
    def perftest(tuning: dict[str, str], name: str) -> Times:
        def nanoseconds(test: str, size: int, count: int) -> float:
            port = str(free_port())
            variables = tuning | {"UCX_TLS": "tcp,self"}
            first, last = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
            server = start(
                ["stdbuf", "-oL", "ucx_perftest", "-p", port, "-c", str(last)], variables)
            assert server.stdout is not None
            for line in server.stdout:
                if "Waiting for connection" in line:
                    break
            client = start(
                ["ucx_perftest", "127.0.0.1", "-p", port, "-c", str(first), "-t", test, "-s",
                 str(size), "-n", str(count), "-w", str(count // 10), "-f", "-v"], variables)
            # The columns: iterations, then the typical, recent and overall microseconds for each.
            return float(output_of(client, server).splitlines()[-1].split(",")[3]) * 1000

        if name == "request_reply":
            return {name: 2 * nanoseconds("ucp_am_lat", 8, 10_000)}
        return {name: nanoseconds("ucp_am_bw", 4 << 20, 100)}


def try_peer(title: str, run: Contender, name: str) -> Times:
    """A peer that fails gives no times."""
    try:
        return run(name)
    except subprocess.SubprocessError as error:
        print(f"{title} has failed: {error}", file=sys.stderr)
        return {}
