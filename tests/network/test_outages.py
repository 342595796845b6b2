"""A firewall between ranks whose agents still hear each other."""

import os
import re
from contextlib import suppress
from unittest import mock

from processes import FARSIDE, PUPPET, attempt, cli, eventually, output
from scene import SceneTest, metric


class Firewall(SceneTest):
    ports = "7001-7002"

    def setUp(self):
        self.stage = self.scene().start_services()
        self.go, self.end = self.stage.folder / "go", self.stage.folder / "end"

    def start(self, steps, *flags):
        self.stage.launch(
            "test", PUPPET, *steps.format(f"await={self.go}").split(), "say=through",
            f"await={self.end}", "finish", ranks=1,
            flags=("--port-range", self.ports, "--metrics", "127.0.0.1:0", *flags))
        for launcher in self.stage.launchers:
            launcher.says("ready")

    def block(self, verdict):
        output("nft", f"""add table ip wall
            add chain ip wall in {{ type filter hook input priority 0; }}
            add rule ip wall in tcp dport {self.ports} {verdict}
            add rule ip wall in tcp sport {self.ports} tcp flags & rst == 0 {verdict}""")
        self.addCleanup(attempt, "nft", "flush ruleset")
        self.go.touch()

    def shown(self, command, pattern):
        texts = []

        def look():
            texts.append(cli(command, "test", "--control", self.stage.control.address).stdout)
            return re.search(pattern, texts[-1])
        with suppress(AssertionError):
            eventually(look, deadline=20)
        self.assertRegex(texts[-1], pattern)
        return texts[-1]

    def expect_recovery(self, transport="tcp"):
        output("nft", "flush ruleset")
        for launcher in self.stage.launchers:
            launcher.says("through")
        self.shown("status", rf"(\d +rank \d +{transport} +encrypted +up\n){{2}}")
        self.end.touch()
        for launcher in self.stage.launchers:
            self.assertEqual(launcher.wait(), 0, launcher.output())
            self.assertNotRegex(launcher.output(), "farside: (?!metrics)")

    def test_a_pair_that_has_never_connected_is_named(self):
        self.start("ready {} join setup rounds=1")
        self.block("drop")
        said = self.shown("why", r"rank \d.* cannot connect to rank \d.* at 127.0.0.1 "
                                 "port 700[12]: its host does not answer")
        self.assertNotIn("deadlock", said)
        self.shown("status", "tcp +encrypted +connecting")
        self.expect_recovery()

    def test_a_pair_that_is_cut_is_named_and_goes_on(self):
        self.start("join setup rounds=1 ready {} rounds=3")
        self.block("reject with tcp reset")
        self.assertNotIn("deadlock", self.shown("why", "cannot connect to .*Connection refused"))
        self.shown("status", "tcp +encrypted +reconnecting")
        output("nft", "flush ruleset")
        for launcher in self.stage.launchers:
            eventually(lambda: metric(launcher, r"reconnections_total\S*") >= 1)
        self.expect_recovery()

    def expect_failure(self, verdict, cause):
        self.start("join setup rounds=1 ready {} rounds=3", "--join-timeout", "3s",
                   "--host-timeout", "1s")
        self.block(verdict)
        self.assertNotIn("cycle", self.shown("why", "cannot connect to .*" + cause))
        for launcher in self.stage.launchers:
            self.assertEqual(launcher.wait(), 1)
            self.assertRegex(launcher.output(), r"cannot reach rank \d.*port 700[12] for 3 s")

    def test_the_job_fails_by_name_if_only_tcps_handshake_passes(self):
        self.expect_failure("meta length > 70 drop", "not answer")

    def test_the_job_fails_by_name_if_only_small_packets_pass(self):
        self.expect_failure("meta length > 1400 drop", "check the MTU")

    def test_a_pair_over_ucx_that_is_reset_goes_on(self):
        # UCX listens without SO_REUSEADDR, so its ports stay taken for a minute after the job.
        self.ports = "7101-7102"
        with mock.patch.dict(os.environ, FARSIDE_TRANSPORT="ucx"):
            self.start("join setup rounds=1 ready {} rounds=3")
        self.block("reject with tcp reset")
        self.shown("why", "cannot connect to")
        self.expect_recovery("ucx")


class SecondAddress(SceneTest):
    """The control service is reached from the second address of a bridge."""

    def play(self, **variables):
        """Its ports are no other test's, since UCX's stay taken."""
        scene = self.scene()
        output("ip", "-batch", "-", input="""link add name br0 type bridge
            link add name end0 master br0 up type veth peer name end1
            link set end1 up
            address add 10.1.0.1/24 dev br0
            address add 10.2.0.1/24 dev br0 label br0:1
            link set br0 up""")
        scene.callback(output, "ip", "-batch", "-", input="link delete br0\nlink delete end0")
        eventually(lambda: "state UP" in output("ip", "link", "show", "br0"))
        hosts = [scene.start(
            "env", "-u", "UCX_NET_DEVICES", FARSIDE, "run", "--hosts", 2, "--host-index", index,
            "--control", "10.2.0.1:7400", "--embed-control", "--job", "test", "--port-range",
            "7201-7204", PUPPET, "join", "setup", "rounds=1", "ready", "idle", **variables)
            for index in (0, 1)]
        hosts[0].says("ready")
        return set(re.findall(r"(\S+):720\d", output("ss", "-Htln"))), hosts[0].output()

    def test_is_the_one_that_ranks_listen_at(self):
        addresses, said = self.play()
        self.assertEqual(addresses, {"10.2.0.1"})
        self.assertNotIn("warning", said)

    def test_is_named_where_ucx_takes_the_first(self):
        addresses, said = self.play(FARSIDE_TRANSPORT="ucx")
        self.assertEqual(addresses, {"10.1.0.1"})
        self.assertIn("listens at 10.1.0.1 and not at 10.2.0.1", said)


class Ports(SceneTest):
    def test_ranks_listen_only_in_the_range(self):
        scene = self.scene().start_services()
        scene.exhibit(flags=("--port-range", "7001-7008"))
        ranks = {pid for launcher in scene.launchers for pid in launcher.children()}
        listeners = re.findall(r":(\d+) .*pid=(\d+)", output("ss", "-Htlnp"))
        ports = [int(port) for port, pid in listeners if int(pid) in ranks]
        self.assertEqual(sorted(ports), list(range(7001, 7009)))

    def test_a_range_that_is_too_small_is_named(self):
        result = cli("run", "-n", 3, "--port-range", "7001-7002", "--", "env",
                     "FARSIDE_TRANSPORT=tcp", PUPPET, "join", "finish")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "7001-7002 .* are all in use")
