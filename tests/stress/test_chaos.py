"""Kills a random process at a random moment, while a job of two hosts and a guest check all that
they move. CHAOS_ROUNDS and CHAOS_SEED choose another run."""

import os
import random
import re
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

import farside
from processes import BUILD, eventually
from scene import Scene, SceneTest

TRAFFIC = BUILD / "tests/bin/traffic"
ROUNDS = int(os.environ.get("CHAOS_ROUNDS", 20))
SEED = int(os.environ.get("CHAOS_SEED", 1))


class Guest(threading.Thread):
    """Reads and accumulates until stopped, and knows what may have come of it."""

    def __init__(self, address):
        super().__init__()
        self.address, self.stopping = address, threading.Event()
        self.reads = self.wrong = self.given = self.perhaps_given = 0

    def run(self):
        while not self.stopping.wait(0.005):
            with suppress(farside.Error), farside.connect(self.address) as client:
                numbers, gifts = map(client.job("chaos").array, ("numbers", "gifts"))
                while not self.stopping.wait(0.005):
                    self.wrong += not np.array_equal(numbers[:], np.arange(numbers.size))
                    self.reads += 1
                    try:
                        gifts.accumulate(..., 1)
                        self.given += 1
                    except farside.BrokenWrite:
                        self.perhaps_given += 1

    def stop(self):
        self.stopping.set()
        self.join()


def processes_with(mark):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes().split(b"\0"):
                found.append(int(process.name))
    return found


class Chaos(SceneTest):
    def test_one_kill_in_each_round(self):
        chance, seen = random.Random(SEED), Counter()
        for number in range(ROUNDS):
            if number % 4 == 0:
                victims = chance.sample(("rank", "agent", "gateway", "control"), 4)
            victim, early = victims[number % 4], chance.random() < 0.3
            delay, place = chance.uniform(0, 0.05 if early else 0.4), chance.randrange(4)
            with self.subTest(round=number, victim=victim, early=early), Scene() as scene:
                seen["guest's reads"] += self.play(scene, victim, place, early, delay)
                seen[victim + (" during the start" if early else "")] += 1
        print(dict(seen))
        self.assertGreater(seen["guest's reads"], 0)

    def play(self, scene, victim, place, early, delay):
        scene.start_services()
        mark = f"CHAOS_FOLDER={scene.folder}"
        scene.launch("chaos", "env", mark, TRAFFIC, scene.folder / "stop",
                     flags=("--join-timeout", "3s") if victim == "agent" and early else ())
        guest = Guest(scene.gateway.address)
        guest.start()
        scene.callback(guest.stop)
        for launcher in [] if early else scene.launchers:
            launcher.says("runs", 2)
        time.sleep(delay)
        getattr(self, f"kill_{victim}")(scene, guest, place)
        guest.stop()
        self.assertEqual(guest.wrong, 0)
        self.assertNotIn("WRONG", "".join(launcher.output() for launcher in scene.launchers))
        eventually(lambda: not processes_with(mark), deadline=5)
        return guest.reads

    def kill_rank(self, scene, guest, rank):
        launcher = scene.launchers[rank // 2]
        (pid,) = eventually(lambda: set(launcher.children())
                            & set(processes_with(f"FARSIDE_RANK={rank}")))
        os.kill(pid, signal.SIGKILL)
        for launcher in scene.launchers:
            self.assertEqual(launcher.wait(), 128 + signal.SIGKILL, launcher.output())
            message = self.only_message(launcher)
            self.assertRegex(message, rf"^rank {rank} \(.*, pid {pid}\) was killed by signal 9")

    def kill_agent(self, scene, guest, rank):
        host = rank // 2
        os.kill(scene.launchers[host].pid, signal.SIGKILL)
        survivor = scene.launchers[1 - host]
        self.assertEqual(survivor.wait(), 1, survivor.output())
        message = self.only_message(survivor)
        # Only a host that has registered has said which ranks are its own.
        self.assertIn(re.findall(r"(?:agent of|missing:) (ranks \S+|host index \d+)", message),
                      ([f"ranks {2 * host}-{2 * host + 1}"], [f"host index {host}"]), message)

    def kill_gateway(self, scene, guest, rank):
        scene.gateway.kill()
        scene.add_gateway(listen=scene.gateway.address)
        self.job_ends_well(scene, guest)

    def kill_control(self, scene, guest, rank):
        scene.control.kill()
        scene.service("control", listen=scene.control.address)
        self.job_ends_well(scene, guest)

    def job_ends_well(self, scene, guest):
        before = guest.given
        eventually(lambda: guest.given > before + 1)
        guest.stop()
        (scene.folder / "stop").touch()
        for launcher in scene.launchers:
            self.assertEqual(launcher.wait(), 0, launcher.output())
        least, most = map(int, scene.launchers[0].says(r"gifts from (\d+) to (\d+)"))
        self.assertGreaterEqual(least, guest.given)
        self.assertLessEqual(most, guest.given + guest.perhaps_given)

    def only_message(self, launcher):
        messages = re.findall("^farside: (.*)", launcher.output(), re.M)
        self.assertEqual(len(messages), 1, messages)
        return messages[0]
