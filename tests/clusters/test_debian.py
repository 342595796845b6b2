"""The packages in a clean Debian root: the images of with-images.sh."""

import os
import re
import shutil
import tempfile
import unittest
from pathlib import Path

import yaml

from processes import BUILD, FARSIDE, SOURCE, attempt, output

PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(hello CXX)
find_package(Farside 0.1 REQUIRED)
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE Farside::{})
"""


class Contents(unittest.TestCase):
    """All packages, unpacked into one folder."""

    @classmethod
    def setUpClass(cls):
        cls.root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        for package in BUILD.glob("packages/*deb"):
            output("dpkg-deb", "-x", package, cls.root)

    def test_each_command_has_a_man_page_with_all_of_its_help(self):
        def letters(text):
            return re.sub(r"\s", "", text)

        pages, commands = self.root / "usr/share/man", [[]]
        for words in commands:
            usage = output(FARSIDE, *words, "--help")
            name = "-".join(["farside", *words])
            page = attempt("man", "--warnings=w", "-M", pages, name,
                           env=os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"})
            self.assertEqual((page.returncode, page.stderr), (0, ""), name)
            listed = "".join(re.findall(r"^Subcommands:\n((?:.+\n)+)", usage, re.M))
            for command in re.findall(r"^  (\S+)", listed, re.M):
                commands.append([*words, command])
                self.assertIn(f"{name}-{command}(1)", page.stdout)
            for line in re.findall(r"^ +(.+)", usage.replace(listed, ""), re.M):
                self.assertIn(letters(line), letters(page.stdout), name)
        self.assertIn(["bench", "bootstrap"], commands)
        self.assertEqual(len(list(pages.glob("man1/*"))), len(commands))

    def test_prometheus_and_grafana_find_their_files(self):
        shared = self.root / "usr/share/farside"
        said = output("promtool", "check", "config", shared / "prometheus/prometheus.yml")
        self.assertRegex(said, r"SUCCESS: [1-9]\d* rules found")
        self.assertEqual((shared / "prometheus/farside-token").read_text(), "")
        [provider] = yaml.safe_load(
            (shared / "provisioning/dashboards/farside.yml").read_text())["providers"]
        self.assertEqual(sorted(os.listdir(f"{self.root}{provider['options']['path']}")),
                         sorted(os.listdir(SOURCE / "dashboards/grafana")))

    def test_each_binary_is_stripped_and_has_its_symbols_in_another_package(self):
        def symbol_sections(file):
            return set(re.findall(r"\.symtab|\.debug_\w+", output("readelf", "-SW", file)))

        def debug_file(binary):
            head, rest = re.search(r"Build ID: (..)(\w+)", output("readelf", "-n", binary)).groups()
            return self.root / f"usr/lib/debug/.build-id/{head}/{rest}.debug"

        binaries = [file for file in self.root.rglob("*") if file.is_file()
                    and file.suffix != ".debug" and file.read_bytes().startswith(b"\x7fELF")]
        self.assertIn(self.root / "usr/bin/farside", binaries)
        for binary in binaries:
            self.assertEqual(symbol_sections(binary), set(), binary)
            self.assertIn(".symtab", symbol_sections(debug_file(binary)), binary)
        self.assertEqual(symbol_sections(debug_file(FARSIDE)), symbol_sections(FARSIDE))
        for package in BUILD.glob("packages/*.deb"):
            self.assertNotIn("/usr/lib/debug", output("dpkg-deb", "-c", package))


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

    def test_apt_installs_the_debug_symbols(self):
        self.assertIn("/usr/lib/debug/.build-id/", self.inside("sdk", """
            apt-get install -y /packages/farside-dbgsym_*.ddeb >&2; dpkg -L farside-dbgsym"""))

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
            "gateway get", "--hosts --host-index --host-timeout",
            "--ranks --report --report-bindings", "json", "", "plate"])
