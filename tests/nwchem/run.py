"""Runs inputs from NWChem's QA folder with the programs that build.sh has made. It checks Farside's
results by NWChem's own comparison, and then times it beside ARMCI-MPI. Nothing else should run
meanwhile. Exits with 1 if a result differs or a target is missed."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from contenders import UCX_TUNED, mpirun
from programs import MPI_NAMES
from rows import SAME_HOST, TCP, Setting

# SCF and its gradient, DFT's, MP2's, MP2 with an ECP, and CCSD(T) optimisations.
INPUTS = ("h2o", "dft_he2+", "h2mp2", "auh2o", "n2_ccsd")
LAYOUTS = {"1 rank": replace(SAME_HOST, ranks=1), "2 ranks": SAME_HOST,
           "4 ranks": replace(SAME_HOST, ranks=4), "two hosts": TCP}
TCP_TARGETS = {"n2_ccsd": 2.5, "dft_he2+": 2.5}


class WrongResult(Exception):
    pass


@dataclass(frozen=True)
class Program:
    folder: Path
    mpi: str
    armci: str
    tuning: tuple[tuple[str, str], ...] = ()

    def seconds(self, name: str, setting: Setting, limit: float = 900) -> float:
        """Raises WrongResult unless the output agrees with the stored one."""
        source = self.folder / "source"
        stored = source / "QA/tests" / name / name
        command, variables = mpirun(self.mpi, setting)
        variables |= {"NWCHEM_BASIS_LIBRARY": f"{source}/src/basis/libraries/",
                      "OMP_NUM_THREADS": "1", "FARSIDE_LISTEN": "127.0.0.1:0",
                      "FARSIDE_TRANSPORT": "tcp" if setting.tcp else "auto"} | dict(self.tuning)
        command += [str(self.folder / f"nwchem-{self.mpi}-{self.armci}"), f"{stored}.nw"]
        with tempfile.TemporaryDirectory() as scratch, open(f"{scratch}/new.out", "w") as out:
            began = time.perf_counter()
            ended = subprocess.run(["timeout", str(limit), *command], cwd=scratch, stdout=out,
                                   stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True,
                                   env=os.environ | variables)
            seconds = time.perf_counter() - began
            if seconds >= limit:
                raise WrongResult(f"no end within {limit:.1f} s")
            if ended.returncode != 0:
                raise WrongResult(f"exit code {ended.returncode}: {ended.stderr[:300]}")
            shutil.copy(f"{stored}.out", f"{scratch}/stored.out")
            compare(source, Path(scratch))
        return seconds


def compare(source: Path, scratch: Path) -> None:
    """As QA/runtests.mpi.unix does."""
    for output in ("stored.out", "new.out"):
        subprocess.run(["perl", source / "QA/nwparse.pl", output], cwd=scratch, capture_output=True)
    differences = subprocess.run(["diff", "-w", "stored.out.nwparse", "new.out.nwparse"],
                                 cwd=scratch, capture_output=True, text=True)
    if differences.returncode != 0 or "energy" not in (scratch / "new.out.nwparse").read_text():
        raise WrongResult(differences.stdout[:300] + differences.stderr)


def check(folder: Path, names: list[str]) -> int:
    wrong = 0
    for mpi, title in MPI_NAMES.items():
        for layout, setting in LAYOUTS.items():
            for name in names:
                try:
                    seconds = Program(folder, mpi, "farside").seconds(name, setting)
                    verdict = f"agrees, {seconds:.1f} s"
                except WrongResult as error:
                    wrong += 1
                    verdict = f"DIFFERS: {error}"
                print(f"{name}, {title}, {layout}: {verdict}", flush=True)
    return wrong


def fastest_peer(folder: Path, mpi: str, name: str, setting: Setting) -> Program | None:
    """ARMCI-MPI with the settings that do best in one run each. A run is stopped when it has taken
    several times as long as Farside's."""
    limit = 4 * Program(folder, mpi, "farside").seconds(name, setting) + 5
    # Without this, Global Arrays on MPICH get wrong sums.
    mend = {"ARMCI_USE_WIN_ALLOCATE": "0"} if mpi == "mpich" else {}
    times = {}
    for tuning in ({}, UCX_TUNED) if setting.tcp and mpi == "mpich" else ({},):
        for method in ("DIRECT", "IOV"):
            peer = Program(folder, mpi, "armci-mpi",
                           tuple((tuning | mend | {"ARMCI_STRIDED_METHOD": method}).items()))
            try:
                times[peer] = peer.seconds(name, setting, limit)
            except WrongResult as error:
                print(f"{name} with ARMCI-MPI on {mpi}, {peer.tuning}: {error}", flush=True)
    return min(times, key=times.__getitem__, default=None)


def race(folder: Path, name: str, setting: Setting, rounds: int) -> bool:
    """Prints a row for each MPI. Farside must lose on neither, and meet the target against the
    faster of the two peers."""
    medians = []
    for mpi, title in MPI_NAMES.items():
        own = Program(folder, mpi, "farside")
        try:
            if not (peer := fastest_peer(folder, mpi, name, setting)):
                continue
            pairs = sorted(((own.seconds(name, setting), peer.seconds(name, setting))
                            for _ in range(rounds)), key=lambda pair: pair[1] / pair[0])
        except WrongResult as error:
            print(f"{name} on {title} has failed: {error}")
            return False
        medians.append(pairs[(rounds - 1) // 2])
        least, ratio, most = (theirs / ours for ours, theirs in (pairs[0], medians[-1], pairs[-1]))
        print(f"| `{name}` | {'two' if setting.tcp else 'one'} | {title} | {medians[-1][0]:.2f} s "
              f"| {medians[-1][1]:.2f} s | {ratio:.2f}x | {least:.2f}-{most:.2f} |", flush=True)
    if not medians:
        return False
    ours, theirs = min(medians, key=lambda pair: pair[1])
    target = TCP_TARGETS.get(name, 1.0) if setting.tcp else 1.0
    met = theirs / ours >= target and all(own <= peer for own, peer in medians)
    print(f"The target is {target:g}x: {'met' if met else 'MISSED'}", flush=True)
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of build.sh")
    parser.add_argument("--check", nargs="*", default=INPUTS, metavar="INPUT")
    parser.add_argument("--time", nargs="*", default=INPUTS, metavar="INPUT")
    parser.add_argument("--rounds", type=int, choices=range(1, 100), default=3, metavar="N")
    options = parser.parse_args()
    folder = options.folder.resolve()
    faults = check(folder, options.check)
    print("| Input | Hosts | MPI | Farside | ARMCI-MPI | Speed-up | Range |")
    faults += sum(not race(folder, name, setting, options.rounds)
                  for name in options.time for setting in (SAME_HOST, TCP))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
