"""The suites of in_ranks/, in each layout."""

import sys
import unittest

from layouts import passes_in_every_layout


class Suites(unittest.TestCase):
    def test_all(self):
        passes_in_every_layout(self, sys.executable, "-B", "in_ranks", "memory", "teams",
                               "messages")
