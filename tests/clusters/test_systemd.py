"""The package's units under the systemd of with-systemd.sh."""

import os
import unittest
from contextlib import suppress
from pathlib import Path

import farside
from plate import STOP, attempts, has_slope, set_slope
from processes import FARSIDE, HEAT, attempt, cli, eventually, http_get, output
from scene import TOKEN, Scene

ENTER = ["runc", "exec", os.environ["MACHINE"]]
CONTROL = "127.0.0.1:7400"


def systemctl(*arguments):
    return output(*ENTER, "systemctl", *arguments).strip()


def main_pid():
    return int(systemctl("show", "--value", "-p", "MainPID", "farside-control"))


def history():
    """Empty while the service does not answer."""
    result = cli("jobs", "--all", "-o", "json", "--control", CONTROL)
    return attempts(result.stdout) if result.returncode == 0 else []


def metrics(port):
    """Empty while the service does not answer."""
    with suppress(OSError):
        return http_get(f"http://127.0.0.1:{port}/metrics", TOKEN)
    return ""


def exposures(job):
    """None while the gateway has not reached the control service."""
    with suppress(farside.Unavailable):
        return job.exposures()


def soon(condition):
    try:
        return eventually(condition, pause=0.1)
    except AssertionError as error:
        raise AssertionError(output(*ENTER, "journalctl", "-n", 60)) from error


class Units(unittest.TestCase):
    def setUp(self):
        tokens = Path(os.environ["MACHINE_ROOT"], "etc/farside/tokens")
        tokens.parent.mkdir()
        tokens.touch(0o600)
        tokens.write_text(TOKEN + "\n")
        soon(lambda: attempt(*ENTER, "systemctl", "is-system-running").stdout.strip()
             in ("running", "degraded"))
        systemctl("enable", "--now", "farside-control", "farside-gateway")
        soon(lambda: metrics(9400) and metrics(9401))

    def test_a_job_outlives_a_stop_a_restart_and_a_crash_of_the_control_service(self):
        scene = self.enterContext(Scene())
        hosts = [scene.start(FARSIDE, "run", "--control", CONTROL, "--job", "heat", "--hosts", 2,
                             "--host-index", index, "-n", 2, "--bind", "none", "--", HEAT,
                             "--forever", 8, 12) for index in range(2)]
        hosts[0].says("exposes temperature")
        job = self.enterContext(farside.connect("127.0.0.1:7401")).job("heat")
        soon(lambda: exposures(job))
        grid = job.array("temperature")
        self.assertFalse(has_slope(grid))

        def is_back():
            soon(lambda: 'farside_control_job_hosts{farside_job="heat"} 2\n' in metrics(9400))
            soon(lambda: exposures(job))
            self.assertEqual(soon(history), [("heat", 1, "running")])

        systemctl("stop", "farside-control")
        self.assertEqual(systemctl("show", "--value", "-p", "Result", "farside-control"), "success")
        set_slope(grid)
        soon(lambda: has_slope(grid))
        systemctl("start", "farside-control")
        is_back()

        systemctl("restart", "farside-control")
        is_back()

        crashed = main_pid()
        systemctl("kill", "--signal=KILL", "farside-control")
        soon(lambda: main_pid() not in (0, crashed))
        is_back()

        self.assertTrue(has_slope(grid))
        job.send(0, STOP)
        self.assertEqual([host.wait() for host in hosts], [0, 0], hosts[0].output())
        systemctl("restart", "farside-control")
        self.assertEqual(soon(history), [("heat", 1, "finished")])
