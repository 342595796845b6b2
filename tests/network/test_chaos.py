"""Connections are reset, blackholed and tampered with at random, while a job of two hosts checks
all that it moves. CHAOS_ROUNDS and CHAOS_SEED choose another run."""

import os
import random
import statistics
import time
from collections import defaultdict

from meddler import FAULTS, Meddler
from processes import BUILD, FARSIDE, eventually
from scene import SceneTest, metric

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", 60))
SEED = int(os.environ.get("CHAOS_SEED", 1))
RANKS, SERVICES = range(7001, 7009), range(7010, 7013)


class Chaos(SceneTest):
    def start(self, *flags):
        scene = self.scene()
        self.chance = random.Random(SEED)
        self.meddler = Meddler("7001-7012", random.Random(SEED))
        scene.callback(self.meddler.close)
        self.stop, self.steps = scene.folder / "stop", scene.folder / "steps"
        self.steps.touch()
        scene.service("control", listen="127.0.0.1:7010")
        self.launchers = [scene.start(
            FARSIDE, "run", "--control", "127.0.0.1:7010", "--job", "chaos", "--hosts", 2,
            "--host-index", index, "-n", 2, "--bind", "none", "--port-range", "7001-7008",
            "--peer-port", 7011 + index, "--metrics", "127.0.0.1:0", *flags, "--",
            BUILD / "tests/bin/traffic", self.stop, self.steps) for index in range(2)]
        self.await_steps()

    def await_steps(self):
        """In four steps every pair has talked."""
        goal = self.steps.stat().st_size + 5
        eventually(lambda: self.steps.stat().st_size >= goal or self.assertTrue(
            all(each.running() for each in self.launchers), self.said()), pause=0.002)

    def said(self):
        return "".join(launcher.output() for launcher in self.launchers)

    def play(self, fault, ports):
        """Returns how long the job took to go on."""
        self.meddler.plan(fault, ports, self.chance.randrange(20 if ports is RANKS else 2))
        eventually(lambda: not self.meddler.waits(), pause=0.002)
        began = time.monotonic()
        self.await_steps()
        return time.monotonic() - began

    def finish(self):
        self.stop.touch()
        for launcher in self.launchers:
            self.assertEqual(launcher.wait(), 0, self.said())
        self.assertNotIn("WRONG", self.said())

    def test_between_ranks(self):
        self.start()
        delays = defaultdict(list)
        for _ in range(ROUNDS):
            faults = self.chance.choices(FAULTS, k=self.chance.choice((1, 1, 1, 1, 2)))
            for second in faults[1:]:
                self.meddler.plan(second, RANKS, self.chance.randrange(5), early=True)
            delays[faults[0] if len(faults) == 1 else "two at once"].append(
                self.play(faults[0], RANKS))
        for fault, times in sorted(delays.items()):
            print(f"{fault}: {len(times)} rounds, with five steps after each in a median of "
                  f"{statistics.median(times):.3f} s and at most {max(times):.3f} s")
        # Both ends count each.
        self.assertGreaterEqual(
            sum(metric(each, r"reconnections_total\S*") for each in self.launchers), ROUNDS)
        self.finish()

    def test_between_ranks_without_encryption(self):
        self.start("--encryption", "off")
        for _ in range(ROUNDS // 4):
            self.play(self.chance.choice(("reset", "reset", "reset", "blackhole")), RANKS)
        self.finish()

    def test_between_the_agents_and_the_control_service(self):
        self.start()
        for _ in range(ROUNDS // 10):
            self.play(self.chance.choice(("reset", "corrupt", "replay", "reflect")),
                      self.chance.choice((SERVICES[:1], SERVICES[1:])))
        self.finish()
