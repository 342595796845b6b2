"""Runs one module's tests for CTest: run_suite.py MODULE

`python -m unittest` exits with 0 when every test skips, and when there is none.
"""

import os
import sys
import unittest

# farside_add_python_test gives it to CTest.
SKIP_RETURN_CODE = 77


class Result(unittest.TextTestResult):
    passes = 0

    def addSuccess(self, test: unittest.TestCase) -> None:
        super().addSuccess(test)
        self.passes += 1


def main(module: str) -> int:
    sys.path.insert(0, os.getcwd())
    suite = unittest.defaultTestLoader.loadTestsFromName(module)
    result = unittest.TextTestRunner(verbosity=2, resultclass=Result).run(suite)
    assert isinstance(result, Result)
    for case, reason in result.skipped:
        print(f"skipped case {case.id()}: {reason}")
    if not result.wasSuccessful():
        return 1
    if result.passes:
        return 0
    if result.skipped:
        return SKIP_RETURN_CODE
    print(f"{module} has no test")
    return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
