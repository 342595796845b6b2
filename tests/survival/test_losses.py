"""Jobs that lose hosts in each way, and get them back."""

import os
import re
import signal
import sys
import time
from pathlib import Path

from cluster import SURVIVOR, TASKS, ClusterTest, Job
from processes import BUILD, HEAT, PUPPET, SOURCE, eventually, stopped


def but(victims, hosts=3):
    return [host for host in range(hosts) if host not in victims]


class Calls(ClusterTest):
    def test_each_call_that_involves_a_lost_host_fails_and_the_rest_go_on(self):
        for way, victim, flags, variables, cause in (
                ("kill_rank", 1, (), {}, r"rank \d \(node1, pid \d+\) was killed by signal 9"),
                ("kill_agent", 0, ("--threads",), {}, "its agent has died"),
                ("terminate", 2, (), {"FARSIDE_TRANSPORT": "tcp"}, ".* stopped by signal 15"),
                ("kill_all", 2, (), {"FARSIDE_ENCRYPTION": "off"}, "its agent has died"),
                ("power_off", 0, (), {}, "no heartbeat"),
                ("partition", 1, ("--threads",), {}, "no heartbeat")):
            with self.subTest(way), Job(self.cluster, SURVIVOR, *flags, "every_call", victim,
                                        ranks=3, **variables) as job:
                job.all_say("ready")
                getattr(job, way)(victim)
                self.assertPass(job, but({victim}))
                self.assertNotEqual(job.hosts[victim].wait(), 0)
                for host in but({victim}):
                    self.assertRegex(job.hosts[host].output(), (
                        rf"farside: host {victim} \(node{victim}, ranks .*\) is lost: {cause}.*\n"
                        r"(.*\n)*farside: the job goes on with 6 of its 9 ranks"))

    def test_revocation(self):
        for hosts, ranks in ((1, 4), (3, 2)):
            with Job(self.cluster, SURVIVOR, "revocation", hosts=hosts, ranks=ranks) as job:
                self.assertPass(job, range(hosts))

    def test_ranks_in_different_calls_are_told(self):
        self.assertPass(self.job(SURVIVOR, "different_calls"), range(3))
        job = self.job(PUPPET, "survive", "0:barrier", "finish")
        self.assertEqual(job.ends(range(3)), [1, 1, 1])
        self.assertIn("rank 0 called barrier where rank 1 called finish", job.output())

    def test_a_second_death_in_the_middle_of_shrink(self):
        for second in (0, 2):
            with Job(self.cluster, SURVIVOR, "deaths_in_recovery", second, hosts=4) as job:
                self.assertPass(job, but({second, 3}, 4))

    def test_c(self):
        self.assertPass(self.job(BUILD / "tests/bin/survivor_c", ranks=1), (0, 2))

    def test_an_uncaught_loss_ends_the_job_and_names_the_host(self):
        job = self.job(SURVIVOR, "uncaught")
        self.assertEqual(job.ends((0, 2)), [1, 1])
        self.assertRegex(job.hosts[2].output(), r"rank \d .*: rank 2 is gone, since host 1 ")

    def test_all_ranks_must_ask(self):
        job = self.job("sh", "-c", f"[ $FARSIDE_RANK = 0 ] && exec {HEAT} --survive; exec {HEAT}",
                       hosts=2, ranks=1)
        self.assertEqual(job.ends((0, 1)), [1, 1])
        self.assertIn("disagree on whether the job survives a lost host", job.output())


class Partitions(ClusterTest):
    def test_at_most_one_side_goes_on(self):
        for hosts, side, verdict, winners in ((5, {0, 1}, "drop", (2, 3, 4)),
                                              (4, {1, 2}, "drop", (0, 3)),
                                              (2, {1}, "reject with tcp reset", (0,)),
                                              (3, {0}, "reject", (1, 2))):
            with self.subTest(side=side), Job(self.cluster, SURVIVOR, "idle", "FOLDER/stop",
                                              hosts=hosts, ranks=1) as job:
                job.all_say(f"team of {hosts}")
                self.cluster.separate(side, verdict)
                losers = but(winners, hosts)
                self.assertEqual(job.ends(losers), [1] * len(losers), job.output())
                for host in losers:
                    said = job.hosts[host].output()
                    self.assertIn("the other side of a partition may go on", said)
                    self.assertEqual(said.count("in a team of"), 1, job.output())
                job.all_say(f"team of {len(winners)}", hosts=winners)
                (job.folder / "stop").touch()
                self.assertPass(job, winners)

    def test_one_of_two_outlives_the_other_if_that_is_known_to_be_dead(self):
        for way in ("kill_rank", "kill_all"):
            with self.subTest(way), Job(self.cluster, SURVIVOR, "idle", "FOLDER/stop",
                                        hosts=2) as job:
                job.all_say("team of 4")
                getattr(job, way)(0)
                job.all_say("team of 2", hosts=[1])
                (job.folder / "stop").touch()
                self.assertPass(job, [1])

    def test_an_outage_within_the_time_out_loses_nothing(self):
        job = self.job(SURVIVOR, "idle", "FOLDER/stop", timeout="10s")
        job.all_say("team of 6")
        self.cluster.unplug(0)
        time.sleep(2.5)
        self.cluster.plug(0)
        (job.folder / "stop").touch()
        self.assertPass(job, range(3))
        self.assertNotIn("lost", job.output())

    def test_ranks_that_cannot_reach_each_other_cost_one_host(self):
        job = self.job(SURVIVOR, "idle", "FOLDER/stop", hosts=2, ranks=1,
                       flags=("--port-range", "7001-7002", "--join-timeout", "2s"))
        job.all_say("team of 2")
        self.cluster.separate({1}, match="tcp dport 7001-7002")
        self.cluster.separate({1}, match="tcp sport 7001-7002")
        job.all_say("team of 1", hosts=[0])
        (job.folder / "stop").touch()
        self.assertEqual(job.ends((0, 1)), [0, 1], job.output())

    def test_a_host_that_was_given_up_never_writes_again(self):
        job = self.job(SURVIVOR, "fence", 1, "FOLDER/go", ranks=1)
        job.all_say("ready", hosts=(0, 2))
        os.killpg(job.hosts[1].pid, signal.SIGSTOP)
        job.all_say("fenced", hosts=(0, 2))
        # Its rank runs a while before its agent can tell it.
        os.kill(job.ranks_on(1)[0], signal.SIGCONT)
        time.sleep(0.5)
        os.killpg(job.hosts[1].pid, signal.SIGCONT)
        self.assertEqual(job.ends([1]), [1])
        (job.folder / "go").touch()
        self.assertPass(job, (0, 2))


