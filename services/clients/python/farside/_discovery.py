"""Finds tokens, control services and gateways where the `farside` command finds them."""

import os
import socket
import struct
from pathlib import Path

from farside._errors import Denied, InvalidArgument
from farside._wire import Access


def setting(name: str) -> str:
    return os.environ.get(name, "").strip()


def _read(path: str | Path, what: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as problem:
        raise InvalidArgument(f"cannot read {what} '{path}': {problem.strerror}") from None


def _first_token(token: str | None) -> str:
    text = token or setting("FARSIDE_TOKEN")
    source = "what was given"
    if not text:
        config = Path(setting("XDG_CONFIG_HOME") or Path.home() / ".config")
        source = setting("FARSIDE_TOKEN_FILE") or str(config / "farside/token")
        if not Path(source).exists():
            raise Denied(f"there is no token: set FARSIDE_TOKEN, or keep one in {source}")
        text = _read(source, "the token file")
    for words in map(str.split, text.splitlines()):
        if words and not words[0].startswith("#") and words[0].isascii():
            return words[0]
    raise InvalidArgument(f"{source} holds no token")


def access_to(address: str, token: str | None) -> Access:
    host, _, port = address.strip().rpartition(":")
    if not host or not port.isdecimal() or not 0 < int(port) < 65536:
        raise InvalidArgument(f"'{address}' is not HOST:PORT")
    paths = (setting(f"FARSIDE_TLS_{name}") for name in ("CERT", "KEY", "CA"))
    certificate, key, authority = (_read(path, "the TLS file") if path else "" for path in paths)
    return Access(address.strip(), f"Bearer {_first_token(token)}", certificate, key, authority,
                  setting("FARSIDE_TLS_SERVER_NAME"))


def _ask_beacon(name: str) -> Access:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as beacon:
        beacon.settimeout(2)
        beacon.connect("\0" + name)
        _, user, _ = struct.unpack(
            "iII", beacon.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
        if user != os.geteuid():
            raise ValueError("another user's socket")
        _, (descriptor,), _, _ = socket.recv_fds(beacon, 64, 1)
    with open(descriptor, "rb") as file:
        table = file.read()
    # The layout of dataplane/bootstrap/gathered.cpp.
    offsets = struct.unpack_from("=7Q", table, 16)
    return Access(*(table[begin:end].decode() for begin, end in zip(offsets, offsets[1:])))


def embedded_services() -> list[Access]:
    """Those in this user's jobs on this host."""
    marker = f"@farside-control-{os.geteuid()}-"
    words = Path("/proc/net/unix").read_text(errors="replace").split()
    found = []
    for name in sorted({word[1:] for word in words if word.startswith(marker)}):
        try:
            found.append(_ask_beacon(name))
        except (OSError, ValueError, struct.error):
            continue  # It has just ended, or is not ours.
    return found
