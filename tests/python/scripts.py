"""Short Python programs, as files."""

import sys
import tempfile
import textwrap
import unittest
from pathlib import Path


class ScriptTest(unittest.TestCase):
    def script(self, text):
        """The command that runs `text`, which begins on line 2 of app.py."""
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), "app.py")
        path.write_text("import sys, time, farside, numpy as np" + textwrap.dedent(text))
        return [sys.executable, "-B", path]
