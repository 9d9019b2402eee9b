"""A script: `enter_landlock.py RULESET_FD NETWORK SECCOMP_HEX SCRATCH PROGRAM...` runs the program with fewer rights.

Landlock has no namespace that would hold a command's processes together, so a keeper stands between this process and
the program. It adopts whatever the program leaves behind, and kills all of it at the end.

It runs before every command, so it imports as little as it can.
"""

import ctypes
import os
import signal
import struct
import sys

_MACHINES = {"x86_64": (0xC000003E, 41, 53), "aarch64": (0xC00000B7, 198, 199)}
"""The audit architecture, and the numbers of `socket` and `socketpair`."""
_IO_URING_SETUP, _LANDLOCK_RESTRICT_SELF, _X32_CALLS = 425, 446, 0x40000000
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER, _CAPABILITY_V3 = 22, 38, 2, 0x20080522
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _AND, _RETURN = 0x20, 0x15, 0x35, 0x54, 0x06
_ALLOW, _EACCES = 0x7FFF0000, 0x00050000 | 13
_AF_UNIX, _SOCK_STREAM, _SOCK_SEQPACKET, _SOCK_TYPE_MASK = 1, 1, 5, 0xF
_AWAITED = {signal.SIGCHLD, signal.SIGTERM}

_libc, _long = ctypes.CDLL(None, use_errno=True), ctypes.c_long


def socket_filter(network: bool) -> bytes:
    """A seccomp program, since Landlock leaves UDP and the host's Unix sockets open. Jumps count steps to skip."""
    architecture, socket, socketpair = _MACHINES[os.uname().machine]
    steps = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 12, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 10, 0, _X32_CALLS),
        (_IF_EQUAL, 9, 0, _IO_URING_SETUP),  # A ring can open sockets too.
        (_IF_EQUAL, 0, 4, socketpair),  # One of a pair of datagram sockets can still send to any address.
        (_LOAD, 0, 0, 24),
        (_AND, 0, 0, _SOCK_TYPE_MASK),
        (_IF_EQUAL, 4, 0, _SOCK_STREAM),
        (_IF_EQUAL, 3, 4, _SOCK_SEQPACKET),
        (_IF_EQUAL, 0, 2, socket),
        (_LOAD, 0, 0, 16),
        (_IF_EQUAL, 1, 0 if network else 1, _AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _EACCES),
    ]
    return b"".join(struct.pack("HBBI", *step) for step in steps)


def _install(steps: bytes) -> int:
    buffer = ctypes.create_string_buffer(steps)
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
    return int(_libc.prctl(_PR_SET_SECCOMP, _long(_SECCOMP_MODE_FILTER), program))


def _become(argv: list[str], ruleset: int, filters: list[bytes]) -> None:
    """Give up this process's rights for good, and become the program."""
    if (
        _libc.prctl(_PR_SET_NO_NEW_PRIVS, _long(1), _long(0), _long(0), _long(0))
        or _libc.capset(struct.pack("Ii", _CAPABILITY_V3, 0), bytes(24))
        or _libc.syscall(_long(_LANDLOCK_RESTRICT_SELF), _long(ruleset), _long(0))
        or any(map(_install, filters))
    ):
        sys.exit(f"The sandbox could not be entered: {os.strerror(ctypes.get_errno())}")
    os.close(ruleset)
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _AWAITED)
    os.execv(argv[0], argv)


def _exit_code(status: int) -> int:
    """As a shell reports it."""
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _wait_for(program: int, parent: int) -> int:
    """The program's exit code. The wait also ends when the parent is killed, which is how Sayso ends a command."""
    while os.getppid() == parent:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == program:
            return _exit_code(status)
        if not pid:
            signal.sigwait(_AWAITED)
    return 128 + signal.SIGKILL


def _kill_descendants() -> None:
    """The children of a killed process become this one's, so none is left when this one has no children."""
    while True:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        family = {os.getpid()}
        for pid in map(int, filter(str.isdecimal, os.listdir("/proc"))):
            try:
                with open(f"/proc/{pid}/stat", "rb") as stat:
                    parent = int(stat.read().rpartition(b")")[2].split()[1])
                if parent in family:
                    family.add(pid)
                    os.kill(pid, signal.SIGKILL)
            except OSError:
                continue
        signal.sigtimedwait(_AWAITED, 0.05)


def _remove(scratch: str) -> None:
    """The keeper does this, because it outlives even a daemon that is killed."""
    try:
        os.rmdir(scratch)
    except OSError:
        import shutil

        shutil.rmtree(scratch, ignore_errors=True)


def main() -> None:
    ruleset, network, seccomp, scratch, *argv = sys.argv[1:]
    filters, parent = [socket_filter(network == "1"), bytes.fromhex(seccomp)], os.getpid()
    if keeper := os.fork():
        os._exit(_exit_code(os.waitpid(keeper, 0)[1]))
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, _long(1))
    _libc.prctl(_PR_SET_PDEATHSIG, _long(signal.SIGTERM))
    if not (program := os.fork()):
        _become(argv, int(ruleset), filters)
    os.setsid()  # Sayso kills the command's whole session, and the keeper has work to do after that.
    code = _wait_for(program, parent)
    _kill_descendants()
    _remove(scratch)
    os._exit(code)


if __name__ == "__main__":
    main()
