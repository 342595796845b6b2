"""What cannot be run here is held against its makers' tools: dashboards, units, the Compose file
and the Prometheus Operator's objects."""

import filecmp
import json
import os
import shutil
import sys
import tempfile
import unittest
from functools import cache
from pathlib import Path

import jsonschema
import yaml

from processes import BUILD, FARSIDE, SOURCE, attempt, output

NODE = BUILD / "tools/grafana/node_modules"
SDK = NODE / "@grafana/grafana-foundation-sdk/dist"
BOARDS = SOURCE / "dashboards/grafana"


def needs(program):
    return unittest.skipUnless(shutil.which(program), f"{program} is not installed")


@cache
def validator(module, name):
    """For one of the types of Grafana's SDK. Grafana fills in what a panel's settings leave out."""
    schema = json.loads(output(NODE / ".bin/ts-json-schema-generator", "--no-type-check", "--path",
                               SDK / module / "types.gen.d.ts", "--type", name))
    for definition in schema["definitions"].values():
        if module != "dashboard":
            definition.pop("required", None)
    # The SDK gives a panel's data links the type of a dashboard's links, which have more fields.
    if module == "dashboard":
        schema["definitions"]["DashboardLink"]["required"] = ["title"]
    # A query's type depends on the data source, and is checked apart.
    schema["definitions"]["Dataquery" if module == "dashboard" else "unused"] = {}
    return jsonschema.Draft7Validator(schema)


def check_board(host_state):
    validator("dashboard", "Dashboard").validate(host_state)
    for panel in host_state["panels"]:
        if panel["type"] == "row":
            continue
        validator(panel["type"], "Options").validate(panel["options"])
        if custom := panel["fieldConfig"]["defaults"].get("custom"):
            validator("common", "GraphFieldConfig").validate(custom)
        for target in panel["targets"]:
            validator("prometheus", "Dataquery").validate(target)


class Dashboards(unittest.TestCase):
    def test_they_are_what_the_script_makes(self):
        with tempfile.TemporaryDirectory() as folder:
            output(sys.executable, "-B", SOURCE / "dashboards/generate.py", folder)
            names = sorted(os.listdir(BOARDS))
            self.assertEqual(filecmp.cmpfiles(BOARDS, folder, names, shallow=False)[0], names)

    @unittest.skipUnless(SDK.exists(), "Grafana's SDK is not installed")
    def test_they_fit_grafanas_sdk(self):
        for file in BOARDS.iterdir():
            check_board(json.loads(file.read_text()))
        text = (BOARDS / "job.json").read_text()
        for right, wrong in (('"gridPos"', '"gridpos"'), ('"scheme"', '"schema"'),
                             ('"never"', '"no"'), ('"legendFormat"', '"legend"')):
            with self.subTest(wrong), self.assertRaises(jsonschema.ValidationError):
                check_board(json.loads(text.replace(right, wrong)))


