"""Takes from a `CappedProcess` every right but to compute, and to read libraries and fonts.

It uses what the machine has: Landlock for files and seccomp for all else on Linux, and Seatbelt on macOS.
"""

import contextlib
import ctypes
import errno
import json
import os
import struct
import sys
from collections.abc import Iterator

from ..sandbox import seccomp

_SYSTEM = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/nix/store"),
    *("/usr/share/fonts", "/usr/local/share/fonts", "/usr/share/X11/fonts"),
    *("/System/Library", "/Library/Fonts", "/opt/homebrew/Cellar", "/usr/local/Cellar", "/opt/local/lib"),
)
_HARMLESS = {
    "read": (0, 63),
    "write": (1, 64),
    "close": (3, 57),
    "stat": (4, None),
    "fstat": (5, 80),
    "lstat": (6, None),
    "lseek": (8, 62),
    "mmap": (9, 222),
    "mprotect": (10, 226),
    "munmap": (11, 215),
    "brk": (12, 214),
    "rt_sigaction": (13, 134),
    "rt_sigprocmask": (14, 135),
    "rt_sigreturn": (15, 139),
    "pread64": (17, 67),
    "readv": (19, 65),
    "writev": (20, 66),
    "sched_yield": (24, 124),
    "mremap": (25, 216),
    "madvise": (28, 233),
    "getpid": (39, 172),
    "exit": (60, 93),
    "uname": (63, 160),
    "getcwd": (79, 17),
    "gettimeofday": (96, 169),
    "sigaltstack": (131, 132),
    "gettid": (186, 178),
    "futex": (202, 98),
    "sched_getaffinity": (204, 123),
    "getdents64": (217, 61),
    "restart_syscall": (219, 128),
    "clock_gettime": (228, 113),
    "clock_nanosleep": (230, 115),
    "exit_group": (231, 94),
    "newfstatat": (262, 79),
    "set_robust_list": (273, 99),
    "getrandom": (318, 278),
    "statx": (332, 291),
    "rseq": (334, 293),
}
"""The system calls that are allowed with any arguments, and their numbers on x86-64 and on ARM64."""
_OPEN, _OPENAT, _CLONE, _FCNTL = (2, None), (257, 56), (56, 220), (72, 25)
_CLONE_THREAD, _F_SETFL = 0x10000, 4
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _SECCOMP_MODE_FILTER = 22, 38, 2


def confine() -> None:
    """For good, and for the threads that start afterwards."""
    if sys.platform == "linux":
        libc, long = ctypes.CDLL(None), ctypes.c_long
        libc.prctl(_PR_SET_NO_NEW_PRIVS, long(1), long(0), long(0), long(0))
        _landlock()
        if machine := seccomp.this_machine():
            steps = seccomp.packed(_allowed_calls(machine))
            buffer = ctypes.create_string_buffer(steps)
            program = struct.pack("HP", len(steps) // 8, ctypes.addressof(buffer))
            libc.prctl(_PR_SET_SECCOMP, long(_SECCOMP_MODE_FILTER), program)
    elif sys.platform == "darwin":
        folders = " ".join(f"(subpath {json.dumps(folder, ensure_ascii=False)})" for folder in _readable())
        denied = "network* file-write* file-read-data process-fork process-exec process-info* signal mach-lookup"
        profile = f"(version 1) (allow default) (deny {denied}) (allow process-info* (target self))"
        profile += f" (allow file-read-data {folders})"
        ctypes.CDLL(None).sandbox_init(profile.encode(), ctypes.c_uint64(0), ctypes.byref(ctypes.c_char_p()))


def _readable() -> Iterator[str]:
    """Not all of `sys.path`, which may hold the folder that the daemon was started in, and so its `.env`."""
    core = os.path.dirname(os.path.dirname(__file__))
    python = (os.path.dirname(os.__file__), os.path.join(sys.base_prefix, "lib"))
    for folder in (*_SYSTEM, *python, core, *{home for each in sys.path for home in _packages(each)}):
        if os.path.isdir(folder):
            yield os.path.realpath(folder)


def _packages(folder: str) -> Iterator[str]:
    """Where the packages that are installed in a folder really are. An installer may have linked to its cache."""
    with contextlib.suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(".dist-info"):
                yield folder
                if os.path.islink(metadata := os.path.join(folder, name, "METADATA")):
                    yield os.path.dirname(os.path.dirname(os.path.realpath(metadata)))


def _landlock() -> None:
    import py_landlock as ll
    from py_landlock.abi import get_supported_fs

    with contextlib.suppress(ll.LandlockError):  # This kernel has none.
        ruleset = ll.create_ruleset(ll.RulesetAttr(handled_access_fs=get_supported_fs(ll.get_abi_version())))
        for folder in _readable():
            descriptor = os.open(folder, os.O_PATH)
            reading = ll.AccessFs.READ_FILE | ll.AccessFs.READ_DIR
            ll.add_rule(ruleset, ll.PathBeneathAttr(allowed_access=reading, parent_fd=descriptor))
            os.close(descriptor)
        ll.restrict_self(ruleset, None)
        os.close(ruleset)


def _allowed_calls(machine: seccomp.Machine) -> seccomp.Steps:
    """Any other call fails as if the kernel lacked it, which makes the C library try an older one."""
    column = ("x86_64", "aarch64").index(os.uname().machine)
    allow, refuse = seccomp.allow(), seccomp.refuse(errno.ENOSYS)
    first, second, third, _ = seccomp.ARGUMENTS
    changing = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
    rules: list[tuple[tuple[int, int | None], seccomp.Steps]] = [
        *((numbers, allow) for numbers in _HARMLESS.values()),
        (_OPEN, seccomp.when_masked(second, changing, 0, allow)),
        (_OPENAT, seccomp.when_masked(third, changing, 0, allow)),
        (_CLONE, seccomp.when(first, _CLONE_THREAD, allow, seccomp.ANY_BIT)),
        (_FCNTL, [*seccomp.when(second, _F_SETFL, refuse, seccomp.ABOVE), *allow]),  # Later ones can send signals.
    ]
    steps: seccomp.Steps = []
    for numbers, then in rules:
        if (number := numbers[column]) is not None:
            steps += seccomp.when(seccomp.CALL, number, then)
    return [*seccomp.when(seccomp.ARCHITECTURE, machine.architecture, steps), *refuse]
