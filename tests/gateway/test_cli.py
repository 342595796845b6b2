"""farside ls, get and put, with files that NumPy reads and writes."""

import io
import json
import os
import pty
import random
import subprocess

import numpy as np

from numpy_statements import counting, random_key
from processes import DEADLINE, FARSIDE, cli
from scene import SceneTest, SharedScene, peak_memory

# ASan would keep the memory of every piece.
NO_QUARANTINE = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"


def typed(key):
    """An index as a user types it."""
    def one(part):
        if isinstance(part, slice):
            return ":".join("" if at is None else str(at)
                            for at in (part.start, part.stop, part.step))
        return "..." if part is Ellipsis else str(part)
    return ", ".join(map(one, key))


class Commands(SharedScene):
    def farside(self, verb, *arguments, **options):
        return cli(verb, "--control", self.scene.control.address, "exhibit", *arguments, **options)

    def get(self, name):
        result = self.farside("get", name, text=False)
        self.assertEqual((result.returncode, result.stderr), (0, b""), name)
        return np.load(io.BytesIO(result.stdout))

    def put(self, name, values):
        np.save(self.scene.folder / "in.npy", values)
        return self.farside("put", name, self.scene.folder / "in.npy")

    def test_ls(self):
        table = self.farside("ls").stdout
        self.assertRegex(table, r"frozen +int32 +\(3, 4, 5, 6\) +1.41? KiB +read-only +ranks 0-3")
        self.assertRegex(table, r"raw +opaque +segment +24.0 KiB +read-write +ranks 1-3")
        lines = cli("ls", "exhibit", "--gateway", self.scene.gateway.address, "-o", "json").stdout
        self.assertEqual([json.loads(line)["name"] for line in lines.splitlines()],
                         [each.name for each in self.job.exposures()])

    def test_get_slices_as_numpy_does(self):
        chance = random.Random(3)
        model = counting(self.job.array("frozen"))
        self.assertSame(self.get("frozen"), model)
        for _ in range(40):
            key = tuple(part for part in random_key(chance, model.shape) if part is not None)
            self.assertSame(self.get(f"frozen[{typed(key)}]"), model[key], key)

    def test_put_takes_any_order_of_elements_and_bytes(self):
        cube = self.job.array("cube")
        values = np.random.default_rng(4).integers(0, 2**40, (23, 64, 35))
        for saved in (values, np.asfortranarray(values), values.astype(">i8")):
            cube[...] = 0
            self.assertEqual(self.put(" cube[ ::2, :, ::-2 ]", saved).returncode, 0)
            self.assertSame(cube[::2, :, ::-2], values)
        self.assertEqual(self.put("waves[1]", np.array(2 - 1j, ">c16")).returncode, 0)
        self.assertEqual(self.job.array("waves")[1], 2 - 1j)

    def test_a_bool_file_is_read_and_written(self):
        values = np.array([True, False, True, False, False])
        self.assertEqual(self.put("flags", values).stderr, "")
        self.assertSame(self.get("flags"), values)

    def test_what_get_writes_put_reads(self):
        self.job.segment("counters")[1][2:4] = [5, 6]
        self.job.segment("raw")[1][:3] = [1, 2, 3]
        for source, target in (("counters[1, 2:4]", "counters[3, -2:]"),
                               ("raw[1]", "raw[2, :4096]"), ("points[:5]", "points[-5:]")):
            file = self.farside("get", source, text=False).stdout
            self.assertEqual(self.farside("put", target, input=file, text=False).stderr, b"")
        self.assertEqual(self.get("counters[3]").tolist(), [0, 0, 0, 0, 0, 0, 5, 6])
        self.assertEqual(self.job.segment("raw")[2][:4].tolist(), [1, 2, 3, 0])

    def test_a_bad_file_changes_nothing(self):
        for values, pattern in ((np.zeros(53, np.float32), r"is float32, .* float64; .*astype"),
                                (np.zeros(52), r"shape \(52,?\)"),
                                (np.zeros(53, "f4,f4"), "is a struct with fields .* is float64"),
                                (np.zeros(53, np.float16), "is float16, .* is float64"),
                                (np.zeros(53, "U3"), "is '<U3', .* is float64"),
                                (np.zeros(53, object), "is object, .* is float64"),
                                (np.zeros(53, bool), "is bool, .* is float64"),
                                (np.zeros((2, 53), order="F"), r"shape \(2, 53\)")):
            result = self.put("grid[1]", values)
            self.assertEqual(result.returncode, 2)
            self.assertRegex(result.stderr, pattern)
        path = self.scene.folder / "in.npy"
        np.save(path, np.zeros((128, 1024)))
        whole = path.read_bytes()
        for content, pattern in ((whole[:-1], "cut short"), (whole[:20], "cut short"),
                                 (whole + b"\n", "bytes after its data"),
                                 (b"1,2,3\n", "no .npy file"), (b"", "no .npy file")):
            path.write_bytes(content)
            self.assertRegex(self.farside("put", "big", path).stderr, pattern)
        row = self.farside("get", "grid[0]", text=False).stdout
        self.assertIn(b"bytes after its data",
                      self.farside("put", "grid[1]", input=row + row, text=False).stderr)
        self.assertRegex(self.put("points[:1]", np.zeros(1, "V8")).stderr, "is V8, .* is V12")
        for name in ("grid", "big"):
            self.assertSame(self.get(name), counting(self.job.array(name)))

    def test_a_failed_get_leaves_the_old_file(self):
        folder = self.scene.folder / "kept"
        folder.mkdir()
        (folder / "out.npy").write_text("old")
        for name, code, pattern in (("grid[37]", 2, "outside a dimension of 37"),
                                    ("grid[::0]", 2, "step"), ("grid[1.5]", 2, "no index"),
                                    ("grid[0,0,0]", 2, "3 indexes"), ("raw", 2, r"NAME\[RANK\]"),
                                    ("nothing", 1, "exposes nothing called")):
            result = self.farside("get", name, folder / "out.npy")
            self.assertEqual(result.returncode, code, name)
            self.assertRegex(result.stderr, pattern)
        self.assertEqual([(path.name, path.read_text()) for path in folder.iterdir()],
                         [("out.npy", "old")])

    def test_a_pipe_that_is_cut_short_is_a_broken_write(self):
        file = self.farside("get", "big", text=False).stdout
        result = self.farside("put", "big", input=file[:600_000], text=False)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, b"applied in part: .* is cut short")

    def test_a_terminal_gets_a_progress_bar(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run([FARSIDE, "get", "--gateway", self.scene.gateway.address, "exhibit", "big",
                        self.scene.folder / "big.npy"], stderr=terminal, timeout=DEADLINE)
        shown = b""
        while not shown.endswith(b"\n"):
            shown += os.read(screen, 4096)
        self.assertRegex(shown.decode(), r"\r\[#{30}\] 100% of 1.0 MiB")


class LargeFiles(SceneTest):
    def test_a_fortran_order_file_is_put_piece_by_piece(self):
        scene = self.scene().start_services()
        big = scene.exhibit(128, hosts=1).array("big")
        values = np.arange(big.size, dtype=float).reshape(big.shape[::-1]).T
        file = io.BytesIO()
        np.save(file, values)
        with subprocess.Popen([FARSIDE, "put", "--gateway", scene.gateway.address, "exhibit",
                               "big[::-1, ::-1]"], stdin=subprocess.PIPE,
                              env=os.environ | {"ASAN_OPTIONS": NO_QUARANTINE}) as put:
            put.stdin.write(file.getbuffer()[:1 << 17])
            put.stdin.flush()
            before = peak_memory(put.pid)
            put.stdin.write(file.getbuffer()[1 << 17:])
            put.stdin.flush()
            growth = peak_memory(put.pid) - before
        self.assertEqual(put.returncode, 0)
        self.assertLess(growth, big.nbytes // 2)
        self.assertTrue(np.array_equal(big[...][::-1, ::-1], values))
