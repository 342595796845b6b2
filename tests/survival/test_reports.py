"""What the commands, the history and the metrics say of losses."""

import json
import re
import tempfile

from cluster import SURVIVOR, SWITCH, ClusterTest
from processes import FARSIDE, Process, cli, eventually, http_get

LOST = r"host 1 \(node1, ranks 2-3\) is lost: rank 3 .* was killed by signal 9.*\n"
RECOVERED = ".*the job goes on with 4 of its 6 ranks\n"
REJOINED = r".*host 1 \(node1, ranks 2-3\) has rejoined\n"


class Reports(ClusterTest):
    def start(self, *command):
        process = Process(FARSIDE, *command)
        self.addCleanup(process.close)
        return process

    def serve(self):
        self.service = self.start("control", "--listen", self.control, "--metrics",
                                  "127.0.0.1:9400", "--state-dir", self.state)
        self.service.says("listening")

    def shows(self, pattern, *command):
        texts = []

        def look():
            texts.append(cli(*command, "--control", self.control).stdout)
            return re.search(pattern, texts[-1])
        try:
            eventually(look, deadline=20)
        except AssertionError:
            self.assertRegex(texts[-1], pattern)
        return texts[-1]

    def test_each_loss_and_recovery_is_shown_through_a_restart_of_the_service(self):
        self.control, self.state = f"{SWITCH}:7400", self.enterContext(
            tempfile.TemporaryDirectory())
        self.serve()
        job = self.job(SURVIVOR, "idle", "FOLDER/stop", control=self.control,
                       flags=("--metrics", "0.0.0.0:9402"))
        job.all_say("team of 6")
        watch = self.start("watch", "test", "--control", self.control)
        watch.says("running")
        job.kill_rank(1)
        job.all_say("team of 4", hosts=(0, 2))

        status = self.shows(LOST + RECOVERED, "status", "test")
        self.assertRegex(status, r"3 hosts, 1 of them lost\n")
        self.assertRegex(status, r"\n3 +node1 .* on a host that is lost")
        self.shows(LOST + RECOVERED + r"(.*\n)*ranks 2-3 \(node1\) are on a host that is lost",
                   "why", "test")
        page = http_get("http://127.0.0.1:9400/metrics",
                        "the-long-token-of-the-operator-0123456789")
        for series in ('host_events_total{event="lost"} 1',
                       'host_events_total{event="recovered"} 1',
                       'job_missing_hosts{farside_job="test"} 1'):
            self.assertIn("farside_control_" + series, page)
        self.assertIn('farside_missing_hosts{farside_job="test"} 1',
                      http_get(f"http://{self.cluster.address(2)}:9402/metrics"))

        # The replacement is the first that the new service hears of, or not.
        self.service.kill()
        job.start(1)
        self.serve()
        job.all_say("team of 6", hosts=[1])
        self.assertNotIn("of them lost", self.shows(REJOINED, "status", "test"))
        (job.folder / "stop").touch()
        self.assertPass(job, range(3))
        self.assertEqual(watch.wait(), 0)
        self.assertRegex(watch.output(), f"running .*\n.*{LOST}{RECOVERED}{REJOINED}.*finished")

        self.service.kill()
        self.serve()
        self.shows("finished .* hosts lost: 1, replaced: 1", "jobs", "--all")
        record = json.loads(self.shows("finished|FINISHED", "status", "test", "--output",
                                       "json"))["job"]
        self.assertEqual([event["kind"].split("_")[-1] for event in record["losses"]["events"]],
                         ["LOST", "RECOVERED", "REJOINED"])

    def test_another_host_stands_in_for_an_embedded_service(self):
        job = self.job(SURVIVOR, "idle", "FOLDER/stop")
        job.all_say("team of 6")
        job.kill_all(0)
        job.all_say("team of 4", hosts=(1, 2))
        self.control = job.hosts[1].says(r"one at (\S+) stands in")
        self.shows(r"host 0 .* is lost: its agent has died", "why", "test")
        self.assertIn("cells", self.shows("cells", "ls", "test"))
        self.assertIn("is lost", job.ask(1, "status", "test").stdout)
        job.start(0)
        job.all_say("team of 6", hosts=[0])
        self.control = job.control
        self.shows("has rejoined", "status", "test")
        self.shows("aborted", "abort", "test")
        self.assertEqual(job.ends(range(3)), [1, 1, 1])

    def test_a_job_whose_hosts_all_leave_has_failed(self):
        self.control, self.state = f"{SWITCH}:7400", self.enterContext(
            tempfile.TemporaryDirectory())
        self.serve()
        job = self.job(SURVIVOR, "idle", "FOLDER/stop", control=self.control)
        job.all_say("team of 6")
        for host in range(3):
            job.terminate(host)
        self.assertEqual(job.ends(range(3)), [143] * 3)
        self.shows("failed with code 143", "status", "test")
