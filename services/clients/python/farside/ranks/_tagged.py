"""Messages that a rank takes when it chooses to."""

import operator
import pickle
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from farside import _native
from farside._buffers import as_array
from farside._errors import Denied, InvalidArgument, Timeout
from farside.ranks._objects import pickled
from farside.ranks._types import bounded, code_of


@dataclass(frozen=True)
class PacketInfo:
    """What `probe` learns of a tagged message."""

    sender: int
    opcode: int
    word_count: int
    nbytes: int


@dataclass(frozen=True)
class Packet:
    """A tagged message. Its `sender` is a rank, or `farside.GUEST` for a gateway's client."""

    sender: int
    opcode: int
    words: tuple[int, ...]
    data: bytes

    def object(self) -> Any:
        """What `send_object` was given. It raises for a guest's message, since unpickling runs
        whatever code the sender chooses."""
        if self.sender == _native.GUEST:
            raise Denied("a message from a gateway's client is never unpickled; use its `data`")
        return pickle.loads(self.data)


_Message = tuple[int, int, list[int], bytes]

# What the library has handed over, and no call has returned yet.
_taken: list[_Message] = []


def _first_taken(opcode: int | None, sender: int | None) -> _Message | None:
    for message in _taken:
        if sender in (None, message[0]) and opcode in (None, message[1]):
            return message
    return None


def _opcode(opcode: int) -> int:
    return bounded(opcode, 1 << 32, "opcode")


class TaggedMessages:
    """A message that no call waits for is kept, and holds up no other. Of those that match, a call
    finds the oldest. An opcode or a sender that is None matches any."""

    def send(self, to: int | str, opcode: int, words: Iterable[int] = (),
             data: Any = b"") -> list[int]:
        """Sends to a rank or to a named group's present members, and returns the ranks.

        Words have 64 bits and no sign. `data` is anything with the buffer protocol or DLPack.
        """
        if isinstance(data, (str, int, float)):
            raise InvalidArgument("`data` is bytes or an array; for other values use send_object")
        if not isinstance(data, bytes):
            data = np.ascontiguousarray(as_array(data))
            code_of(data.dtype)
        numbers = [bounded(word, 1 << 64, "word") for word in words]
        ranks = self.group_members(to) if isinstance(to, str) else [operator.index(to)]
        for rank in ranks:
            _native.send(rank, _opcode(opcode), numbers, data)
        return ranks

    def send_object(self, to: int | str, opcode: int, value: object) -> list[int]:
        """Sends anything that can be pickled. The packet's `object()` gives it back."""
        return self.send(to, opcode, data=pickled(value))

    def receive(self, opcode: int | None = None, sender: int | None = None,
                timeout: float | None = None) -> Packet:
        """Runs handlers until a message matches, or for `timeout` seconds and raises `Timeout`."""
        packet = self._take(opcode, sender, timeout)
        if packet is None:
            raise Timeout(f"no message has matched within {timeout} s")
        return packet

    def try_receive(self, opcode: int | None = None, sender: int | None = None) -> Packet | None:
        """Looks at what has arrived, without waiting."""
        return self._take(opcode, sender, 0)

    def probe(self, opcode: int | None = None, sender: int | None = None,
              timeout: float | None = 0) -> PacketInfo | None:
        """Describes the message that `receive` would take, and leaves it."""
        if taken := _first_taken(opcode, sender):
            return PacketInfo(*taken[:2], len(taken[2]), len(taken[3]))
        found = _native.probe(opcode and _opcode(opcode), sender, timeout)
        return found and PacketInfo(*found)

    @staticmethod
    def _take(opcode: int | None, sender: int | None, timeout: float | None) -> Packet | None:
        while True:
            if found := _first_taken(opcode, sender):
                packet = Packet(found[0], found[1], tuple(found[2]), found[3])
                try:
                    _taken.remove(found)
                except ValueError:  # Another thread has been quicker.
                    continue
                return packet
            if not _native.receive(opcode and _opcode(opcode), sender, timeout, _taken):
                return None

    def name_opcode(self, opcode: int, name: str) -> None:
        """Gives an opcode a name for this rank's errors, diagnoses and traces."""
        _native.name_opcode(_opcode(opcode), name)

    def join_group(self, name: str) -> list[int]:
        """Makes this rank a member of a named group, and returns the members. The control service
        keeps the groups, so calls on them wait for it."""
        return _native.join_group(name)

    def leave_group(self, name: str) -> None:
        _native.leave_group(name)

    def group_members(self, name: str) -> list[int]:
        return _native.group_members(name)

    def accept_guest_messages(self, opcodes: Iterable[int]) -> None:
        """Collective, and once for a job: a gateway's clients may send it these opcodes."""
        _native.accept_guest_messages(list(map(_opcode, opcodes)))
