"""Spin searches every state of each model, and then finds each bug that the model can plant."""

import re
import shutil
import tempfile
import unittest
from pathlib import Path

from processes import attempt, output

HERE = Path(__file__).resolve().parent


class Models(unittest.TestCase):
    def search(self, model, *flags):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy(HERE / model, folder)
            output("spin", *flags, "-a", model, cwd=folder)
            output("cc", "-w", "-O0" if flags else "-O1", "-DSAFETY", "-o", "pan", "pan.c",
                   cwd=folder)
            return attempt("./pan", "-m100000", cwd=folder, timeout=300).stdout

    def check(self, model):
        report = self.search(model)
        self.assertIn("errors: 0", report)
        self.assertNotRegex(report, "Search not completed|too small")
        print(model, "has", re.search(r"(\S+) states, stored", report)[1], "states")

        bugs = set(re.findall(r"BUG_\w+", (HERE / model).read_text()))
        self.assertGreaterEqual(len(bugs), 3)
        for bug in sorted(bugs):
            with self.subTest(bug):
                self.assertRegex(self.search(model, f"-D{bug}"),
                                 r"pan:1: (assertion violated|invalid end state)")

    def test_the_queue(self):
        self.check("queue.pml")

    def test_the_ring(self):
        self.check("ring.pml")

    def test_the_hand_over_between_ring_and_queue(self):
        self.check("handover.pml")

    def test_resuming_on_another_link(self):
        self.check("resumption.pml")

    def test_sleeping_and_waking(self):
        self.check("doorbell.pml")

    def test_agreeing_on_lost_hosts(self):
        self.check("membership.pml")
