"""The inside of a `CappedProcess`: sets the caps, and answers each call with one line of JSON."""

import base64
import contextlib
import dataclasses
import json
import os
import pickle
import resource
import sys
from pathlib import Path
from typing import Any

from ..contracts.tool_error import ToolError
from .confinement import confine

RETURNED, REFUSED, OUT_OF_MEMORY, FAILED = "returned", "refused", "out of memory", "failed"
_BYTES = "$bytes"


def serve(seconds: str, megabytes: str) -> None:
    _cap(int(seconds), int(megabytes))
    requests, answers = os.fdopen(0, "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints is no answer.
    is_confined = False
    while requests.peek(1):
        try:
            function, arguments = pickle.load(requests)
            if not is_confined:  # Only now, so that the function's own imports are found wherever they are.
                confine()
                is_confined = True
            answer = json.dumps([RETURNED, function(*arguments)], default=_encoded, ensure_ascii=False)
        except ToolError as error:
            answer = json.dumps([REFUSED, str(error)])
        except MemoryError:
            answer = json.dumps([OUT_OF_MEMORY, ""])
        except BaseException as error:  # A panic in Rust is no `Exception`.
            answer = json.dumps([FAILED, f"{type(error).__name__}: {error}"[:500]])
        answers.write(answer.encode(errors="surrogatepass") + b"\n")
        answers.flush()


def decoded(fields: dict[str, Any]) -> Any:
    """The daemon's `object_hook` for an answer."""
    return base64.b64decode(fields[_BYTES]) if _BYTES in fields else fields


def _encoded(value: Any) -> Any:
    if isinstance(value, bytes):
        return {_BYTES: base64.b64encode(value).decode()}
    if isinstance(value, set | frozenset):
        return list(value)
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def _cap(seconds: int, megabytes: int) -> None:
    sys.dont_write_bytecode = True
    caps = {
        resource.RLIMIT_CORE: (0, 0),
        resource.RLIMIT_CPU: (seconds, seconds + 1),
        resource.RLIMIT_DATA: (megabytes * 2**20, megabytes * 2**20),
    }
    for kind, cap in caps.items():
        with contextlib.suppress(ValueError):  # The system has a lower cap already, or takes none of this kind.
            resource.setrlimit(kind, cap)
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
