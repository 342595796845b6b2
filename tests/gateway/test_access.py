"""Tokens, TLS, health and reflection."""

import os
import shutil
import subprocess
import unittest
from unittest import mock

import grpc

import farside
from processes import DEADLINE, cli, eventually
from scene import LETTER, TOKEN, SceneTest, metric

TOKENS = f"""
{TOKEN} name=operator
reader-token name=reader scopes=read
writer-token name=writer scopes=read,write
lab-token name=lab jobs=lab-*
"""


class Access(SceneTest):
    def test_scopes_and_patterns_bound_each_token(self):
        scene = self.scene()
        tokens = scene.folder / "tokens"
        tokens.write_text(TOKENS)
        scene.start_services("--token-file", tokens).exhibit()

        def client(token):
            return scene.enter_context(farside.connect(scene.gateway.address, token))

        self.assertRaisesRegex(farside.Denied, "token", client, "wrong-token")
        self.assertEqual(metric(scene.gateway, "grpc_refused_handshakes_total"), 1)

        lab = client("lab-token")
        self.assertEqual(lab.jobs(), [])
        for use in (lab.job("exhibit").exposures, lab.job("exhibit").why):
            self.assertRaisesRegex(farside.Denied, "'lab'", use)

        job = client("reader-token").job("exhibit")
        grid, counters = job.array("grid"), job.segment("counters")[0]
        for use in (lambda: grid.__setitem__(0, 1), lambda: grid.accumulate(0, 1),
                    lambda: grid.get_accumulate(0, 1), lambda: counters.atomic(0, "add", 1),
                    lambda: job.batch().put(grid, 0, 1).run(), lambda: job.send(0, LETTER)):
            self.assertRaisesRegex(farside.Denied, "'reader'.*'write'", use)
        self.assertEqual((grid[0, 2], counters.atomic(0, "load")), (2, 0))
        scene.gateway.says("put to 'grid' .* by token 'reader' .*PERMISSION_DENIED")

        client("writer-token").job("exhibit").array("grid")[0, 2] = 9
        scene.gateway.says("put to 'grid' of job 'exhibit', 1 from 0 x 1 from 2 by token 'writer'")
        self.assertNotIn("-token", scene.gateway.output())

        frames = grid.subscribe((0, 2), interval=0.05)
        self.assertEqual(next(frames).data, 9)
        tokens.write_text(TOKENS.replace("reader-token", "another-token"))
        with self.assertRaises(farside.Denied):
            for _ in zip(frames, range(20 * DEADLINE)):
                pass

    def test_a_removed_token_ends_its_calls_that_wait(self):
        scene = self.scene()
        tokens = scene.folder / "tokens"
        tokens.write_text(TOKENS)
        scene.start_services("--token-file", tokens).exhibit()
        reader = scene.enter_context(farside.connect(scene.gateway.address, "reader-token"))
        grid = reader.job("exhibit").array("grid")
        abandoned = grid.subscribe((0, 2))
        slow = grid.subscribe((0, 2), interval=3600)
        self.assertEqual((next(abandoned).data, next(slow).data), (2, 2))
        self.assertEqual(metric(scene.gateway, "gateway_calls_in_progress"), 2)
        tokens.write_text(TOKENS.replace("reader-token", "another-token"))
        self.assertRaisesRegex(farside.Denied, "'reader' has been removed", next, slow)
        eventually(lambda: metric(scene.gateway, "gateway_calls_in_progress") == 0, pause=0.1)

    def test_a_gateway_loses_its_handles_with_its_own_token(self):
        scene = self.scene()
        tokens = scene.folder / "tokens"
        tokens.write_text(TOKENS + "gateway-token name=gateway")
        scene.start_services("--token-file", tokens).exhibit()
        gateway = scene.add_gateway(FARSIDE_TOKEN="gateway-token")
        client = scene.enter_context(farside.connect(gateway.address, "gateway-token"))
        grid = client.job("exhibit").array("grid")
        frames = grid.subscribe((0, 2), interval=0.05)
        self.assertEqual(next(frames).data, 2)
        tokens.write_text(TOKENS)
        with self.assertRaisesRegex(farside.Unavailable, "the gateway's own token"):
            for _ in zip(frames, range(20 * DEADLINE)):
                pass
        self.assertRaisesRegex(farside.Unavailable, "the gateway's own token", grid.copy)

    def test_a_gateway_follows_a_change_of_its_own_token(self):
        scene = self.scene()
        tokens = scene.folder / "tokens"
        tokens.write_text(TOKENS)
        scene.start_services("--token-file", tokens)
        reader = scene.enter_context(farside.connect(scene.gateway.address, "reader-token"))
        tokens.write_text(TOKENS.replace(TOKEN, "rotated-token"))
        for service in (scene.control, scene.gateway):
            service.says("reloaded the token file")
        self.assertEqual(reader.jobs(), [])

    def test_the_client_finds_a_token_file_as_an_editor_saves_it(self):
        scene = self.scene().start_services()
        (scene.folder / "farside").mkdir()
        (scene.folder / "farside/token").write_text(f"\ufeff# mine\r\n {TOKEN} \r\n", "utf-8")
        with mock.patch.dict(os.environ, FARSIDE_TOKEN="", XDG_CONFIG_HOME=str(scene.folder),
                             http_proxy="http://127.0.0.1:1"):
            self.assertEqual(scene.enter_context(farside.connect(scene.gateway.address)).jobs(), [])

    def test_mutual_tls(self):
        scene = self.scene()
        certificate, key = str(scene.folder / "own.pem"), str(scene.folder / "own.key")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                        "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=farside", "-addext",
                        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                       check=True, capture_output=True)
        with mock.patch.dict(os.environ, FARSIDE_TLS_CA=certificate, FARSIDE_TLS_CERT=certificate,
                             FARSIDE_TLS_KEY=key, FARSIDE_TLS_CLIENTS="verify"):
            self.assertEqual(scene.start_services().exhibit().array("grid")[1, 0], 53)
            self.assertIn("grid", cli("ls", "exhibit", "--control", scene.control.address).stdout)
        self.assertRaises(farside.Unavailable, farside.connect, scene.gateway.address)
        with mock.patch.dict(os.environ, FARSIDE_TLS_CA=certificate):
            self.assertRaisesRegex(farside.Unavailable, "mutual TLS", farside.connect,
                                   scene.gateway.address)

    def test_health_needs_no_token(self):
        with grpc.insecure_channel(self.scene().start_services().gateway.address,
                                   [("grpc.enable_http_proxy", 0)]) as channel:
            serving = channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=DEADLINE)
        self.assertEqual(serving, b"\x08\x01")

    @unittest.skipUnless(shutil.which("grpcurl"), "grpcurl is not installed")
    def test_grpcurl_reads_through_reflection(self):
        scene = self.scene().start_services()
        scene.exhibit()
        request = '{"region": {"job": "exhibit", "name": "odd", "ranges": [{"count": 1}]}}'
        answer = subprocess.run(
            ["grpcurl", "-cacert", "/dev/stdin", "-authority",
             cli("authority", "--name").stdout.strip(), "-H",
             f"authorization: Bearer {TOKEN}", "-d", request, scene.gateway.address,
             "farside.v1.GatewayService/Get"],
            input=cli("authority").stdout, capture_output=True, text=True, timeout=DEADLINE)
        self.assertIn('"data": "AwA="', answer.stdout, answer.stderr)
