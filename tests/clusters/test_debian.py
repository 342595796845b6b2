"""The packages in a clean Debian root: the images of with-images.sh."""

import shutil
import tempfile
import unittest
from pathlib import Path

from processes import BUILD, SOURCE, output

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(hello CXX)
find_package(Farside 0.1 REQUIRED)
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE Farside::{})
"""


class CleanRoot(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(SOURCE / "examples/hello.cpp", self.folder)

    def inside(self, image, script):
        container = output("buildah", "from", "--pull-never", f"localhost/{image}:1").strip()
        self.addCleanup(output, "buildah", "rm", container)
        return output("buildah", "run", "-v", f"{self.folder}:/mnt", "-v",
                      f"{BUILD}/packages:/packages:ro", "-e", "UCX_NET_DEVICES=lo", container,
                      "bash", "-ec", script, timeout=400)

    def test_the_runtime_image_needs_no_root_compiler_or_mpi(self):
        lines = self.inside("heat", """
            id -u; command -v cc mpirun || true
            FARSIDE_TRANSPORT=ucx farside run -n 3 -- heat 20 20 5""").splitlines()
        self.assertEqual(lines, ["10001", "heat: 20 x 20 after 5 steps on 3 ranks equals the "
                                          "serial result"])

    def test_programs_build_through_pkg_config_and_find_package(self):
        (self.folder / "CMakeLists.txt").write_text(PROJECT.format("farside"))
        said = self.inside("sdk", """
            cd /mnt; g++ hello.cpp -o hello $(pkg-config --cflags --libs farside)
            cmake -B build >&2; cmake --build build >&2
            ./hello; farside run -n 4 -- build/hello""")
        self.assertIn("rank 0 of 1: 200\n", said)
        self.assertIn("rank 0 of 4: 206\n", said)

    def test_an_armci_package_brings_its_mpi(self):
        if not list(BUILD.glob("packages/farside-armci-mpich_*.deb")):
            self.skipTest("MPICH is not installed")
        (self.folder / "CMakeLists.txt").write_text(PROJECT.format("armci_mpich"))
        (self.folder / "hello.cpp").write_text("""
            #include <armci.h>
            #include <cstdio>
            int main() {
              MPI_Init(nullptr, nullptr);
              std::printf("%d\\n", ARMCI_Init() + ARMCI_FARSIDE);
              ARMCI_Finalize();
              return MPI_Finalize();
            }""")
        self.assertEqual(self.inside("sdk", """
            cd /mnt; apt-get update >&2
            apt-get install -y --no-install-recommends /packages/farside-armci-mpich_*.deb >&2
            CXXFLAGS=-DMPICH_SKIP_MPICXX cmake -B build >&2; cmake --build build >&2
            build/hello"""), "1\n")

    def test_completion(self):
        said = self.inside("heat", """
            . /usr/share/bash-completion/completions/farside
            offer() {
              COMP_WORDS=(farside "$@"); COMP_CWORD=$#
              _farside farside "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"
            }
            offer g; offer run --host; offer run --r; offer jobs -o j; offer run -- app --h
            farside run --job plate -- heat --forever |
              { read -r _; offer why p; farside abort plate; }""")
        self.assertEqual(said.splitlines()[:6], [
            "gateway get", "--hosts --host-index --host-timeout", "--ranks", "json", "", "plate"])
