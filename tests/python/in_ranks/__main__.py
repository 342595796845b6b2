"""Runs this folder's suites in every rank of one job. The first failure on any rank ends the
job."""

import importlib
import sys
import unittest

from fixture import job

with job:
    for module in map(importlib.import_module, sys.argv[1:]):
        for suite in unittest.defaultTestLoader.loadTestsFromModule(module):
            for test in suite:
                test.debug()
                job.quiesce()
print(f"rank {job.rank} passed")
