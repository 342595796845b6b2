"""The heat example, watched and steered while it runs."""

import os
import signal
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np

import farside
from processes import DEADLINE, FARSIDE, HEAT, cli, eventually
from scene import SceneTest

PLOT = Path(__file__).parents[2] / "examples/plot_heat.py"


class Heat(SceneTest):
    def test_is_watched_and_steered_across_two_agents(self):
        scene = self.scene().start_services()
        scene.launch("heat", HEAT, "--forever", 12, 24)
        scene.launchers[0].says("exposes temperature")

        client = scene.enter_context(farside.connect(scene.control.address))
        grid = client.job("heat").array("temperature")
        self.assertEqual((grid.shape, grid.dtype), ((12, 24), np.float64))
        self.assertLess(grid[::4, 10:20].mean(), 100)
        self.assertEqual([owner.rank for owner in grid.exposure.owners], [0, 1, 2, 3])

        # Only the job can carry the edge's heat to the middle.
        grid[0, :] = grid[-1, :] = grid[:, 0] = grid[:, -1] = 1000.0
        frames = islice(grid.subscribe(interval=0.01), 100 * DEADLINE)
        self.assertTrue(any(frame.data.min() > 999 for frame in frames))
        self.assertGreater(client.job("heat").segment("steps")[0][0], 100)

        self.assertEqual(client.jobs(), [farside.JobInfo("heat", 1, "running", 4)])
        client.job("heat").send(0, 1)
        self.assertEqual([launcher.wait() for launcher in scene.launchers], [0, 0])
        self.assertEqual(scene.client.why("heat"), "all ranks finished")
        with self.assertRaisesRegex(farside.Stale, "job 'heat' has ended"):
            grid[0, 0]

    def test_gets_a_gateway_of_its_own_that_is_found_without_an_address(self):
        scene = self.scene()
        name = f"heat-{os.getpid()}"
        launcher = scene.start(FARSIDE, "run", "-n", 2, "--bind", "none", "--job", name, "--", HEAT,
                               "--forever", 40, 60)
        launcher.says("exposes temperature")
        self.assertRegex(cli("ls", name).stdout,
                         r"temperature +float64 +\(40, 60\) +18.8 KiB +read-write +ranks 0-1")
        children = launcher.children()
        self.assertEqual(len(children), 3)
        for child in children:
            self.assertNotIn("libucp", Path(f"/proc/{child}/maps").read_text())

        picture = scene.folder / "heat.png"
        subprocess.run([sys.executable, PLOT, name, "--save", picture], check=True,
                       timeout=DEADLINE, env=os.environ | {"MPLCONFIGDIR": str(scene.folder)})
        self.assertEqual(picture.read_bytes()[:4], b"\x89PNG")

        scene.enter_context(farside.connect()).job(name).send(0, 1)
        self.assertEqual(launcher.wait(), 0)
        self.assertRegex(launcher.output(), "farside: gateway: audit: put to 'temperature'.*: OK")
        self.assertEqual([child for child in children if Path(f"/proc/{child}").exists()], [])

    def test_gets_another_when_its_own_has_died(self):
        name = f"again-{os.getpid()}"
        launcher = self.scene().start(FARSIDE, "run", "--job", name, "--", HEAT, "--forever", 8, 8)
        launcher.says("exposes temperature")
        self.assertIn("temperature", cli("ls", name).stdout)
        [child] = [pid for pid in launcher.children()
                   if "--child" in Path(f"/proc/{pid}/cmdline").read_text()]
        os.kill(child, signal.SIGKILL)
        eventually(lambda: "temperature" in cli("ls", name).stdout, pause=0.5)
        launcher.says("gateway: listening", 2)

    def test_gets_one_without_a_launcher_or_a_token(self):
        scene = self.scene()
        name = f"alone-{os.getpid()}"
        heat = scene.start(HEAT, "--forever", 8, 8, FARSIDE_JOB=name, FARSIDE_TOKEN="",
                           XDG_CONFIG_HOME="/dev/null/none", FARSIDE_GATEWAY="127.0.0.2:0")
        self.assertRegex(heat.says(r"gateway: listening on (\S+)"), "^127.0.0.2:")
        heat.says("exposes temperature")
        job = scene.enter_context(farside.connect()).job(name)
        eventually(lambda: job.segment("steps")[0][0])
        job.send(0, 1)
        self.assertEqual(heat.wait(), 0)
