"""Callers and listeners that have no key."""

import os
import random
import resource
import socket
import ssl
import struct
import threading
from contextlib import ExitStack, suppress

import farside
from processes import PUPPET, cli, eventually, output
from scene import TOKEN, SceneTest, metric, peak_memory

CALLERS = 2000
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)


def client_hello(name=None):
    context, sent = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2"])
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name).do_handshake()
    return sent.read()


def packet(body, length=None):
    """As in dataplane/transport/tcp/link.hpp."""
    length = length or len(body)
    return struct.pack("=2I", length, length ^ 0x0552_4146) + body


class Floods(SceneTest):
    def flood(self, stack, ports, greetings):
        """The connections stay open."""
        for number in range(CALLERS):
            caller = stack.enter_context(
                socket.create_connection(("127.0.0.1", ports[number % len(ports)])))
            with suppress(OSError):
                caller.send(greetings[number // len(ports) % len(greetings)])

    def assertBounded(self, pid, peak_before):
        self.assertLess(len(os.listdir(f"/proc/{pid}/fd")), 700)
        if "ASAN_OPTIONS" not in os.environ:  # It keeps freed memory.
            self.assertLess(peak_memory(pid) - peak_before, 48 << 20)

    def test_on_the_ports_of_ranks(self):
        scene = self.scene().start_services()
        go, end = scene.folder / "go", scene.folder / "end"
        scene.launch("test", PUPPET, "join", "ready", f"await={go}", "setup", "rounds=3",
                     "say=through", f"await={end}", "finish", ranks=1,
                     flags=("--port-range", "7001-7002", "--metrics", "127.0.0.1:0"))
        ranks = {pid: peak_memory(pid) for launcher in scene.launchers
                 for pid in [int(launcher.says(r"ready (\d+)"))]}
        hello = client_hello()
        greetings = (b"", b"x", random.Random(1).randbytes(5000), hello, packet(hello),
                     packet(hello[:100]), packet(b"\x16", 1000), packet(b"\x16", 1 << 30))
        with ExitStack() as callers:
            self.flood(callers, (7001, 7002), greetings)
            # The ranks connect while the second wave comes.
            go.touch()
            self.flood(callers, (7001, 7002), greetings)
            for launcher in scene.launchers:
                launcher.says("through")
                eventually(lambda: metric(launcher, r"refused_handshakes_total\S*") > CALLERS / 2)
            for pid, peak in ranks.items():
                self.assertBounded(pid, peak)
            end.touch()
            for launcher in scene.launchers:
                self.assertEqual(launcher.wait(), 0, launcher.output())

    def test_on_a_rank_that_has_no_descriptor_left(self):
        if "ASAN_OPTIONS" in os.environ:
            self.skipTest("UBSan needs a pipe to check an object's type")
        scene = self.scene().start_services()
        scene.launch("test", "prlimit", "--nofile=64", PUPPET, "join", "setup", "rounds=1",
                     "use_up_files", "ready", f"await={scene.folder}/go", "rounds=1", "finish",
                     ranks=1, flags=("--port-range", "7001-7002", "--metrics", "127.0.0.1:0"))
        for launcher in scene.launchers:
            launcher.says("ready")
        with ExitStack() as callers:
            self.flood(callers, (7001, 7002), (b"x",))
            for launcher in scene.launchers:
                eventually(lambda: metric(launcher, r"refused_handshakes_total\S*") > 10)
            (scene.folder / "go").touch()
            for launcher in scene.launchers:
                self.assertEqual(launcher.wait(), 0, launcher.output())

    def test_on_the_ports_of_the_services(self):
        scene = self.scene().start_services()
        grid = scene.exhibit().array("grid")
        self.assertEqual(grid[1, 0], 53)
        # An eavesdropper knows this name, which gets a caller as far as the certificate.
        hello = client_hello(cli("authority", "--name").stdout.strip())
        greetings = (b"", b"x", hello[:100], hello, client_hello(),
                     b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        for service in (scene.control, scene.gateway):
            peak = peak_memory(service.pid)
            with ExitStack() as callers:
                self.flood(callers, [int(service.address.rsplit(":")[-1])], greetings)
                self.assertEqual(grid[1, 0], 53)
                self.assertIn("grid", cli("ls", "exhibit", "--control", scene.control.address,
                                          "--gateway", scene.gateway.address).stdout)
                self.assertIn("running", cli("jobs", "--control", scene.control.address).stdout)
                self.assertBounded(service.pid, peak)
                self.assertGreater(metric(service, "grpc_refused_handshakes_total"), CALLERS / 4)
        self.assertEqual(scene.finish(), [0, 0])


class Impostor(SceneTest):
    """It has a certificate for the name that its caller asks for, from no token."""

    def setUp(self):
        folder, name = self.scene().folder, cli("authority", "--name").stdout.strip()
        self.certificate = folder / "certificate"
        output("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
               "-noenc", "-subj", f"/CN={name}", "-addext",
               f"subjectAltName=DNS:{name},IP:127.0.0.1", "-keyout", folder / "key", "-out",
               self.certificate)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(self.certificate, folder / "key")
        self.context.set_alpn_protocols(["h2"])
        self.listener = self.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.addCleanup(self.listener.shutdown, socket.SHUT_RDWR)
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        self.calls, self.heard = 0, b""
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        with suppress(OSError):
            while caller := self.listener.accept()[0]:
                self.calls += 1
                with caller, suppress(OSError), self.context.wrap_socket(caller, True) as tls:
                    tls.sendall(b"\0\0\0\4\0\0\0\0\0")  # HTTP/2's settings.
                    while b"Bearer" not in self.heard and (more := tls.recv(4096)):
                        self.heard += more

    def test_hears_nothing(self):
        for command in (("jobs", "--control", self.address),
                        ("ls", "a", "--gateway", self.address),
                        ("run", "--control", self.address, "--join-timeout", "2s", PUPPET, "join")):
            before = self.calls
            self.assertNotEqual(cli(*command).returncode, 0)
            self.assertGreater(self.calls, before)
        before = self.calls
        self.assertRaises(farside.Error, farside.connect, self.address)
        self.assertGreater(self.calls, before)
        self.assertEqual(self.heard, b"")

    def test_would_hear_the_token_if_it_were_trusted(self):
        cli("jobs", "--control", self.address, "--tls-ca", self.certificate)
        self.assertIn(TOKEN.encode(), self.heard)