class Replacements(ClusterTest):
    def test_a_host_that_is_started_again_rejoins(self):
        for way, victim, variables in (("kill_rank", 2, {}), ("kill_all", 0, {}),
                                       ("kill_agent", 1, {"FARSIDE_TRANSPORT": "ucx"})):
            with self.subTest(way), Job(self.cluster, SURVIVOR, "rejoining", victim,
                                        **variables) as job:
                job.all_say("ready")
                getattr(job, way)(victim)
                job.hosts[victim].wait()
                job.start(victim)
                self.assertPass(job, range(3))
                self.assertRegex(job.output(), rf"host {victim} \(.*\) has rejoined")

    def test_one_that_does_not_fit_is_refused_and_harms_nothing(self):
        job = self.job(SURVIVOR, "idle", "FOLDER/stop", flags=("--join-timeout", "3s"))
        job.all_say("team of 6")
        job.kill_all(1)
        job.all_say("team of 4", hosts=(0, 2))
        job.start(1, ranks=3).says("has 2 ranks, and its replacement has 3")
        job._program = [PUPPET, "join", "finish"]
        job.start(1).says("disagree on whether the job survives")
        self.assertEqual(job.ends([1]), [1])
        job._program = [SURVIVOR, "with_another_handler", job.folder / "stop"]
        job.start(1).says("this replacement has other handlers")
        self.assertEqual(job.ends([1]), [1])
        living = job.hosts[2]
        job.start(2).says("host index 2 of the running job 'test' is taken")
        job.hosts[2] = living
        (job.folder / "stop").touch()
        self.assertPass(job, (0, 2))

    def test_python(self):
        if not list(BUILD.glob("python/farside/_native*.so")):
            self.skipTest("a sanitizer's build has no Python module")
        job = self.job(sys.executable, Path(__file__).with_name("survivor.py"), ranks=1)
        job.all_say("^lost", hosts=(0, 2))
        job.start(1)
        self.assertPass(job, range(3))


class Examples(ClusterTest):
    def kill_at_work(self, job, victim):
        """The rank is stopped during each look, so the job cannot finish before it is killed."""
        [rank] = eventually(lambda: job.ranks_on(victim), pause=0.001)
        while True:
            with stopped(rank):
                if "tcp" in job.ask(0, "status", "test").stdout:
                    return job.kill_rank(victim)
            self.assertTrue(job.hosts[0].running(), job.output())
            time.sleep(0.01)

    def check_count(self, *program):
        job = self.job(*program, ranks=1)
        self.kill_at_work(job, 1)
        self.assertEqual(job.ends((0, 2)), [0, 0], job.output())
        job.all_say("^total 2000000$", hosts=(0, 2))

    def test_the_manuals_sample(self):
        self.check_count(BUILD / "tests/bin/survivor_count")

    def test_the_manuals_sample_in_python(self):
        if not list(BUILD.glob("python/farside/_native*.so")):
            self.skipTest("a sanitizer's build has no Python module")
        manual = (SOURCE / "docs/recovery.md").read_text()
        self.check_count(sys.executable, "-c", re.search("```python\n(.*?)```", manual, re.S)[1])

    def test_tasks_counts_each_once(self):
        for victim in (0, 1):
            with self.subTest(victim), Job(self.cluster, TASKS, 14, ranks=1) as job:
                self.kill_at_work(job, victim)
                self.assertEqual(job.ends(but({victim})), [0, 0], job.output())
                self.assertIn("goes on with 2 of its 3", job.output())
                self.assertEqual(re.findall(r"tasks: (\d+) ways", job.output()), ["365596"])
