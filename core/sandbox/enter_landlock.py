"""A script: `enter_landlock.py RULESET_FD NETWORK PROGRAM...` gives up its rights for good and becomes the program.

It runs before every command, so it imports as little as it can.
"""

import ctypes
import os
import signal
import struct
import sys

_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
"""The audit architecture, and the number of `socket`."""
_IO_URING_SETUP, _LANDLOCK_RESTRICT_SELF, _X32_CALLS = 425, 446, 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER, _CAPABILITY_V3 = 22, 38, 2, 0x20080522
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _EACCES = 0x7FFF0000, 0x00050000 | 13
_AF_UNIX = 1


def _socket_filter(network: bool) -> bytes:
    """A seccomp program, since Landlock leaves UDP and the host's Unix sockets open. Jumps count steps to skip."""
    architecture, socket = _MACHINES[os.uname().machine]
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 7, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 5, 0, _X32_CALLS),
        (_IF_EQUAL, 4, 0, _IO_URING_SETUP),  # A ring can open sockets too.
        (_IF_EQUAL, 0, 2, socket),
        (_LOAD, 0, 0, 16),
        (_IF_EQUAL, 1, 0 if network else 1, _AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _EACCES),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def main() -> None:
    ruleset, network, *argv = sys.argv[1:]
    libc, long = ctypes.CDLL(None, use_errno=True), ctypes.c_long
    steps = _socket_filter(network == "1")
    buffer = ctypes.create_string_buffer(steps)
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
    if (
        libc.prctl(_PR_SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
        or libc.capset(struct.pack("Ii", _CAPABILITY_V3, 0), bytes(24))
        or libc.syscall(long(_LANDLOCK_RESTRICT_SELF), long(int(ruleset)), long(0))
        or libc.prctl(_PR_SET_SECCOMP, long(_SECCOMP_MODE_FILTER), program)
    ):
        sys.exit(f"The sandbox could not be entered: {os.strerror(ctypes.get_errno())}")
    os.close(int(ruleset))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(argv[0], argv)


if __name__ == "__main__":
    main()
