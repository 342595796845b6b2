"""farside.h and farside.f90 as they are installed: building with them, and their ABI."""

import os
import re
import tempfile
import unittest
from pathlib import Path

from layouts import passes_in_every_layout, run_job
from processes import BUILD, SOURCE, output

HERE = Path(__file__).parent
INCLUDE = SOURCE / "dataplane/include"


def declarations():
    """Each function, type and constant of the header, on one line."""
    text = re.sub(r"/\*.*?\*/|^#[^\n]*|^extern[^\n]*|^}$", "", (INCLUDE / "farside.h").read_text(),
                  flags=re.S | re.M)
    constants = re.findall(r"FARSIDE_\w+ = -?\d+", text)
    text = " ".join(re.sub(r"enum \{.*?\};", "", text, flags=re.S).split())
    others = re.findall(r"\w(?:[^;{]|\{.*?\})*;", text)
    # Parameters' names are no part of the ABI.
    return constants + [re.sub(r"(?<=[\w*]) \w+(?=[,)])", "", each) for each in others]


class Interface(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        output("cmake", "--install", BUILD, "--prefix", cls.folder / "prefix")

    def build(self, script):
        output("sh", "-ec", script, cwd=self.folder, env=os.environ | {
            "PKG_CONFIG_PATH": str(self.folder / "prefix/lib/pkgconfig"), "HERE": str(HERE)})

    def test_what_has_been_released_stays_as_it_is(self):
        """A new declaration is added to abi.txt. No line of that file ever changes."""
        self.assertEqual(sorted(declarations()),
                         sorted((HERE / "abi.txt").read_text().splitlines()))

    def test_the_library_and_the_module_have_all_of_the_header(self):
        text = "\n".join(declarations())
        functions = set(re.findall(r"(farside_\w+)\(", text))
        self.assertGreater(len(functions), 60)
        exported = output("nm", "-Dj", "--defined-only", BUILD / "lib/libfarside.so").split()
        self.assertEqual({name for name in exported if name.startswith("farside_")}, functions)
        module = (INCLUDE / "farside.f90").read_text()
        self.assertEqual(set(re.findall(r"FARSIDE_\w+ = -?\d+", module)),
                         set(re.findall(r"FARSIDE_\w+ = -?\d+", text)))

    def test_the_modules_arguments_are_the_headers(self):
        def shapes(prototypes):
            """For each argument, whether it is a pointer, or else its size."""
            return {name: ["*" if "*" in each or "function" in each or "(" in each else
                           8 if re.search("64|long|double|team|segment",
                                          each.rsplit(None, 1)[0]) else 4
                           for each in re.sub(r"\(\*(\w+)\)\(\)", r"*\1", arguments).split(",")
                           if each.strip() not in ("", "void")]
                    for name,
                    arguments in re.findall(r"\b(farside_\w+) ?\((.*?)\);", prototypes, re.S)
                    if name not in ("farside_error_message", "farside_function", "farside_status")}

        header = re.sub(r"/\*.*?\*/", "", (INCLUDE / "farside.h").read_text(), flags=re.S)
        # gfortran cannot write the prototype of an argument of any type.
        module = re.sub(r"!GCC.*", "", (INCLUDE / "farside.f90").read_text())
        (self.folder / "typed.f90").write_text(module.replace("type(*)", "real(c_float)"))
        prototypes = output("gfortran", "-fsyntax-only", "-fc-prototypes", "typed.f90",
                            cwd=self.folder)
        self.maxDiff = None
        self.assertEqual(shapes(prototypes), shapes(header))

    def test_fortran(self):
        self.build('gfortran -std=f2018 -Wall -Werror -fcheck=bounds '
                   '"$(pkg-config --variable=fortran_module farside-c)" "$HERE/ranks.f90" '
                   '-o fortran $(pkg-config --libs farside-c)')
        passes_in_every_layout(self, self.folder / "fortran")

    def test_the_manuals_programs(self):
        manual = (SOURCE / "docs/c.md").read_text()
        for language, name in (("c", "hello.c"), ("fortran", "hello.f90")):
            (self.folder / name).write_text(re.search(f"```{language}\n(.*?)```", manual, re.S)[1])
        self.build(re.search("```sh\n(.*?)farside run", manual, re.S)[1])
        result = run_job(1, self.folder / "hello-c", ":", "-n", 1, self.folder / "hello-fortran")
        self.assertEqual(sorted(result.stdout.splitlines()),
                         ["rank 0 of 2: 101", "rank 1 of 2: 100"],
                         result.stderr)

    def test_a_cmake_project_in_c_alone(self):
        (self.folder / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            project(ranks C)
            find_package(Farside REQUIRED)
            add_executable(ranks {HERE}/ranks.c)
            target_link_libraries(ranks PRIVATE Farside::farside)""")
        self.build(
            'cmake -S . -B build -G Ninja -DCMAKE_PREFIX_PATH="$PWD/prefix"; cmake --build build')
        self.assertEqual(run_job(1, self.folder / "build/ranks").stdout, "rank 0 passed\n")
