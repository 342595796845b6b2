"""Ranks in Python, C and C++ in one job."""

import sys

from layouts import run_job
from processes import BUILD, SOURCE
from scripts import ScriptTest

HELLO = [sys.executable, SOURCE / "examples/hello.py"]

PARTNER = """
    POINT = np.dtype([("x", "f8"), ("id", "i4")], align=True)
    with farside.join() as job:
        points = job.allocate(1, POINT)
        grid = job.allocate_array((4, 6), np.float32)
        tasks = job.allocate_counter()
        describe = job.define("describe", lambda source, text, numbers, loud, point:
            f"{text}:{loud}:{numbers.sum() + np.frombuffer(point, POINT)['id'][0]}")
        halves = job.define("halves", lambda source, count: [0.5] * count)
        ping = job.define("ping", lambda source: None)
        job.barrier()
        print(points.local[0], grid[...].sum(), tasks.next(), job.receive(4).words,
              describe.call(0, "é", [3, 4], False, points.local[0]).result(),
              halves.call(0, 20_000).result().sum(), ping.call(0).result())
        for wrong in ([], [-1], [0.5], ["1"]):
            try:
                halves.send(0, *wrong)
                print("sent", wrong)
            except (TypeError, farside.Error):
                pass
        job.all_reduce(1)
        job.all_gatherv(np.zeros(5, np.int16))
    """


class Mixed(ScriptTest):
    def test_both_hellos_make_one_job(self):
        for transport in ("auto", "tcp"):
            result = run_job(1, *HELLO, ":", "-n", 2, "--", BUILD / "examples/hello", ":", "-n1",
                             *HELLO, FARSIDE_TRANSPORT=transport)
            self.assertEqual(sorted(result.stdout.splitlines()),
                             [f"rank {rank} of 4: {2 * (100 + (rank - 1) % 4)}"
                              for rank in range(4)],
                             result.stderr)

    def test_memory_handlers_and_collectives_are_shared(self):
        result = run_job(1, BUILD / "tests/bin/python_partner", ":", "-n", 1, *self.script(PARTNER))
        self.assertEqual(sorted(result.stdout.splitlines()),
                         ["(1.5, 7) 24.0 1 (9,) é.14 10000.0 None", "from C++:True:13 20000 2 7"],
                         result.stderr)

    def test_an_exception_cannot_reach_a_caller_in_cpp_and_so_fails_the_job(self):
        result = run_job(1, BUILD / "tests/bin/python_partner", ":", "-n", 1,
                         *self.script(PARTNER.replace("lambda source: None",
                                                      "lambda source: 1 / 0")))
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "ZeroDivisionError .*in handler 'ping' for rank 0")

    def test_a_colon_is_an_argument_unless_ranks_follow(self):
        result = run_job(1, "echo", ":", "a", ":", ":", "--ranks=2", "echo", "b", ":", "-nx", ":")
        self.assertEqual(sorted(result.stdout.splitlines()), [": a :", "b : -nx :", "b : -nx :"])
        for rest, code, pattern in (
                ([":", "-n"], 2, "-n is given ''"), ([":", "-n", 0, "true"], 2, "at least 1 rank"),
                ([":", "-np", 4096, "true"], 2, "at most 4096"), ([":", "-n", 1], 2, "each side"),
                ([":", "-n", 1, "--tag-output", "true"], 2, "before the first program"),
                ([":", "-n", 1, "no-such-program"], 127, "cannot run 'no-such-program'")):
            result = run_job(1, "true", *rest)
            self.assertEqual(result.returncode, code, rest)
            self.assertRegex(result.stderr, pattern)
