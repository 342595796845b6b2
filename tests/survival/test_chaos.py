"""Takes hosts from a job at random moments, often a second during the recovery, and starts some
again. CHAOS_ROUNDS and CHAOS_SEED choose another run."""

import os
import random
import re
import time
from collections import Counter

from cluster import SURVIVOR, ClusterTest, Job
from processes import FARSIDE, HEAT, output

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", 20))
SEED = int(os.environ.get("CHAOS_SEED", 1))
PLATE = ("--survive", 48, 60, 2000)
HOSTS = 5
# The silent ways take a time-out each, so they are rarer.
WAYS = ("kill_rank", "kill_agent", "kill_all", "terminate") * 3 + ("power_off", "partition")


class Chaos(ClusterTest):
    def test_no_round_hangs_or_goes_wrong(self):
        self.expected = output(FARSIDE, "run", "--", HEAT, *PLATE)
        self.assertRegex(self.expected, r"^heat: .* checksum [0-9a-f]{16}\n$")
        self.seen = Counter()
        for number in range(ROUNDS):
            chance = random.Random(SEED * 1_000_000 + number)
            program = chance.choice(((HEAT, *PLATE), (HEAT, *PLATE),
                                     (SURVIVOR, "churn", "FOLDER/stop"),
                                     (SURVIVOR, "--threads", "churn", "FOLDER/stop"),
                                     (SURVIVOR, "churn", "FOLDER/stop", "FOLDER/saved")))
            with self.subTest(round=number), Job(self.cluster, *program, hosts=HOSTS,
                                                 ranks=chance.choice((1, 1, 2))) as job:
                self.play(job, chance, program[0] == HEAT)
        print(dict(self.seen))
        self.assertGreater(self.seen["recoveries"], ROUNDS // 2)

    def play(self, job, chance, is_heat):
        job.hosts[0].says("step 0|in a team")
        victims = chance.sample(range(HOSTS), chance.choice((1, 2, 2)))
        time.sleep(chance.uniform(0, 0.4))
        ways = [chance.choice(WAYS) for _ in victims]
        for victim, way in zip(victims, ways):
            getattr(job, way)(victim)
            self.seen[way] += 1
            time.sleep(chance.choice((0, 0.001, 0.003, 0.01, 0.03)) * chance.random())
        living = [host for host in range(HOSTS) if host not in victims]

        if not is_heat and chance.random() < 0.6:
            self.replace(job, chance, victims, living)
        (job.folder / "stop").touch()
        self.assertEqual(job.ends(living), [0] * len(living), job.output())
        said = job.output()
        self.assertNotIn("WRONG", said)
        self.seen["recoveries"] += "goes on with" in said
        if is_heat:
            for host in living:
                self.assertIn(self.expected, job.hosts[host].output(), said)
            self.assertEqual(set(re.findall(".*checksum.*\n", said)), {self.expected}, said)

    def replace(self, job, chance, victims, living):
        job.ends(victims)
        self.cluster.heal()
        for victim in victims:
            job.start(victim)
        job.all_say("in a team", hosts=victims)
        self.seen["replacements"] += len(victims)
        living += victims
        if chance.random() < 0.5:
            time.sleep(chance.uniform(0, 0.02))
            job.kill_all(living.pop(chance.randrange(len(living))))
