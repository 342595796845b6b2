"""Real services and jobs on loopback, for the tests and the benchmark of the gateway."""

import os
import re
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import grpc
import numpy as np

import farside
from farside import _discovery, _wire
from processes import BUILD, DEADLINE, FARSIDE, Process, http_get

EXHIBIT = str(BUILD / "tests/bin/exhibit")

# The opcodes of exhibit.cpp.
COMMAND, LETTER, NEVER_RECEIVED = 1, 2, 3

# A short one would be stretched by every process.
TOKEN = "the-long-token-of-the-operator-0123456789"
os.environ.update(UCX_NET_DEVICES="lo", FARSIDE_TOKEN=TOKEN)


def peak_memory(pid):
    return 1024 * int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def metric(service, pattern):
    """The sum of the series whose name, after `farside_`, and labels match."""
    page = http_get(service.says(r"metrics at (\S+)"))
    return sum(map(float, re.findall(f"^farside_{pattern} (.*)", page, re.M)))


class Scene(ExitStack):
    """Ends all that it has started."""

    def __init__(self):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.launchers = []

    def start(self, *command, **variables):
        process = Process(*command, **variables)
        self.callback(process.close)
        return process

    def service(self, kind, *flags, listen="127.0.0.1:0", **variables):
        process = self.start(FARSIDE, kind, "--listen", listen, "--metrics", "127.0.0.1:0", *flags,
                             **variables)
        process.address = process.says(r"listening on (\S+)")
        return process

    def start_services(self, *flags):
        self.control = self.service("control", *flags)
        self.gateway = self.add_gateway(*flags)
        self.client = self.enter_context(farside.connect(self.gateway.address))
        return self

    def add_gateway(self, *flags, **options):
        return self.service("gateway", "--control", self.control.address, *flags, **options)

    def launch(self, name, *program, hosts=2, ranks=2, bind="none", flags=()):
        self.launchers = [
            self.start(FARSIDE, "run", "--control", self.control.address, "--job", name, "--hosts",
                       hosts, "--host-index", index, "-n", ranks, "--bind", bind, *flags, "--",
                       *program)
            for index in range(hosts)]
        return self.client.job(name)

    def exhibit(self, *arguments, **layout):
        self.job = self.launch("exhibit", EXHIBIT, *arguments, **layout)
        self.launchers[0].says("^done")
        self._answers = 1
        return self.job

    def command(self, text):
        """Has the exhibit do something, and returns its answer."""
        self.job.send(0, COMMAND, data=text if isinstance(text, bytes) else text.encode())
        self._answers += 1
        return self.launchers[0].says("^done.*", self._answers)

    def finish(self):
        """The exhibit's exit codes."""
        self.job.send(0, COMMAND, data=b"finish")
        return [launcher.wait() for launcher in self.launchers]

    def line(self, service=None, token=None):
        """For calls that the client would not make."""
        line = _wire.Line(_discovery.access_to((service or self.gateway).address, token))
        self.callback(line.close)
        return line


class SceneTest(unittest.TestCase):
    def scene(self):
        scene = Scene()
        self.addCleanup(scene.close)
        return scene

    def assertSame(self, actual, expected, note=""):
        self.assertEqual((actual.shape, actual.dtype), (expected.shape, expected.dtype), note)
        np.testing.assert_array_equal(actual, expected, str(note))

    def assertStatus(self, code, pattern, line, method, request):
        with self.assertRaises(grpc.RpcError) as caught:
            result = line.start(method, request, DEADLINE)
            if isinstance(result, grpc.Call):
                list(result)
        self.assertEqual(caught.exception.code().name, code, caught.exception.details())
        self.assertRegex(caught.exception.details(), pattern)


class SharedScene(SceneTest):
    """One exhibit on two agents serves all of a class's tests, and must survive them."""

    @classmethod
    def setUpClass(cls):
        cls.scene = cls.enterClassContext(Scene()).start_services()
        cls.job = cls.scene.exhibit()

    @classmethod
    def tearDownClass(cls):
        assert cls.scene.finish() == [0, 0], cls.scene.launchers[0].output()
