"""A proxy that all connections to some ports pass through, and that harms them on request."""

import socket
import struct
import threading
from contextlib import suppress

from processes import output

FAULTS = ("reset", "blackhole", "corrupt", "omit", "replay", "reflect")
SO_ORIGINAL_DST = 80


class Meddler:
    def __init__(self, ports, chance):
        self._chance, self._lock, self._planned = chance, threading.Lock(), []
        self._listener = socket.create_server(("127.0.0.1", 0))
        # Its own connections are marked, and go straight on.
        output("nft", f"""add table ip meddler
            add chain ip meddler out {{ type nat hook output priority -100; }}
            add rule ip meddler out meta mark != 1 tcp dport {ports} \
                redirect to :{self._listener.getsockname()[1]}""")
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        output("nft", "delete table ip meddler")
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def plan(self, fault, ports, after=0, early=False):
        """It hits the first bytes to or from one of `ports` once `after` others have passed. With
        `early`, only a connection's first few count, which are its handshake and its resumption."""
        with self._lock:
            self._planned.append({"fault": fault, "ports": ports, "after": after, "early": early})

    def waits(self):
        return any(not plan["early"] for plan in self._planned)

    def _accept(self):
        with suppress(OSError):
            while True:
                caller, callee = self._listener.accept()[0], socket.socket()
                port, host = struct.unpack_from(
                    "!2xH4s", caller.getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16))
                callee.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 1)
                callee.connect_ex((socket.inet_ntoa(host), port))
                threading.Thread(target=self._carry, args=(caller, callee, port),
                                 daemon=True).start()

    def _carry(self, caller, callee, port):
        with caller, callee:
            back = threading.Thread(target=self._pump, args=(callee, caller, port), daemon=True)
            back.start()
            self._pump(caller, callee, port)
            back.join()

    def _fault_for(self, port, count):
        with self._lock:
            for plan in self._planned:
                if port in plan["ports"] and (count < 3 or not plan["early"]):
                    plan["after"] -= 1
                    if plan["after"] < 0:
                        self._planned.remove(plan)
                        return plan["fault"]
        return None

    def _pump(self, source, sink, port):
        count = 0
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 18):
                fault, count = self._fault_for(port, count), count + 1
                at = self._chance.randrange(len(data)) if fault else 0
                if fault == "corrupt":
                    data = data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1:]
                elif fault == "reflect":
                    source.sendall(data)
                sink.sendall(data * 2 if fault == "replay" else data[:at]
                             if fault in ("reset", "blackhole", "omit") else data)
                if fault == "blackhole":
                    while source.recv(1 << 18):
                        pass
                    # Not even the end gets through.
                    return
                if fault == "reset":
                    for end in (source, sink):
                        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("2i", 1, 0))
                        end.shutdown(socket.SHUT_RD)
                    return
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
