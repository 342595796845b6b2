"""Both charts on the two-node Kubernetes of with-kubernetes.sh, under the restricted Pod Security
level. Nothing there enforces a NetworkPolicy; the API server only checks that it is valid."""

import base64
import json
import os
import re
import tempfile
import unittest
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

import farside
from capture import Capture
from plate import STOP, attempts, has_slope, set_slope
from processes import (FARSIDE, HEAT, SOURCE, Process, attempt, cli, eventually, http_get, output,
                       stopped)

CHARTS = SOURCE / "deploy/helm"
FOREVER = ["heat", "--forever", 32, 48]


def soon(condition):
    return eventually(condition, deadline=120, pause=0.3)


def once_reached(call):
    """A Service takes a while to lead to a new Pod. `Unavailable` has changed nothing."""
    def answers():
        with suppress(farside.Unavailable):
            return call()
    soon(answers)


class Cluster(unittest.TestCase):
    """Each test has a namespace of its own."""

    def setUp(self):
        self.namespace = self._testMethodName.replace("_", "-")[:60].strip("-")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        output("kubectl", "create", "namespace", self.namespace)
        self.addCleanup(self.kubectl, "delete", "job,deployment", "--all", "--wait=false")
        self.kubectl("label", "namespace", self.namespace,
                     "pod-security.kubernetes.io/enforce=restricted")

    def kubectl(self, *arguments, **options):
        return output("kubectl", "-n", self.namespace, *arguments, **options)

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "-o", "json"))

    def helm(self, release, chart, **values):
        output("helm", "upgrade", "--install", "-n", self.namespace, release, CHARTS / chart, "-f",
               "-", input=json.dumps(values))

    def install_services(self, **values):
        self.helm("farside", "farside", image={"repository": "localhost/runtime", "tag": "1"},
                  **values)
        for name in ("control", "gateway"):
            self.kubectl("rollout", "status", f"deployment/farside-{name}")

    def run_job(self, command, own_control=False, image="heat", **values):
        control = {"address": "farside-control:7400", "tokenSecret": "farside-tokens"}
        self.helm("heat", "farside-job", image=f"localhost/{image}:1", command=command,
                  control={} if own_control else control, **values)

    def token(self, key, secret="farside-tokens"):
        return base64.b64decode(self.get("secret", secret)["data"][key]).decode()

    def pods(self, selector="job-name=heat"):
        return sorted(self.get("pods", "-l", selector)["items"],
                      key=lambda pod: pod["metadata"]["name"])

    def logs(self):
        return attempt("kubectl", "-n", self.namespace, "logs", "-l", "job-name=heat", "--tail",
                       "-1").stdout

    def job_says(self, text, times=1):
        try:
            soon(lambda: self.logs().count(text) >= times)
        except AssertionError:
            self.fail(self.logs() + self.kubectl("get", "pods,events"))

    def job_ends(self, how):
        soon(lambda: any(each["type"] in ("Complete", "Failed")
                         for each in self.get("job", "heat")["status"].get("conditions", [])))
        self.assertEqual(self.get("job", "heat")["status"]["conditions"][-1]["type"], how,
                         self.logs())

    def address(self, name):
        """Of a Service, which is reached through the first node's kube-proxy."""
        spec = self.get("service", f"farside-{name}")["spec"]
        return f"{spec['clusterIP']}:{spec['ports'][0]['port']}"

    def ask(self, *arguments, **variables):
        """A command's output, once the control service's Service leads to a Pod."""
        variables = os.environ | {"FARSIDE_TOKEN": self.token("read")} | variables
        return soon(lambda: cli(*arguments, "--control", self.address("control"),
                                env=variables).stdout)

    def guest(self, address, token):
        client = self.enterContext(farside.connect(address, token))
        once_reached(client.job("heat").exposures)
        return client.job("heat")

    def give_volume(self):
        self.kubectl("apply", "-f", "-", input=json.dumps({
            "apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": self.namespace},
            "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
                     "local": {"path": str(self.folder)},
                     "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
                         {"key": "kubernetes.io/hostname", "operator": "Exists"}]}]}}}}))

    def test_a_job_outlives_the_control_pod_and_an_upgrade(self):
        self.give_volume()
        history = {"control": {"history": {"enabled": True}}}
        self.install_services(**history)
        self.run_job(["heat", "--forever", 8, 48])
        self.job_says("exposes temperature")
        self.assertEqual({pod["spec"]["nodeName"] for pod in self.pods()}, {"node1", "node2"})
        self.assertRegex(self.kubectl("exec", "job/heat", "--", "df", "-m", "/dev/shm"), r" 64 +0 ")
        pod = self.pods()[0]["metadata"]["name"]
        self.assertEqual(self.kubectl("exec", pod, "--", "printenv", "POD_NAME", "POD_NAMESPACE"),
                         f"{pod}\n{self.namespace}\n")
        self.assertIn("4 ranks on 2 hosts", self.ask("status", "heat"))
        self.assertIn('farside_ranks{farside_job="heat"} 2\n',
                      http_get(f"http://{self.pods()[1]['status']['podIP']}:9402/metrics"))

        token = self.token("write")
        job = self.guest(self.address("gateway"), token)
        grid, steps = job.array("temperature"), job.segment("steps")[0]
        grid[-1, :] = np.arange(48.0)
        np.testing.assert_array_equal(np.asarray(grid)[-1], np.arange(48.0))

        with closing(Process("kubectl", "-n", self.namespace, "port-forward",
                             "service/farside-gateway", ":7401")) as tunnel:
            output(FARSIDE, "get", "heat", "temperature", self.folder / "plate.npy", "--gateway",
                   tunnel.says(r"from (127\.0\.0\.1:\d+)"),
                   env=os.environ | {"FARSIDE_TOKEN": self.token("read")})
        np.testing.assert_array_equal(np.load(self.folder / "plate.npy")[-1], np.arange(48.0))

        self.kubectl("scale", "deployment/farside-control", "--replicas=0")
        soon(lambda: not self.pods("app.kubernetes.io/component=control"))
        before = steps[0]
        set_slope(grid)
        soon(lambda: steps[0] > before + 100)
        self.kubectl("scale", "deployment/farside-control", "--replicas=1")

        self.install_services(gateway={"replicas": 2}, **history)
        self.assertEqual(self.token("write"), token)
        soon(lambda: re.search(r"heat +1 +running", self.ask("jobs")))
        once_reached(lambda: has_slope(grid))
        once_reached(lambda: job.send(0, STOP))
        self.job_ends("Complete")

        self.kubectl("delete", "pod", "-l", "app.kubernetes.io/component=control")
        self.assertEqual(attempts(self.ask("jobs", "--all", "-o", "json")),
                         [("heat", 1, "finished")])

    def test_a_deleted_pod_is_named_and_the_retry_is_a_new_attempt(self):
        self.install_services()
        self.run_job(FOREVER, retries=1)
        self.job_says("exposes temperature")
        self.kubectl("delete", "pod", self.pods()[1]["metadata"]["name"])
        self.job_says("on heat-1 was stopped")
        self.job_says("exposes temperature", 2)
        self.assertIn("on heat-1 was stopped", self.ask("why", "heat", "--attempt", 1))
        self.assertRegex(self.ask("jobs"), r"heat +2 +running")

        self.kubectl("delete", "pod", "-l", "batch.kubernetes.io/job-completion-index=0",
                     "--field-selector", "status.phase=Running")
        self.job_ends("Failed")
        self.assertIn("on heat-0 was stopped", self.logs())

    def test_a_deleted_pod_is_replaced_in_a_job_that_survives(self):
        plate = ["--survive", 201, 301, 60_000]

        def processes_of(rank):
            """With their helper threads, which start once they have joined."""
            found = set()
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    if ((process / "cmdline").read_text().split("\0")[1:-1] == list(map(str, plate))
                            and f"FARSIDE_RANK={rank}\0" in (process / "environ").read_text()
                            and len(list((process / "task").iterdir())) > 1):
                        found.add(int(process.name))
            return found

        self.run_job(["heat", *plate], own_control=True, pods=2, ranksPerPod=1, replacements=1)
        self.job_says("step 0 on 2 ranks")
        lost, [survivor] = processes_of(0), processes_of(1)
        # It would otherwise finish the plate before Kubernetes has made another Pod.
        with stopped(survivor):
            self.kubectl("delete", "pod", self.pods()[0]["metadata"]["name"])
            soon(lambda: processes_of(0) - lost)
        self.job_says("host 0 (heat-0, rank 0) has rejoined", 2)
        self.job_ends("Complete")
        self.assertIn(output(FARSIDE, "run", "--", HEAT, *plate), self.logs())

    def test_nothing_of_either_chart_crosses_the_network_in_the_clear(self):
        self.install_services()
        with Capture("/run/netns/n1") as capture:
            self.run_job(["heat", 32, 128, 200])
            self.job_ends("Complete")
            self.assertRegex(self.ask("jobs", "--all"), r"heat +1 +finished")
        self.assertGreater(capture.count("farside rank "), 0)
        for secret in (*map(self.token, ("job", "read")), "temperature", "FARSIDE_", bytes(800)):
            self.assertEqual(capture.count(secret), 0, secret)

    def test_pod_zero_can_serve_the_job(self):
        self.run_job(FOREVER, own_control=True, pods=3, ranksPerPod=1)
        self.job_says("exposes temperature")
        address = self.pods()[0]["status"]["podIP"] + ":7401"
        job = self.guest(address, self.token("job", "heat-token"))
        self.assertEqual(job.array("temperature")[:, 0].shape, (32,))
        job.send(0, STOP)
        self.job_ends("Complete")

    def test_python_ranks_from_the_wheel(self):
        self.run_job(["python3", "hello.py"], own_control=True, image="python")
        self.job_ends("Complete")
        self.assertIn("rank 0 of 4: 206", self.logs())

    def test_mutual_tls(self):
        key, certificate = self.folder / "tls.key", self.folder / "tls.crt"
        output("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out",
               certificate, "-subj", "/CN=test", "-addext",
               "subjectAltName=DNS:farside-control,DNS:farside-gateway")
        self.kubectl("create", "secret", "generic", "tls", f"--from-file={key}",
                     f"--from-file={certificate}", f"--from-file=ca.crt={certificate}")
        self.install_services(tls={"secret": "tls", "verifyClients": True})
        self.run_job(FOREVER, tls={"secret": "tls", "showCertificate": True})
        self.job_says("exposes temperature")
        trust = {"FARSIDE_TLS_CA": str(certificate), "FARSIDE_TLS_SERVER_NAME": "farside-control"}
        self.assertIn("temperature", self.ask("ls", "heat", FARSIDE_TLS_CERT=str(certificate),
                                              FARSIDE_TLS_KEY=str(key), **trust))
        refused = attempt(FARSIDE, "jobs", "--control", self.address("control"),
                          env=os.environ | trust | {"FARSIDE_TOKEN": self.token("read")})
        self.assertEqual(refused.returncode, 3, refused.stderr)

    def test_arguments_stay_text(self):
        words = ["$(FARSIDE_TOKEN)", "a: b", "$$", "'\"\\", 1000000]
        self.run_job(["printf", "<%s>\\n", *words], own_control=True, pods=1, ranksPerPod=1)
        self.job_says("<1000000>")
        self.assertEqual(re.findall("<(.*)>", self.logs()), list(map(str, words)))

    def test_waiting_ranks_do_not_burn_a_cpu_limit(self):
        self.run_job(FOREVER, own_control=True, pods=1, ranksPerPod=4,
                     resources={"limits": {"cpu": "500m"}})
        self.job_says("exposes temperature")

        def inside(script):
            return self.kubectl("exec", "job/heat", "--", "sh", "-ec", script)

        self.assertIn("quota of 0.5", inside("farside doctor || true"))
        inside("kill -STOP $(grep -lxa heat /proc/[0-9]*/comm | head -1 | cut -d/ -f3)")
        metrics = f"http://{self.pods()[0]['status']['podIP']}:9402/metrics"
        soon(lambda: len(re.findall(r"^farside_current_wait_seconds.* [1-9]\d*\.\d+$",
                                    http_get(metrics), re.M)) >= 3)
        # Ranks that spin would be throttled in each of the 30 periods.
        before, after = map(int, inside(
            "count() { sed -n 's/nr_throttled //p' /sys/fs/cgroup/cpu/cpu.stat; }; "
            "sleep 0.5; count; sleep 3; count").split())
        self.assertEqual(after, before)
