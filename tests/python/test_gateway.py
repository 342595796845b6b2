"""A job of Python ranks on two hosts, from outside."""

import pickle

import numpy as np

import farside
from processes import cli
from scene import Scene, SceneTest
from scripts import ScriptTest

TYPES = {
    "padded": np.dtype([("shape", "i1"), ("True", "f8"), ("ids", "i2", (2, 3))], align=True),
    "nested": np.dtype([("größe", [("it's", "U2"), ("温度", "S3")]), ("when", "M8[s]")]),
    "latin": np.dtype([("é", "?")]),
    "half": np.dtype("f2"),
}


def sample(dtype, count):
    values = np.zeros(count, dtype)
    values[...] = np.arange(1, count + 1)
    return values


class FromOutside(ScriptTest, SceneTest):
    def setUp(self):
        self.scene = self.enterContext(Scene()).start_services()
        self.job = self.scene.launch("py", *self.script(f"""
            import pickle
            with farside.join() as job:
                for name, dtype in pickle.loads({pickle.dumps(TYPES)!r}).items():
                    job.expose(name, job.allocate_array(6, dtype), writable=True)
                    job.expose(name + "s", job.allocate(2, dtype), writable=True)
                job.expose("bytes", job.allocate_array(2, "V24"), writable=True)
                job.accept_guest_messages([1])
                print("ready")
                if job.rank == 0:
                    packet = job.receive(sender=farside.GUEST)
                    try:
                        packet.object()
                    except farside.Denied as error:
                        print("refused:", error)
            """), ranks=1)
        self.scene.launchers[0].says("ready")

    def farside(self, command, *arguments):
        return cli(command, "--gateway", self.scene.gateway.address, "py", *arguments)

    def test_structs_keep_their_fields(self):
        path = self.scene.folder / "values.npy"
        for name, dtype in TYPES.items():
            with self.subTest(name):
                array, values = self.job.array(name), sample(dtype, 6)
                array[::-1] = values
                self.job.segment(name + "s")[1][:] = values[:2]
                for key, expected in ((name, values[::-1]), (name + "s[1]", values[:2])):
                    self.assertEqual(self.farside("get", key, path).stderr, "")
                    self.assertSame(np.load(path), expected)
                    np.lib.format.write_array(path.open("wb", 0), expected[::-1],
                                              (3, 0) if name == "nested" else None)
                    self.assertEqual(self.farside("put", key, path).stderr, "")
                self.assertSame(array[...], values)
                self.assertSame(self.job.segment(name + "s")[1][:], values[1::-1])
        self.assertIn("('True', '<f8')", self.farside("ls").stdout)

        for dtype, pattern in (("3f8,", "and that of 'padded' is .*'shape'"),
                               (">f8,f8,f8", "little-"),
                               ("O,f8", "no number")):
            np.save(path, np.zeros(6, dtype))
            result = self.farside("put", "padded", path)
            self.assertEqual(result.returncode, 2)
            self.assertRegex(result.stderr, pattern)
        self.assertRaises(farside.InvalidArgument, self.job.array("latin").__setitem__, 0,
                          np.zeros((), [("other", "?")]))
        np.save(path, values := sample("f8,f8,f8", 2))
        self.assertEqual(self.farside("put", "bytes", path).stderr, "")
        self.assertEqual(bytes(self.job.array("bytes")), values.tobytes())

    def test_a_guests_message_is_never_unpickled(self):
        self.job.send(0, 1, data=pickle.dumps("anything"))
        self.scene.launchers[0].says("refused: .*never unpickled")
        self.assertEqual([launcher.wait() for launcher in self.scene.launchers], [0, 0])
