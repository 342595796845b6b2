"""Guards the same-host fast paths with instruction counts, which no noise moves."""

import os
import re
import tempfile
import unittest
from pathlib import Path

from processes import BUILD, FARSIDE, output

TURNS = 1024
# For each turn. A path that has become shorter gets its new count here too.
COUNTS = {
    "put and flush": 55, "get": 47, "fetch-and-add": 60, "message in a flood": 202,
    "request and reply": 1066, "tagged message": 926, "barrier": 131, "all-reduce": 588,
    "get 16x16": 733, "accumulate 16x16": 942, "lock and unlock": 810,
}
LEEWAY = 0.05


class Instructions(unittest.TestCase):
    @unittest.skipUnless(os.environ.get("TOOLCHAIN") == "GNU 12 x86_64 Release"
                         and " avx2" in Path("/proc/cpuinfo").read_text(),
                         "the counts are those of a release build by gcc 12, on x86-64 with AVX2")
    def test_no_fast_path_has_changed_its_length(self):
        with tempfile.TemporaryDirectory() as folder:
            output(FARSIDE, "run", "--", "valgrind", "-q", "--tool=callgrind",
                   f"--callgrind-out-file={folder}/counts", BUILD / "tests/bin/fast_paths")
            dumps = [path.read_text() for path in Path(folder).glob("counts.*")]
        counts = {re.search("Client Request: (.*)", dump)[1]:
                  int(re.search(r"^totals: (\d+)", dump, re.M)[1]) / TURNS for dump in dumps}
        print({name: round(count) for name, count in counts.items()})
        self.assertEqual(counts.keys(), COUNTS.keys())
        for name, count in COUNTS.items():
            with self.subTest(name):
                self.assertAlmostEqual(counts[name], count, delta=max(1, count * LEEWAY))
