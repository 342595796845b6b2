"""Records the packets of a network namespace, as tcpdump would."""

import ctypes
import socket
import struct
import threading
from collections import defaultdict

ETH_P_IP, SOL_PACKET, PACKET_STATISTICS, SO_RCVBUFFORCE = 0x0800, 263, 6, 33
CLONE_NEWNET = 0x4000_0000


class Capture(threading.Thread):
    """Of the IPv4 packets that arrive in this process's namespace, or in the one that the file
    `namespace` stands for. `streams` has each direction of each TCP connection afterwards."""

    def __init__(self, namespace=None):
        super().__init__()
        self._namespace, self._packets = namespace, []
        self._started, self._stopping = threading.Event(), threading.Event()
        self.streams = self.lost = None

    def __enter__(self):
        self.start()
        assert self._started.wait(10)
        return self

    def run(self):
        if self._namespace:
            with open(self._namespace) as file:
                assert ctypes.CDLL(None).setns(file.fileno(), CLONE_NEWNET) == 0
        with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(ETH_P_IP)) as tap:
            room = SO_RCVBUFFORCE if self._is_real_root() else socket.SO_RCVBUF
            tap.setsockopt(socket.SOL_SOCKET, room, 1 << 28)
            tap.settimeout(0.05)
            self._started.set()
            while True:
                try:
                    self._packets.append(tap.recv(1 << 17))
                except TimeoutError:
                    if self._stopping.is_set():
                        break
            self.lost = struct.unpack("2I", tap.getsockopt(SOL_PACKET, PACKET_STATISTICS, 8))[1]

    @staticmethod
    def _is_real_root():
        with open("/proc/self/uid_map") as ids:
            return int(ids.read().split()[2]) > 1

    def __exit__(self, *_):
        self._stopping.set()
        self.join()
        parts = defaultdict(dict)
        for packet in self._packets:
            segment = packet[(packet[0] & 15) * 4:]
            if packet[9] == socket.IPPROTO_TCP and (payload := segment[(segment[12] >> 4) * 4:]):
                parts[packet[12:20] + segment[:4]].setdefault(segment[4:8], payload)
        self.streams = [b"".join(payloads.values()) for payloads in parts.values()]

    def count(self, text):
        needle = text if isinstance(text, bytes) else text.encode()
        return max(sum(each.count(needle) for each in where)
                   for where in (self.streams, self._packets))
