"""Runs functions in a child process whose memory and processor time are capped.

A regular expression, a parser or a diff can take gigabytes or hours on a short input, and a thread can be neither
capped nor stopped. This file is also the child's script, so it imports only the standard library.
"""

import contextlib
import pickle
import resource
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self, TypeVar

T = TypeVar("T")

MAX_MEGABYTES = 400
"""The most memory that the child may take."""


class TooCostly(Exception):
    """The work passed a cap. The message names it, as in "400 MB of memory"."""


class CappedProcess:
    """A child process with caps on its memory and time, for one call or several.

    Each call blocks, so make it from a thread.
    """

    def __init__(self, seconds: int) -> None:
        self._seconds = seconds
        argv = [sys.executable, "-I", "-S", __file__, str(seconds), *sys.path]
        pipe = subprocess.PIPE
        self._child = subprocess.Popen(argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, process_group=0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(BrokenPipeError), self._child:
            self._child.kill()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The child imports the function's module, which should therefore be a light one."""
        assert self._child.stdin and self._child.stdout
        try:
            pickle.dump((function, arguments), self._child.stdin)
            self._child.stdin.flush()
            result: T | Exception = pickle.load(self._child.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            if self._child.wait() == -signal.SIGXCPU:
                raise TooCostly(f"{self._seconds} seconds") from None
            raise TooCostly(f"{MAX_MEGABYTES} MB of memory, or crashes") from None
        if isinstance(result, MemoryError):
            raise TooCostly(f"{MAX_MEGABYTES} MB of memory")
        if isinstance(result, Exception):
            raise result
        return result


def _serve(seconds: int) -> None:
    caps = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: seconds, resource.RLIMIT_DATA: MAX_MEGABYTES * 2**20}
    for kind, cap in caps.items():
        with contextlib.suppress(ValueError):  # The system has a lower cap already, or takes none of this kind.
            resource.setrlimit(kind, (cap, resource.getrlimit(kind)[1]))
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            result = function(*arguments)
        except Exception as error:
            result = error
        pickle.dump(result, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    sys.path[:] = sys.argv[2:]
    _serve(int(sys.argv[1]))
