"""A seccomp program that refuses a large `fallocate`, which could fill a disk between two looks of the watch.

The error is that of a file system which lacks the call, so programs fall back on writing, which takes time.
"""

import os
import struct

from .limits import MEGABYTE

LARGEST = 64 * MEGABYTE
"""The most bytes that one call to `fallocate` may claim."""

_MACHINES = {"x86_64": (0xC000003E, 285), "aarch64": (0xC00000B7, 47)}
"""The audit architecture, and the number of `fallocate`."""
_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_CALL, _ARCHITECTURE, _MODE, _LENGTH_LOW, _LENGTH_HIGH = 0, 4, 24, 40, 44
_ALLOW, _EOPNOTSUPP = 0x7FFF0000, 0x00050000 | 95
_PUNCH_HOLE = 2


def program() -> bytes:
    """Empty on a kind of processor that isn't listed. Jumps count the steps to skip."""
    if os.uname().machine not in _MACHINES:
        return b""
    architecture, fallocate = _MACHINES[os.uname().machine]
    steps = [
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 8, architecture),
        (_LOAD, 0, 0, _CALL),
        (_IF_EQUAL, 0, 6, fallocate),
        (_LOAD, 0, 0, _MODE),
        (_IF_ANY_BIT, 4, 0, _PUNCH_HOLE),
        (_LOAD, 0, 0, _LENGTH_HIGH),
        (_IF_ABOVE, 3, 0, 0),
        (_LOAD, 0, 0, _LENGTH_LOW),
        (_IF_ABOVE, 1, 0, LARGEST),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _EOPNOTSUPP),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)
