"""The dashboards' queries and the alerts, under a real Prometheus that watches real jobs."""

import json
import os
import re
import shutil
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import farside
from crowds import Site
from processes import PUPPET, SOURCE, attempt, eventually, http_get, output
from scene import Scene

ANY_PORT = "127.0.0.1:0"
# A job without FARSIDE_METRICS, whose name means something in a URL and in a regular expression.
PLAIN = "a+b&var-job=c#d%20(e)"
VARIABLES = {"${job:regex}": "busy", "${gateway:regex}": ".*", "$__rate_interval": "10s",
             "$__range": "5m"}


def dashboards():
    return [json.loads(file.read_text()) for file in (SOURCE / "dashboards/grafana").iterdir()]


def board(name):
    return json.loads((SOURCE / f"dashboards/grafana/{name}.json").read_text())


def queries(panels):
    """The first query of each, by its title."""
    return {panel["title"]: panel["targets"][0]["expr"] for panel in panels if "targets" in panel}


def regex_for(name):
    """As Grafana's format `regex` writes it."""
    return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", name)


def evaluate(address, text, variables):
    for variable, value in variables.items():
        text = text.replace(variable, value)
    try:
        page = http_get(f"http://{address}/api/v1/query?" + urlencode({"query": text}))
    except OSError as error:
        if getattr(error, "code", 503) != 503:
            raise AssertionError(f"{text}: {error.read()}") from error
        return []
    return [series for series in json.loads(page)["data"]["result"] if series["value"][1] != "NaN"]


@unittest.skipUnless(shutil.which("prometheus"), "Prometheus is not installed")
class LargeJob(unittest.TestCase):
    """Each of 8,192 hosts has the series of a real agent of a large job, with made-up values."""

    HOSTS, STRAGGLER = 8192, 5000

    def page_at(self, template, seconds):
        lines = []
        for name, labels in re.findall(r"^(farside_\w+){(farside_job.*)} ", template, re.M):
            value = 128 if name == "farside_ranks" else 0.9 * seconds
            for host in range(self.HOSTS):
                own = labels.replace('rank="0-1"', f'rank="{128 * host}-{128 * host + 127}"')
                slow = host == self.STRAGGLER and name == "farside_least_wait_seconds_total"
                lines.append(f'{name}{{{own},host="{host}"}} {0 if slow else value} {seconds}000\n')
        return "".join(lines).encode()

    def test_the_dashboard_of_a_job_has_data_and_finds_the_straggler(self):
        site = self.enterContext(Site())
        launcher = site.among_simulated(16, 2, ("--metrics", ANY_PORT))
        template = http_get(launcher.says(r"metrics at (\S+)"))
        self.assertLess(template.count("\nfarside_"), 100)
        now = int(time.time())
        pages = [self.page_at(template, now - age) for age in (10, 20)]

        class Agents(BaseHTTPRequestHandler):
            def do_GET(self):
                self.send_response(200)
                self.end_headers()
                self.wfile.write(pages.pop() if len(pages) > 1 else pages[0])

            def log_message(self, *arguments):
                pass

        server = self.enterContext(HTTPServer(("127.0.0.1", 0), Agents))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
            "job_name": "agents", "scrape_interval": "10s", "scrape_timeout": "10s",
            "static_configs": [{"targets": [f"127.0.0.1:{server.server_port}"]}]}]}))
        address = site.start(
            "prometheus", f"--config.file={folder}/prometheus.yml",
            f"--storage.tsdb.path={folder}/data", f"--web.listen-address={ANY_PORT}",
        ).says(r'msg="Listening on" address=(\S+)')

        def query(text):
            return evaluate(address, text,
                            {"${job:regex}": "crowd", "$__rate_interval": "5m"})

        eventually(lambda: len(query("rate(farside_ranks[5m])")) == self.HOSTS, 150, pause=1)
        results = {title: query(text) for title, text in queries(board("job")["panels"]).items()}
        self.assertEqual([title for title, rows in results.items() if not 1 <= len(rows) <= 256],
                         [])
        self.assertEqual(results["Ranks"][0]["value"][1], "1048576")
        self.assertEqual(results["Least time waiting"][0]["metric"], {"rank": "640000-640127"})
        brightest = max(results["Stragglers"], key=lambda row: float(row["value"][1]))
        self.assertEqual(brightest["metric"], {"rank": "640000-640127"})


@unittest.skipUnless(shutil.which("prometheus") and shutil.which("promtool"),
                     "Prometheus is not installed")
