"""Building from a git URL, and against a newer UCX."""

import os
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

from processes import BUILD, FARSIDE, SOURCE, output
from scene import Scene

# Fixed folders, so that ccache knows the files again.
WORK = BUILD / "from-url"
REPOSITORY = WORK / "farside"
CMAKE = ["cmake", "-G", "Ninja", "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"]
JOBS = os.cpu_count()
LONG = 1800


class FromUrl(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        """Commits the files as they are now, to a repository of their own."""
        shutil.rmtree(WORK, ignore_errors=True)
        output("git", "init", "-b", "main", REPOSITORY)
        git = ["git", f"--git-dir={REPOSITORY}/.git", f"--work-tree={SOURCE}"]
        output(*git, "add", "-A", cwd=SOURCE)
        output(*git, "-c", "user.name=test", "-c", "user.email=test@localhost",
               "commit", "-m", "All")

    def test_fetch_content(self):
        shutil.copy(SOURCE / "examples/hello.cpp", WORK)
        (WORK / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.22)
            project(hello CXX)
            include(FetchContent)
            FetchContent_Declare(Farside GIT_REPOSITORY "file://{REPOSITORY}" GIT_TAG main)
            FetchContent_MakeAvailable(Farside)
            add_executable(hello hello.cpp)
            target_link_libraries(hello PRIVATE Farside::farside)""")
        build = WORK / "build"
        output(*CMAKE, "-S", WORK, "-B", build, timeout=LONG)
        # The command takes minutes to compile, so it is only planned here, and the build's is run.
        self.assertIn("Linking CXX executable _deps/farside-build/bin/farside\n",
                      output("ninja", "-C", build, "-n", "-f", shutil.copy(build / "build.ninja",
                                                                           build / "plan.ninja")))
        output("cmake", "--build", build, "-j", JOBS, "--target", "hello", timeout=LONG)
        self.assertIn("rank 0 of 4: 206\n", output(
            FARSIDE, "run", "-n", 4, "--", build / "hello",
            env=os.environ | {"FARSIDE_TRANSPORT": "ucx"}))

    def test_python_ranks_from_the_url(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        output(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder)
        # pip builds in TMPDIR. Under the checkout, ccache has all that it compiles there.
        output(folder / "bin/python", "-m", "pip", "install", "--no-index", "--no-deps",
               "--no-build-isolation", f"git+file://{REPOSITORY}", timeout=LONG,
               env=bare | {"TMPDIR": str(WORK), "CMAKE_CXX_COMPILER_LAUNCHER": "ccache"})
        for name in ("hello.py", "hello.cpp"):
            shutil.copy(SOURCE / "examples" / name, folder)
        [prefix] = folder.glob("lib/*/site-packages/farside/prefix")
        self.assertIn("rank 0 of 4: 206\n", output(
            "sh", "-ec", "g++ hello.cpp -o hello $(pkg-config --cflags --libs farside); "
            "farside run -n 2 python3 hello.py : -n 2 ./hello", cwd=folder,
            env=bare | {"PATH": f"{folder}/bin:/usr/bin", "FARSIDE_TRANSPORT": "tcp",
                        "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}))
        # With no launcher, the rank starts the wheel's own agent.
        self.assertEqual(output(folder / "bin/python", "hello.py", cwd=folder, env=bare),
                         "rank 0 of 1: 200\n")

    def test_the_python_client_from_the_url_and_from_a_wheel(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        url = f"git+file://{REPOSITORY}#subdirectory=services/clients/python"
        offline = ["--no-index", "--no-deps", "--no-build-isolation"]
        bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        output(sys.executable, "-m", "pip", "wheel", *offline, "-w", folder, url, env=bare)
        [wheel] = folder.glob("farside-*-py3-none-any.whl")

        scene = self.enterContext(Scene()).start_services()
        expected = scene.exhibit().array("frozen")[1, 2, 3].tolist()
        for index, source in enumerate((url, wheel)):
            target = folder / str(index)
            output(sys.executable, "-m", "pip", "install", *offline, "--target", target, source,
                   env=bare)
            self.assertTrue((target / "farside/py.typed").exists())
            self.assertEqual(output(
                sys.executable, "-c", "import farside, sys; print(farside.connect(sys.argv[1])"
                ".job('exhibit').array('frozen')[1, 2, 3].tolist())", scene.gateway.address,
                env=bare | {"PYTHONPATH": str(target)}), f"{expected}\n")


class NewerUcx(unittest.TestCase):
    def test_conformance(self):
        prefix = BUILD / "tools/ucx"
        if not prefix.exists():
            self.skipTest("conda-forge's UCX is not installed, for lack of micromamba")
        self.assertIn("1.22", output(prefix / "bin/ucx_info", "-v"))
        # Beside the build and with its flags, ccache has all but the UCX module.
        build = BUILD.with_name(BUILD.name + "-ucx")
        werror = "FARSIDE_WERROR:BOOL=ON" in (BUILD / "CMakeCache.txt").read_text()
        output(*CMAKE, "-S", SOURCE, "-B", build, f"-Ducx_DIR={prefix}/lib/cmake/ucx",
               f"-DFARSIDE_WERROR={werror}")
        output("cmake", "--build", build, "-j", JOBS, "--target", "tests/conformance/all",
               timeout=LONG)
        [module] = build.glob("lib/farside/ucx-*.so")
        self.assertIn(f"=> {prefix}/lib/libucp.so", output("ldd", module))
        output(os.environ.get("CTEST", "ctest"), "--test-dir", build / "tests/conformance",
               "-R", "/Ucx", "-j", JOBS, "--no-tests=error", "--output-on-failure", timeout=LONG)
