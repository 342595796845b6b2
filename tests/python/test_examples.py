"""The examples, and the samples of the manual."""

import re
import sys
import textwrap

from layouts import run_job
from processes import SOURCE, output
from scripts import ScriptTest

EXAMPLES = SOURCE / "examples"


class Examples(ScriptTest):
    def run_example(self, ranks, *command, **variables):
        result = run_job(ranks, *command, OPENBLAS_NUM_THREADS="1", **variables)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def test_the_readme_has_hello(self):
        self.assertIn((EXAMPLES / "hello.py").read_text(), (SOURCE / "README.md").read_text())
        self.assertEqual(output(sys.executable, EXAMPLES / "hello.py"), "rank 0 of 1: 200\n")

    def test_heat(self):
        for ranks, size, transport in ((4, (23, 17, 9), "tcp"), (3, (3, 4, 2), "auto")):
            self.assertIn("equals the serial result", self.run_example(
                ranks, sys.executable, EXAMPLES / "heat.py", *size, FARSIDE_TRANSPORT=transport))

    def test_the_parameter_server_learns(self):
        said = self.run_example(2, sys.executable, EXAMPLES / "parameter_server.py", "--features",
                                500, "--batches", 150)
        first, second, right = map(int, re.findall(r"\d+", said))
        self.assertEqual(first + second, 150)
        self.assertGreater(right, 70)

    def test_the_shuffle_loses_no_row_and_splits_no_key(self):
        self.assertRegex(self.run_example(3, sys.executable, EXAMPLES / "shuffle.py", "--rows",
                                          100_001, "--keys", 300, FARSIDE_TRANSPORT="tcp"),
                         r"\(6 MiB\) have 300 keys and amount to 5000050000; .* is [12] MiB")

    def test_the_manuals_samples(self):
        samples = re.findall(r"```python\n(.*?)```", (SOURCE / "docs/python.md").read_text(), re.S)
        self.assertGreater(len(samples), 4)
        body = "".join(sample + "job.quiesce()\n" for sample in samples)
        self.run_example(3, *self.script(
            "\nwith farside.join() as job:\n"
            "    after, before = (job.rank + 1) % job.size, (job.rank - 1) % job.size\n"
            + textwrap.indent(body, "    ")))
