"""A script: `enter.py RULESET_FD PROXY_FDS SOCKETS OTHERS SCRATCH PROGRAM...` runs a confined program.

`SOCKETS` and `OTHERS` are seccomp programs, in hexadecimal. `PROXY_FDS` is empty unless the command has hosts.

Landlock has no namespace that would hold a command's processes together, so a keeper stands between this process and
the program. It adopts whatever the program leaves behind, and kills all of it at the end.

It runs before every command, so it imports as little as it can.
"""

import ctypes
import os
import signal
import struct
import sys

TYPE_CHECKING = False  # `typing` is slow to import.
if TYPE_CHECKING:
    from .proxy_sockets import ProxySockets

_LANDLOCK_RESTRICT_SELF = 446
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER, _CAPABILITY_V3 = 22, 38, 2, 0x20080522
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_AWAITED = {signal.SIGCHLD, signal.SIGTERM}

_libc, _long = ctypes.CDLL(None, use_errno=True), ctypes.c_long


def _proxy_sockets(descriptors: str) -> "ProxySockets":
    """This script runs outside its package, so it finds its neighbour by the folder."""
    sys.path.append(os.path.dirname(__file__))
    made: ProxySockets = __import__("proxy_sockets").ProxySockets(*map(int, descriptors.split(",")))
    return made


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _install(steps: bytes, proxy: "ProxySockets | None" = None) -> None:
    """Put this process under a seccomp program. `proxy` answers the calls that it passes to the keeper."""
    buffer = ctypes.create_string_buffer(steps)
    program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
    if proxy:
        proxy.install(program)
    else:
        _check(_libc.prctl(_PR_SET_SECCOMP, _long(_SECCOMP_MODE_FILTER), program))


def _become(argv: list[str], ruleset: int, sockets: bytes, others: bytes, proxy: "ProxySockets | None") -> None:
    """Give up this process's rights for good, and become the program."""
    try:
        _check(_libc.prctl(_PR_SET_NO_NEW_PRIVS, _long(1), _long(0), _long(0), _long(0)))
        _check(_libc.capset(struct.pack("Ii", _CAPABILITY_V3, 0), bytes(24)))
        _check(_libc.syscall(_long(_LANDLOCK_RESTRICT_SELF), _long(ruleset), _long(0)))
        _install(sockets, proxy)
        _install(others)
    except OSError as error:
        sys.exit(f"The sandbox could not be entered: {error.strerror}")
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
    ruleset, to_proxy, sockets, others, scratch, *argv = sys.argv[1:]
    parent = os.getpid()
    if keeper := os.fork():
        os._exit(_exit_code(os.waitpid(keeper, 0)[1]))
    signal.pthread_sigmask(signal.SIG_BLOCK, _AWAITED)
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, _long(1))
    _libc.prctl(_PR_SET_PDEATHSIG, _long(signal.SIGTERM))
    proxy = _proxy_sockets(to_proxy) if to_proxy else None
    if not (program := os.fork()):
        _become(argv, int(ruleset), bytes.fromhex(sockets), bytes.fromhex(others), proxy)
    os.setsid()  # Sayso kills the command's whole session, and the keeper has work to do after that.
    if proxy:
        proxy.start()
    code = _wait_for(program, parent)
    _kill_descendants()
    _remove(scratch)
    os._exit(code)


if __name__ == "__main__":
    main()