class Monitoring(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        scene = cls.scene = cls.enterClassContext(Scene())
        scene.control = scene.service("control", "--state-dir", scene.folder / "state")
        scene.gateway = scene.add_gateway()
        scene.client = scene.enter_context(farside.connect(scene.gateway.address))
        settings = (SOURCE / "deploy/prometheus/prometheus.yml").read_text()
        for name, service in (("control:9400", scene.control), ("gateway:9401", scene.gateway)):
            settings = settings.replace(name, service.says("metrics at http://(.*)/"))
        (scene.folder / "prometheus.yml").write_text(settings.replace(": 5s", ": 1s"))
        shutil.copy(SOURCE / "dashboards/alerts.yml", scene.folder)
        (scene.folder / "farside-token").write_text(os.environ["FARSIDE_TOKEN"])
        cls.address = scene.start(
            "prometheus", f"--config.file={scene.folder}/prometheus.yml",
            f"--storage.tsdb.path={scene.folder}/data", f"--web.listen-address={ANY_PORT}",
        ).says(r'msg="Listening on" address=(\S+)')

        cls.grid = scene.exhibit().array("cube")
        # All the time that rank 2 sleeps, the others wait at a barrier.
        scene.launch("busy", PUPPET, "join", "setup", "limp=2", flags=["--metrics", ANY_PORT])
        # One of its two ranks waits for the other, and so less of its time than "busy" does.
        scene.launch(PLAIN, PUPPET, "join", "setup", "limp=1", hosts=1)
        eventually(lambda: cls.query('sum(up) == 4'), pause=0.2)

    @classmethod
    def query(cls, text, job="busy"):
        return evaluate(cls.address, text, VARIABLES | {"${job:regex}": job})

    def test_every_panel_has_data(self):
        empty = [target for host_state in dashboards() for panel in host_state["panels"]
                 for target in panel.get("targets", [])]
        self.assertGreater(len(empty), 30)

        def has_data(target):
            labels = set(re.findall("{{(.*?)}}", target["legendFormat"]))
            return any(labels <= set(series["metric"]) for series in self.query(target["expr"]))

        def look():
            self.grid[3]
            self.scene.launch("brief", PUPPET, "join", "exit=3", hosts=1)
            self.scene.launchers[0].wait()
            empty[:] = [target for target in empty if not has_data(target)]
            return not empty

        try:
            eventually(look, pause=0.5)
        except AssertionError as error:
            self.fail(f"{error}; no data for {[target['expr'] for target in empty]}")

    def test_the_fleet_ranks_jobs_by_their_share_of_time_waiting(self):
        query = queries(board("fleet")["panels"])["Jobs by time spent waiting"]

        def ranked():
            shares = {row["metric"]["farside_job"]: float(row["value"][1])
                      for row in self.query(query, ".*")}
            self.assertEqual(list(shares.values()), sorted(shares.values(), reverse=True))
            # Three ranks of four wait in one, and one of two in the other.
            return 1 >= shares.get("busy", 0) > shares.get(PLAIN, 0) > 0.2

        eventually(ranked, pause=0.2)

    def test_the_fleets_link_leads_to_a_job_that_has_no_metrics_of_its_own(self):
        [link] = [link for panel in board("fleet")["panels"]
                  for link in panel["fieldConfig"]["defaults"].get("links", [])]
        url = urlsplit(link["url"].replace("${__field.labels.farside_job:percentencode}",
                                           quote(PLAIN, safe="")))
        job = board("job")
        choice = job["templating"]["list"][1]
        self.assertEqual(url.path, "/d/" + job["uid"])
        self.assertEqual(parse_qs(url.query)["var-" + choice["name"]], [PLAIN])
        series = re.fullmatch(r"label_values\((.*), farside_job\)", choice["query"])[1]
        eventually(lambda: PLAIN in [row["metric"]["farside_job"] for row in self.query(series)],
                   pause=0.2)

        [row] = [index for index, panel in enumerate(job["panels"]) if panel["type"] == "row"]
        self.assertIn("FARSIDE_METRICS", job["panels"][row]["title"])
        for title, query in queries(job["panels"][:row]).items():
            with self.subTest(title):
                eventually(lambda: self.query(query, regex_for(PLAIN)), pause=0.2)
        for title, query in queries(job["panels"][row:]).items():
            self.assertEqual(self.query(query, regex_for(PLAIN)), [], title)

    def test_every_variable_has_values(self):
        for host_state in dashboards():
            source, choice = host_state["templating"]["list"]
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", choice["query"]).groups()
            self.assertEqual(source["type"], "datasource")
            self.assertIn(label, self.query(series)[0]["metric"])

    def test_the_heat_map_shows_the_straggler(self):
        [query] = [panel["targets"][0]["expr"] for host_state in dashboards()
                   for panel in host_state["panels"] if panel["type"] == "heatmap"]

        def bright():
            rows = self.query(query)
            return len(rows) == 4 and [row["metric"]["rank"] for row in rows
                                       if float(row["value"][1]) > 0.5]

        eventually(lambda: bright() == ["2"], pause=0.2)

    def test_the_alerts_pass_their_tests_and_name_real_series(self):
        output("promtool", "test", "rules", SOURCE / "dashboards/alerts_test.yml")
        self.grid[0]
        for name in set(re.findall(r'\bfarside_(?!job\b|least_)\w+(?:{\w+="\w+"})?',
                                   (SOURCE / "dashboards/alerts.yml").read_text())):
            with self.subTest(name):
                eventually(lambda: self.query(f"last_over_time({name}[5m])"), pause=0.2)

    def test_promtool_finds_nothing_and_the_manual_has_each_metric(self):
        self.grid[0]
        manual = (SOURCE / "docs/metrics.md").read_text()
        for target in self.query("up == 1"):
            page = http_get(f"http://{target['metric']['instance']}/metrics")
            result = attempt("promtool", "check", "metrics", input=page)
            self.assertEqual((result.returncode, result.stdout + result.stderr), (0, ""))
            for name in re.findall(r"^# TYPE (\S+)", page, re.M):
                self.assertIn(f"`{name}`", manual)
