"""A seccomp program that refuses a large `fallocate`, which could fill a disk between two looks of the watch.

The error is that of a file system which lacks the call, so programs fall back on writing, which takes time.
"""

import errno

from ..seccomp import (
    ABOVE,
    ANY_BIT,
    ARCHITECTURE,
    ARGUMENTS,
    CALL,
    UPPER_HALF,
    allow,
    packed,
    refuse,
    this_machine,
    when,
)
from .limits import MEGABYTE

LARGEST = 64 * MEGABYTE
"""The most bytes that one call to `fallocate` may claim."""

_PUNCH_HOLE = 2


def program() -> bytes:
    """Empty on a kind of processor whose system calls aren't known."""
    machine = this_machine()
    if not machine:
        return b""
    _, mode, _, length = ARGUMENTS
    fallocate = [
        *when(mode, _PUNCH_HOLE, allow(), ANY_BIT),
        *when(length + UPPER_HALF, 0, refuse(errno.EOPNOTSUPP), ABOVE),
        *when(length, LARGEST, refuse(errno.EOPNOTSUPP), ABOVE),
    ]
    return packed([*when(ARCHITECTURE, machine.architecture, when(CALL, machine.fallocate, fallocate)), *allow()])
