"""Runs functions in a child process whose memory and time are capped, and which can reach nothing of the daemon's.

A regular expression, a parser or a diff can take gigabytes or hours on a short input, and a thread can be neither
capped nor stopped. A file can also take over the library that parses it. So the child gets no environment, confines
itself (`confinement.py`), and answers in JSON, which is checked against the function's return type.
"""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Self, TypeVar, get_type_hints

from ..contracts.tool_error import ToolError
from . import child

T = TypeVar("T")

MAX_MEGABYTES = 400
"""The most memory that the child may take, unless the caller sets another limit."""
MAX_ANSWER = 64_000_000
"""The most bytes of JSON that are read of one answer."""
_PATIENCE = 3
"""On a busy machine, a call may last this many times its seconds of processor time."""
_START = f"import sys; sys.path[:] = sys.argv[3:]; import {child.__name__} as child; child.serve(*sys.argv[1:3])"


class TooCostly(Exception):
    """The work passed a cap. The message names it, as in "400 MB of memory"."""


class ChildError(Exception):
    """The function raised something other than `ToolError`, or its answer was not of its return type."""


class CappedProcess:
    """A confined child process with caps on its memory and time, for one call or several.

    Each call blocks, so make it from a thread.
    """

    def __init__(self, seconds: int, megabytes: int = MAX_MEGABYTES) -> None:
        self._seconds, self._megabytes, self._is_late = seconds, megabytes, False
        argv = [sys.executable, "-I", "-S", "-X", "utf8", "-c", _START, str(seconds), str(megabytes), *sys.path]
        pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
        self._child = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=nowhere, env=_environment(), process_group=0
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        with contextlib.suppress(BrokenPipeError), self._child:
            self.kill()

    def kill(self) -> None:
        """Ends a call that another thread is waiting for."""
        self._child.kill()

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """The child imports the function's module, which should therefore be a light one.

        The function returns text, numbers, bytes, or lists, tuples and dataclasses of those, as its annotation says.
        """
        from pydantic import TypeAdapter  # The child imports some of the modules that import this one.

        line = self._exchange(pickle.dumps((function, arguments)))
        try:
            outcome, value = json.loads(line, object_hook=child.decoded)
            if outcome == child.RETURNED:
                result: T = TypeAdapter(get_type_hints(function)["return"]).validate_python(value)
                return result
        except (ValueError, TypeError, RecursionError):
            raise ChildError("its answer makes no sense") from None
        if outcome == child.OUT_OF_MEMORY:
            raise TooCostly(f"{self._megabytes:,} MB of memory")
        raise (ToolError if outcome == child.REFUSED else ChildError)(str(value))

    def _exchange(self, request: bytes) -> bytes:
        assert self._child.stdin and self._child.stdout
        alarm = threading.Timer(self._seconds * _PATIENCE, self._give_up)
        alarm.daemon = True
        alarm.start()
        try:
            with contextlib.suppress(BrokenPipeError):
                self._child.stdin.write(request)
                self._child.stdin.flush()
            line: bytes = self._child.stdout.readline(MAX_ANSWER)
            if line.endswith(b"\n"):
                return line
            if len(line) == MAX_ANSWER:
                raise TooCostly(f"{MAX_ANSWER // 10**6} MB for its result")
            if self._child.wait() == -signal.SIGXCPU or self._is_late:
                raise TooCostly(f"{self._seconds} seconds")
            raise TooCostly(f"{self._megabytes:,} MB of memory, or crashes")
        finally:
            alarm.cancel()

    def _give_up(self) -> None:
        self._is_late = True
        self.kill()


def _environment() -> dict[str, str]:
    """Only what Python may need to start. Libraries keep to few threads, since each one's stack counts as memory."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH") if name in os.environ}
    return kept | {"RAYON_NUM_THREADS": "2"}
