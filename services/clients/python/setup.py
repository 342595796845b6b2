"""Adds the modules that protoc makes from the repository's protos to the package."""

import subprocess
from pathlib import Path

from setuptools import setup  # type: ignore
from setuptools.command.build_py import build_py  # type: ignore

PROTOS = Path(__file__).resolve().parents[3] / "protos"


class BuildWithProtos(build_py):  # type: ignore
    def run(self) -> None:
        super().run()
        files = [str(path) for path in PROTOS.glob("farside/v1/*.proto")]
        subprocess.run(["protoc", f"-I{PROTOS}", f"--python_out={self.build_lib}", *files],
                       check=True)


setup(cmdclass={"build_py": BuildWithProtos})
