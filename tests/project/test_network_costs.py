"""Guards what an operation between hosts costs: system calls that move data, and copies."""

import os
import unittest

from processes import BUILD, FARSIDE, output

# These take one send at the origin and one at the target.
ROUND_TRIPS = {"request", "put", "add", "get", "fetch_add"}
# 4 MiB take 33 frames. Either side's kernel may take one in two parts.
BULK_FRAMES = 33
# Of the barrier and the quiesce around the turns.
AROUND = 12


class NetworkCosts(unittest.TestCase):
    def check(self, encryption):
        said = output(FARSIDE, "run", "-n", 2, "--bind", "none", "--encryption", encryption, "--",
                      BUILD / "tests/bin/network_costs",
                      env=os.environ | {"FARSIDE_TRANSPORT": "tcp", "UCX_NET_DEVICES": "lo"})
        print(said)
        self.assertEqual(len(said.splitlines()), 14)
        for rank, name, *numbers in map(str.split, said.splitlines()):
            turns, sends, receives, copied, milliseconds = map(int, numbers)
            # Each side may acknowledge on its own every 100 ms.
            extra = AROUND + milliseconds // 100
            with self.subTest(rank=rank, name=name):
                if name in ROUND_TRIPS:
                    self.assertGreaterEqual(sends, turns)
                    self.assertLessEqual(sends, turns + extra)
                    self.assertLessEqual(receives, turns + extra)
                else:
                    self.assertLessEqual(sends, 2 * BULK_FRAMES * turns + extra)
                    # One copy on each side, and what is read past the end of a frame.
                    self.assertAlmostEqual(copied / turns / (4 << 20), 1.05, delta=0.1)

    def test_encrypted(self):
        self.check("on")

    def test_without_encryption(self):
        self.check("off")
