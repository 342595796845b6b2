import unittest

from layouts import passes_in_every_layout, run_job
from processes import BUILD

PROGRAM = BUILD / "tests/bin/c_ranks"


class C(unittest.TestCase):
    def test_every_call(self):
        passes_in_every_layout(self, PROGRAM)

    def test_ways_to_end(self):
        for ending, code, pattern in (
                ("exit", 7, "^$"),
                ("check", 1, r"rank 1 \(.*\): flush .*rank 99"),
                ("handler", 1, "handler 'refuse' failed on a message from rank 1: "
                               "it returned the status 7: barrier inside a handler")):
            with self.subTest(ending):
                result = run_job(2, PROGRAM, ending)
                self.assertEqual(result.returncode, code)
                self.assertRegex(result.stderr, pattern)
