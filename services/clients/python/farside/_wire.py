"""gRPC channels, and calls on them."""

import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import grpc  # type: ignore

from farside import _errors
from farside._authority import authority_of

# protoc makes these as the package is built.
admin: Any = importlib.import_module("farside.v1.admin_pb2")
gateway: Any = importlib.import_module("farside.v1.gateway_pb2")
exposure: Any = importlib.import_module("farside.v1.exposure_pb2")

# A gateway's limits. gRPC refuses a request that is far past one before the gateway sees it, with a
# status that does not say whether anything was written. So the client checks them too.
PIECE_BYTES = 256 * 1024
MAX_BATCH_OPERATIONS = 1024
MAX_MESSAGE_BYTES = 64 * 1024
_MAX_REQUEST_BYTES = 512 * 1024
# Longer than a gateway waits for a rank, so that its better message comes first.
_PATIENCE = 45.0

# As OpenSSL and BoringSSL say it.
_UNPROVED = re.compile("certificate.verify.failed", re.IGNORECASE)
# In TLS 1.3 a server checks its caller after the handshake, and gRPC's then sends no alert.
_TURNED_AWAY = re.compile("failed to connect.*(Socket closed|Broken pipe|Connection reset)")

_ERRORS: dict[Any, type[_errors.Error]] = {
    grpc.StatusCode.INVALID_ARGUMENT: _errors.InvalidArgument,
    grpc.StatusCode.OUT_OF_RANGE: _errors.OutOfRange,
    grpc.StatusCode.NOT_FOUND: _errors.NotFound,
    grpc.StatusCode.FAILED_PRECONDITION: _errors.Stale,
    grpc.StatusCode.UNAUTHENTICATED: _errors.Denied,
    grpc.StatusCode.PERMISSION_DENIED: _errors.Denied,
    grpc.StatusCode.RESOURCE_EXHAUSTED: _errors.Exhausted,
    grpc.StatusCode.UNAVAILABLE: _errors.Unavailable,
    grpc.StatusCode.DEADLINE_EXCEEDED: _errors.Unavailable,
}


class Piece(NamedTuple):
    """Stands in for a `GetResponse`, whose data protobuf would copy twice."""

    data: bytes | memoryview

    @staticmethod
    def parse(message: bytes) -> "Piece":
        length = 0
        for at, byte in enumerate(message[1:6] if message.startswith(b"\n") else b""):
            length |= (byte & 127) << 7 * at
            if byte < 128:
                if at + 2 + length == len(message):
                    return Piece(memoryview(message)[at + 2:])
                break
        return Piece(gateway.GetResponse.FromString(message).data)


_PARSERS = {"Get": Piece.parse}


@dataclass(frozen=True)
class Access:
    """All that it takes to call a service. The TLS material is PEM."""

    address: str
    authorization: str = field(repr=False)
    certificate: str = field(default="", repr=False)
    key: str = field(default="", repr=False)
    authority: str = field(default="", repr=False)
    server_name: str = ""

    @property
    def trusts_token(self) -> bool:
        return not self.certificate and not self.authority


class Line:
    """A channel to one service. It never repeats a call."""

    def __init__(self, access: Access) -> None:
        self.access = access
        self.lost = False  # Whether a call has failed to reach the service.
        options: list[tuple[str, Any]] = [
            ("grpc.enable_http_proxy", 0),  # http_proxy would divert even 127.0.0.1
            ("grpc.enable_retries", 0),
            ("grpc.use_local_subchannel_pool", 1),
            ("grpc.keepalive_time_ms", 30_000),
            ("grpc.http2.max_pings_without_data", 0),
            ("grpc.max_reconnect_backoff_ms", 1000),
            ("grpc.max_receive_message_length", 64 << 20),
            ("SingleThreadedUnaryStream", 1),  # saves starting a thread for each read
        ]
        authority, server_name = access.authority, access.server_name
        if access.trusts_token:
            authority, server_name = authority_of(access.authorization.removeprefix("Bearer "))
        if server_name:
            options.append(("grpc.ssl_target_name_override", server_name))
        pems = (pem.encode() or None for pem in (authority, access.key, access.certificate))
        self._channel = grpc.secure_channel(f"dns:///{access.address}",
                                            grpc.ssl_channel_credentials(*pems), options)
        self._metadata = (("authorization", access.authorization),)
        self._methods: dict[str, Any] = {}

    def close(self) -> None:
        self._channel.close()

    def start(self, method: str, request: Any, timeout: float | None = None) -> Any:
        """gRPC's own call. `request` is an iterator where the method takes a stream."""
        if method not in self._methods:
            module = gateway if hasattr(gateway, f"{method}Request") else admin
            (service,) = module.DESCRIPTOR.services_by_name.values()
            described = service.methods_by_name[method]
            kind = "_".join("stream" if streams else "unary" for streams in
                            (described.client_streaming, described.server_streaming))
            self._methods[method] = getattr(self._channel, kind)(
                f"/{service.full_name}/{method}",
                getattr(module, f"{method}Request").SerializeToString,
                _PARSERS.get(method, getattr(module, f"{method}Response").FromString))
        return self._methods[method](request, metadata=self._metadata, timeout=timeout)

    def call(self, method: str, request: Any, writes: bool = False) -> Any:
        streams = isinstance(request, Iterator)
        if not streams and request.ByteSize() > _MAX_REQUEST_BYTES:
            raise _errors.InvalidArgument(
                f"the request has {request.ByteSize()} bytes with its names and indexes; "
                f"the limit is {_MAX_REQUEST_BYTES} (512 KiB)")
        with self._translated(writes):
            return self.start(method, request, None if streams else _PATIENCE)

    def stream(self, method: str, request: Any, writes: bool = False) -> Iterator[Any]:
        responses = self.start(method, request)
        try:
            with self._translated(writes):
                yield from responses
        finally:
            responses.cancel()

    def pages(self, method: str, request: Any) -> Iterator[Any]:
        while True:
            page = self.call(method, request)
            yield page
            request.page_token = page.next_page_token
            if not request.page_token:
                return

    @contextmanager
    def _translated(self, writes: bool) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as failure:
            kind = _ERRORS.get(failure.code(), _errors.Error)
            message = failure.details()
            if "farside-refusal" in dict(failure.trailing_metadata() or ()):
                broken = failure.code() is grpc.StatusCode.ABORTED
                self.lost |= kind is _errors.Unavailable  # It may be stopping.
            elif self.access.trusts_token and _UNPROVED.search(message):
                kind, broken = _errors.Denied, False
                message = (f"the token is wrong: the service at {self.access.address} has not "
                           "proved that it knows it, so it was not sent")
            else:
                broken = True
                if "wrong version number" in message.lower().replace("_", " "):
                    message = ("it answers without TLS, so it is no Farside service, or one of an "
                               "earlier release; check the port, or upgrade the service")
                elif _TURNED_AWAY.search(message):
                    message += (" (if it uses mutual TLS, FARSIDE_TLS_CERT must be from its "
                                "authority)")
                if kind is _errors.Unavailable:
                    self.lost, message = True, f"{self.access.address}: {message}"
            if failure.code() is grpc.StatusCode.UNIMPLEMENTED:
                message = (f"the service at {self.access.address} cannot do this: it is a gateway "
                           "where a control service is needed, or of an earlier release")
            if writes and broken:
                kind = _errors.BrokenWrite
            raise kind(message) from None
