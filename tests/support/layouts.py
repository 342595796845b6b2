"""Runs a program as a job on this machine."""

import os

from processes import FARSIDE, attempt

# A name, the number of ranks, and the settings.
LAYOUTS = (("alone", 1, {}), ("shared memory", 3, {}), ("TCP", 3, {"FARSIDE_TRANSPORT": "tcp"}))


def run_job(ranks, *command, flags=(), **variables):
    return attempt(FARSIDE, "run", "-n", ranks, "--bind", "none", *flags, "--", *command,
                   env=os.environ | {"UCX_NET_DEVICES": "lo"} | variables)


def passes_in_every_layout(test, *command):
    """For a program in which each rank says `rank N passed`."""
    for name, ranks, variables in LAYOUTS:
        with test.subTest(name):
            result = run_job(ranks, *command, **variables)
            test.assertEqual(result.returncode, 0, result.stdout + result.stderr)
            test.assertEqual(sorted(result.stdout.splitlines()),
                             [f"rank {rank} passed" for rank in range(ranks)])
