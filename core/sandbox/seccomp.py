"""Builds seccomp programs, which tell Linux what to do with each of a command's system calls."""

import errno
import os
import struct
from typing import NamedTuple


class Machine(NamedTuple):
    """A kind of processor's audit architecture, and its numbers for system calls."""

    architecture: int
    socket: int
    socketpair: int
    connect: int
    bind: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    setsockopt: int
    seccomp: int
    fallocate: int


_MACHINES = {
    "x86_64": Machine(0xC000003E, 41, 53, 42, 49, 50, 44, 46, 307, 54, 317, 285),
    "aarch64": Machine(0xC00000B7, 198, 199, 203, 200, 201, 206, 211, 269, 208, 277, 47),
}

CALL, ARCHITECTURE = 0, 4
ARGUMENTS = (16, 24, 32, 40)
"""Where the lower half of each argument is. The kernel ignores the upper half of an `int`."""
UPPER_HALF = 4
"""How far the upper half lies behind the lower one."""

EQUAL, ABOVE, AT_LEAST, ANY_BIT = 0x15, 0x25, 0x35, 0x45
_LOAD, _AND, _RETURN = 0x20, 0x54, 0x06

Steps = list[tuple[int, int, int, int]]
"""Each has an operation, the steps to skip if its test holds and if it doesn't, and a value."""


def this_machine() -> Machine | None:
    """None on a kind of processor that isn't listed."""
    return _MACHINES.get(os.uname().machine)


def when(field: int, value: int, then: Steps, test: int = EQUAL) -> Steps:
    """Unless `then` returns, the steps that follow run in either case."""
    return [(_LOAD, 0, 0, field), (test, 0, len(then), value), *then]


def when_masked(field: int, mask: int, value: int, then: Steps) -> Steps:
    """Like `when`, but only the bits of the mask are compared."""
    return [(_LOAD, 0, 0, field), (_AND, 0, 0, mask), (EQUAL, 0, len(then), value), *then]


def allow() -> Steps:
    return [(_RETURN, 0, 0, 0x7FFF0000)]


def ask_listener() -> Steps:
    """The kernel doesn't run such a call. It fails if the program's listener has gone."""
    return [(_RETURN, 0, 0, 0x7FC00000)]


def refuse(error: int = errno.EACCES) -> Steps:
    return [(_RETURN, 0, 0, 0x00050000 | error)]


def packed(steps: Steps) -> bytes:
    """The program as the kernel takes it."""
    return b"".join(struct.pack("HBBI", *step) for step in steps)
