"""Builds the wheel: the Python package, and inside it an install of Farside, farside/prefix."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools import Extension, setup  # type: ignore
from setuptools.command.build_ext import build_ext  # type: ignore

BUILD = Path("build-wheel")

# Every system has these, and the ciphers should get its updates. The command's other libraries go
# into the wheel.
SYSTEM_LIBRARIES = re.compile(
    r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z|ssl|crypto|gcrypt|gpg-error|farside)\.so")


def run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True)


class BuildWithCMake(build_ext):  # type: ignore
    def build_extension(self, extension: Extension) -> None:
        run("cmake", "-S", ".", "-B", BUILD, "-G", "Ninja", "-DBUILD_TESTING=OFF",
            "-DFARSIDE_EXAMPLES=OFF", "-DFARSIDE_PYTHON_RANKS=ON", "-DCMAKE_INSTALL_LIBDIR=lib",
            f"-DFARSIDE_PYTHON={sys.executable}", f"-DCMAKE_PREFIX_PATH={';'.join(sys.path)}",
            # The command's run path then counts for its libraries' libraries too.
            "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags",
            *shlex.split(os.environ.get("CMAKE_FLAGS", "")))
        run("cmake", "--build", BUILD, "-j", len(os.sched_getaffinity(0)))

        module = Path(self.get_ext_fullpath(extension.name))
        shutil.copytree(BUILD / "python/farside/v1", module.parent / "v1", dirs_exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            installed = Path(folder, "prefix")
            for component in ("main", "wheel"):
                run("cmake", "--install", BUILD, "--strip", "--prefix", installed, "--component",
                    component)
            shutil.copy(Path(folder, module.name), module)
            copy_prefix(installed, module.parent / "prefix")


def copy_prefix(installed: Path, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    for pattern in ("bin/farside", "lib/libfarside.so.1", "lib/farside/*.so", "include/farside.*",
                    "include/farside/**/*.hpp", "lib/pkgconfig/farside.pc",
                    "lib/pkgconfig/farside-c.pc"):
        for path in installed.glob(pattern):
            copy = prefix / path.relative_to(installed)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
    # A wheel has no symbolic links.
    (prefix / "lib/libfarside.so").write_text("INPUT(libfarside.so.1)\n")
    needed = subprocess.check_output(["ldd", installed / "bin/farside"], text=True)
    for name, library in re.findall(r"(\S+) => (/.+) \(0x", needed):
        if not SYSTEM_LIBRARIES.match(name):
            shutil.copy(library, prefix / "lib" / name)


BUILD.mkdir(exist_ok=True)
setup(ext_modules=[Extension("farside._native", [])], cmdclass={"build_ext": BuildWithCMake},
      options={"build": {"build_base": str(BUILD / "setuptools")},
               "egg_info": {"egg_base": str(BUILD)}})
