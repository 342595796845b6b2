"""CI sees each way in which a test can skip."""

import sys
import tempfile
import unittest
from pathlib import Path

from processes import BUILD, SOURCE, attempt

PASSES = "    def test_passes(self): pass\n"
SKIPS = "    def test_skips(self): self.skipTest('no time')\n"
SKIPS_A_PART = """    def test_part(self):
        with self.subTest(): self.skipTest('no time')
"""
SKIPS_ALL = "    @classmethod\n    def setUpClass(cls): raise unittest.SkipTest('no time')\n"


class Skips(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def strict_ctest(self, name: str, *command: object, properties: str = "") -> tuple[int, str]:
        """Its exit code and output, for a project of one test."""
        words = " ".join(f"[[{word}]]" for word in command)
        (self.folder / "CTestTestfile.cmake").write_text(
            f"add_test({name} {words})\n"
            f"set_tests_properties({name} PROPERTIES SKIP_RETURN_CODE 77 {properties})\n")
        result = attempt(SOURCE / ".ci/strict_ctest.py", "--test-dir", self.folder)
        return result.returncode, result.stdout + result.stderr

    def python_suite(self, methods: str) -> tuple[int, str]:
        (self.folder / "suite.py").write_text(
            f"import unittest\nprint('noise\\n' * 999)\nclass Case(unittest.TestCase):\n{methods}")
        return self.strict_ctest("python", sys.executable, "-B",
                                 SOURCE / "tests/support/run_suite.py", "suite")

    def test_a_python_suite_is_judged_case_by_case(self) -> None:
        for methods, code, pattern in (
                (PASSES, 0, "Passed"),
                (PASSES + SKIPS, 1, "(?s)Passed.*python: suite.Case.test_skips: no time"),
                (PASSES + SKIPS_A_PART, 1, "python: suite.Case.test_part.*: no time"),
                (SKIPS, 1, r"(?s)\*Skipped.*no time"),
                (PASSES + SKIPS_ALL, 1, r"(?s)\*Skipped.*setUpClass.*no time"),
                ("    pass\n", 8, r"\*Failed")):
            with self.subTest(methods):
                ended, said = self.python_suite(methods)
                self.assertEqual(ended, code, said)
                self.assertRegex(said, pattern)

    def test_a_test_that_did_not_run_fails(self) -> None:
        for (ended, said), pattern in (
                (self.strict_ctest("site", SOURCE / "tests/clusters/needs.sh", "it", "no-such"),
                 "site: .* lacks the program no-such"),
                (self.strict_ctest("mute", "sh", "-c", "exit 77"), "mute: .*no reason"),
                (self.strict_ctest("off", "true", properties="DISABLED TRUE"), "off: disabled")):
            self.assertEqual(ended, 1, said)
            self.assertRegex(said, pattern)

    def test_a_skip_of_googletest_is_seen_whatever_the_exit_code(self) -> None:
        ended, said = self.strict_ctest("native", BUILD / "tests/bin/skipping_test")
        self.assertEqual(ended, 1, said)
        self.assertIn("native: no time", said)

    def test_the_ranks_may_skip_only_in_the_layouts_that_are_listed(self) -> None:
        alone = (BUILD / "tests/bin/conformance_test",
                 "--gtest_filter=Conformance.OneThread/SharedMemory1")
        for layout, code in (("Ucx1", 0), ("Ucx2", 1)):
            ended, said = self.strict_ctest(f"Conformance.OneThread/{layout}", *alone,
                                            properties="ENVIRONMENT GTEST_FILTER=Barrier.*")
            self.assertEqual(ended, code, said)
        self.assertRegex(said, r"Ucx2: Barrier\.\w+: one rank cannot disagree")
