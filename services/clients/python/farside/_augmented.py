"""Tells `a[key] += x` from every other use of `a[key]`."""

import dis
from types import FrameType


def is_augmented_assignment(frame: FrameType) -> bool:
    """Whether the subscript that `frame` is executing is the target of `+=` or its like.

    `__getitem__` gets the same arguments in both cases. Only for such a target does CPython
    duplicate the object and the key just before it subscripts, since it needs them again to store
    the result. Any other bytecode gives False, and the in-place operator then raises.
    """
    # An instruction has two bytes. Inline caches follow it, with the opcode 0.
    opcodes = frame.f_code.co_code[max(0, frame.f_lasti - 32):frame.f_lasti + 1:2].rstrip(b"\0")
    return (len(opcodes) >= 2 and dis.opname[opcodes[-1]].startswith("BINARY_")
            and dis.opname[opcodes[-2]] in ("DUP_TOP_TWO", "COPY"))