@needs("helm")
class Charts(unittest.TestCase):
    def render(self, chart, settings, release="x"):
        return attempt("helm", "template", "-n", "lab", release, SOURCE / "deploy/helm" / chart,
                       "--set", settings)

    def objects(self, chart, settings):
        result = self.render(chart, settings)
        self.assertEqual(result.returncode, 0, result.stderr)
        found = {}
        for each in filter(None, yaml.safe_load_all(result.stdout)):
            found.setdefault(each["kind"], []).append(each)
        return found

    def test_the_monitors_select_the_metrics_ports(self):
        own = self.objects("farside", ",".join(
            f"monitoring.{name}=true" for name in
            ("serviceMonitor", "podMonitor", "alerts", "dashboards")))
        [job] = self.objects("farside-job", "image=a,command={b}")["Job"]

        def selects(monitor, target):
            return (monitor["selector"]["matchLabels"].items()
                    <= target["metadata"]["labels"].items())

        monitor = own["ServiceMonitor"][0]["spec"]
        self.assertEqual([port["port"] for service in own["Service"] if selects(monitor, service)
                          for port in service["spec"]["ports"]
                          if port["name"] == monitor["endpoints"][0]["port"]], [9400, 9401])
        monitor, pod = own["PodMonitor"][0]["spec"], job["spec"]["template"]
        self.assertTrue(selects(monitor, pod))
        self.assertEqual(monitor["podMetricsEndpoints"][0]["port"],
                         pod["spec"]["containers"][0]["ports"][0]["name"])
        self.assertEqual(own["PrometheusRule"][0]["spec"], yaml.safe_load(
            (SOURCE / "dashboards/alerts.yml").read_text().replace(
                '"control"}', '"control",namespace="lab"}')))
        self.assertEqual({name: text for each in own["ConfigMap"]
                          for name, text in each["data"].items()},
                         {f"farside-{file.name}": file.read_text() for file in BOARDS.iterdir()})

    def test_a_list_of_peers_may_be_null(self):
        for chart, settings in (("farside", "networkPolicy.clients=null"),
                                ("farside-job", "image=a,command={b},networkPolicy.gateways=null")):
            policy = self.objects(chart, settings)["NetworkPolicy"][0]
            self.assertEqual(len(policy["spec"]["ingress"][0]["from"]), 1)

    def test_a_release_name_that_kubernetes_would_refuse(self):
        job = ("farside-job", "image=a,command={b}")
        services = ("farside", "gateway.replicas=1")
        for chart, release in ((job, "1a"), (job, "a.b"), (services, "1a"), (services, 48 * "a")):
            self.assertIn("the release's name", self.render(*chart, release).stderr)

    def test_bad_values_are_named(self):
        for chart, settings, word in (
                ("farside", "gateway.replica=2", "replica"),
                ("farside", "tls.verifyClients=true", "tls.secret"),
                ("farside-job", "command={a}", "set image"),
                ("farside-job", "image=a", "set command"),
                ("farside-job", "image=a,command={b},pods=0", "pods"),
                ("farside-job", "image=a,command={b},control.address=c", "address"),
                ("farside-job", "image=a,command={b},control.address=c:1", "tokenSecret")):
            result = self.render(chart, settings)
            self.assertNotEqual(result.returncode, 0, settings)
            self.assertIn(word, result.stderr)


class Others(unittest.TestCase):
    @needs("promtool")
    def test_the_prometheus_configuration_is_valid_where_it_lies_and_has_no_token(self):
        folder = SOURCE / "deploy/prometheus"
        self.assertRegex(output("promtool", "check", "config", folder / "prometheus.yml"),
                         r"SUCCESS: [1-9]\d* rules found")
        self.assertEqual((folder / "farside-token").read_text(), "")

    @needs("systemd-analyze")
    def test_the_units_are_valid(self):
        for unit in (SOURCE / "deploy/systemd").iterdir():
            with tempfile.TemporaryDirectory() as folder:
                copy = Path(folder) / unit.name
                copy.write_text(unit.read_text().replace("=farside control", f"={FARSIDE} control")
                                .replace("=farside gateway", f"={FARSIDE} gateway"))
                result = attempt("systemd-analyze", "verify", copy)
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    @needs("docker-compose")
    def test_the_compose_file_is_valid_and_its_files_exist(self):
        command = ["docker-compose", "-f", SOURCE / "deploy/compose/compose.yml", "config"]
        self.assertIn("FARSIDE_TOKEN", attempt(*command).stderr)
        services = yaml.safe_load(
            output(*command, env=os.environ | {"FARSIDE_TOKEN": "t"}))["services"]
        paths = [volume["source"] for each in services.values()
                 for volume in each.get("volumes", [])]
        paths += [os.path.join(each["build"]["context"], each["build"]["dockerfile"])
                  for each in services.values() if "build" in each]
        self.assertEqual([os.path.exists(path) for path in paths], 8 * [True], paths)
