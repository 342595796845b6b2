"""Builds the C benchmarks: the peers, and the same sources against Farside's C interfaces."""

import subprocess
from pathlib import Path

MPI_NAMES = {"openmpi": "Open MPI", "mpich": "MPICH"}

HERE = Path(__file__).resolve().parent
LAYERS = HERE.parent.parent / "dataplane/compat"


def build_programs(build: Path, programs: Path) -> None:
    subprocess.run(["cmake", "--build", build, "--target", "farside_gasnet",
                    "farside_armci_openmpi"], check=True, stdout=subprocess.DEVNULL)

    def compile_c(compiler: str, source: str, name: str, flags: list[str]) -> None:
        subprocess.run([compiler, "-O2", "-Wall", "-Wextra", "-Werror", str(HERE / source), "-o",
                        str(programs / name), *flags], check=True)

    def layer(folder: str, library: str) -> list[str]:
        return [f"-I{LAYERS}/{folder}/include", f"-L{build}/lib", f"-Wl,-rpath,{build}/lib",
                f"-l{library}"]

    def compile_armci(role: str, mpi: str, armci: list[str]) -> None:
        compile_c(f"mpicc.{mpi}", "peers/armci.c", f"{role}_armci_{mpi}", armci)
        compile_c(f"mpicc.{mpi}", "compat/global_arrays.c", f"{role}_global_arrays_{mpi}",
                  [f"-lga-{mpi}", *armci, f"-lscalapack-{mpi}", "-llapack", "-lblas", "-lgfortran",
                   "-lm"])

    for mpi in MPI_NAMES:
        compile_c(f"mpicc.{mpi}", "peers/mpi.c", f"peer_mpi_{mpi}", [])
        compile_c(f"mpicc.{mpi}", "whole/with_mpi.c", f"peer_whole_{mpi}",
                  [str(build / "tests/bench/libbench_kernels.a")])
        compile_armci("peer", mpi, [f"-larmci-{mpi}"])
    compile_armci("farside", "openmpi", layer("armci", "farside-armci-openmpi"))
    for header in ("gasnet", "gasnetex"):
        compile_c("cc", f"compat/{header}.c", f"farside_{header}",
                  layer("gasnet", "farside-gasnet"))
