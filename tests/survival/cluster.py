"""Hosts in network namespaces around one switch, and jobs on them."""

import os
import re
import signal
import tempfile
import unittest
from contextlib import ExitStack, suppress
from pathlib import Path

from processes import BUILD, FARSIDE, Process, attempt, eventually, output

SURVIVOR = BUILD / "tests/bin/survivor"
TASKS = BUILD / "examples/tasks"
SWITCH = "10.7.0.254"
os.environ.update(FARSIDE_TOKEN="the-long-token-of-the-operator-0123456789")
os.environ.pop("UCX_NET_DEVICES", None)


class Cluster(ExitStack):
    """This process is on the switch, and must have a network namespace of its own."""

    def __init__(self, count):
        super().__init__()
        output("ip", "-batch", "-", input=f"""link add name switch type bridge
            address add {SWITCH}/24 dev switch
            link set switch up""")
        self.callback(output, "ip", "link", "delete", "switch")
        self._holders = [self._make_host(host) for host in range(count)]
        eventually(lambda: output("bridge", "link").count("state forwarding") == count)

    def _make_host(self, host):
        holder = Process("unshare", "--net", "--mount", "--uts", "sh", "-ec", f"""
            hostname node{host}; mount -t sysfs sysfs /sys; ip link set lo up
            ip link add name eth0 type veth peer name port{host} netns {os.getpid()}
            ip address add {self.address(host)}/24 dev eth0; ip link set eth0 up
            echo made; exec sleep infinity""")
        self.callback(holder.close)
        holder.says("made")
        output("ip", "link", "set", f"port{host}", "master", "switch", "up")
        self.callback(output, "ip", "link", "delete", f"port{host}")
        return holder

    @staticmethod
    def address(host):
        return f"10.7.0.{host + 1}"

    def on(self, host):
        """What a command begins with."""
        return "nsenter", "--target", self._holders[host].pid, "--net", "--mount", "--uts"

    def separate(self, side, verdict="drop", match=""):
        """Nothing passes between the hosts of `side` and the other hosts."""
        for host in range(len(self._holders)):
            others = ", ".join(self.address(other) for other in range(len(self._holders))
                               if (other in side) != (host in side))
            output(*self.on(host), "nft", f"""add table ip wall
                add chain ip wall in {{ type filter hook input priority 0; }}
                add rule ip wall in ip saddr {{ {others} }} tcp flags & rst == 0 {match} {verdict}
                """)

    def unplug(self, host):
        output("ip", "link", "set", f"port{host}", "nomaster")

    def plug(self, host):
        output("ip", "link", "set", f"port{host}", "master", "switch")

    def heal(self):
        for host in range(len(self._holders)):
            output(*self.on(host), "nft", "flush ruleset")
            self.plug(host)


class Job(ExitStack):
    """With no `control`, host 0 serves the control service."""

    def __init__(self, cluster, *program, hosts=3, ranks=2, control=None, timeout="2s", flags=(),
                 **variables):
        super().__init__()
        self.cluster, self.variables = cluster, variables
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.callback(cluster.heal)
        self.control = control or f"{cluster.address(0)}:7400"
        self._flags = ("--job", "test", "--hosts", hosts, "--control", self.control, "--bind",
                       "none",
                       "--host-timeout", timeout, *flags,
                       *(() if control else ("--embed-control",)))
        self._program = [str(word).replace("FOLDER", str(self.folder)) for word in program]
        self._ranks = ranks
        self._all = []
        self.hosts = [None] * hosts
        for host in range(hosts):
            self.start(host)

    def start(self, host, ranks=None):
        self.hosts[host] = process = Process(
            *self.cluster.on(host), FARSIDE, "run", *self._flags, "--host-index", host, "-n",
            ranks or self._ranks, "--", *self._program, **self.variables)
        self.callback(process.close)
        self._all.append((host, process))
        return process

    def all_say(self, pattern, times=1, hosts=None):
        try:
            for host in range(len(self.hosts)) if hosts is None else hosts:
                self.hosts[host].says(pattern, times * self._ranks)
        except AssertionError as error:
            raise AssertionError(f"not all say {pattern}:\n{self.output()}") from error

    def output(self):
        return "".join(f"-- host {host}\n{process.output()}" for host, process in self._all)

    def ask(self, host, *command):
        return attempt(*self.cluster.on(host), FARSIDE, *command)

    def ranks_on(self, host):
        """Their process ids."""
        return [pid for pid in self.hosts[host].children()
                if b"FARSIDE_RANK=" in Path(f"/proc/{pid}/environ").read_bytes()]

    def kill_rank(self, host):
        with suppress(OSError, IndexError):
            os.kill(self.ranks_on(host)[-1], signal.SIGKILL)

    def kill_agent(self, host):
        with suppress(OSError):
            os.kill(self.hosts[host].pid, signal.SIGKILL)

    def kill_all(self, host):
        self.hosts[host].kill()

    def terminate(self, host):
        with suppress(OSError):
            os.kill(self.hosts[host].pid, signal.SIGTERM)

    def power_off(self, host):
        self.cluster.unplug(host)
        self.hosts[host].kill()

    def partition(self, host):
        self.cluster.separate({host})

    def ends(self, hosts):
        """Their exit codes."""
        try:
            return [self.hosts[host].wait() for host in hosts]
        except Exception as error:
            why = self.ask(hosts[0], "why", "test")
            raise AssertionError(f"it hangs:\n{why.stdout}{self.output()}") from error


class ClusterTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.cluster = cls.enterClassContext(Cluster(5))

    def job(self, *program, **options):
        return self.enterContext(Job(self.cluster, *program, **options))

    def assertPass(self, job, hosts):
        hosts = list(hosts)
        self.assertEqual(job.ends(hosts), [0] * len(hosts), job.output())
        for host in hosts:
            self.assertTrue(re.search("passed", job.hosts[host].output()), job.output())
