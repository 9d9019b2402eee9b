"""What a command has printed: its ends for the model, and the whole of it in a file."""

import re
import tempfile
from collections.abc import Callable

from ..workspace.overflow import MAX_SAVED, Overflow

MAX_SHOWN = 50_000
"""Characters that the model is given: half from the start and half from the end."""
_MARGIN = 4_000
"""Dropped on each side of a gap, after masking, since half of a secret would not be recognised."""
_TAIL = MAX_SHOWN // 2 + _MARGIN
_TERMINAL_CODES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\))")


class CommandOutput:
    """The output of a command, collected as it comes.

    Long output waits on disk, so that many commands together can't swell the daemon.
    """

    def __init__(self) -> None:
        self.count = 0
        self._head = tempfile.SpooledTemporaryFile(2 * MAX_SHOWN, buffering=0)  # noqa: SIM115
        self._room, self._kept = MAX_SAVED, 0
        self._tail = bytearray()

    @property
    def full(self) -> bool:
        return self._kept == self._room

    def add(self, data: bytes) -> None:
        self.count += len(data)
        try:
            kept = 0 if self.full else self._head.write(data[: self._room - self._kept])
        except OSError:
            kept = 0
        self._kept += kept
        if kept < len(data):  # The limit is reached, or the disk is full.
            self._room = self._kept
            self._tail += data[kept:]
            del self._tail[:-_TAIL]

    def text(self, mask: Callable[[str], str], overflow: Overflow) -> str:
        """What the model is shown. It can be asked for once."""
        whole = self._whole(mask)
        if len(whole) <= MAX_SHOWN:
            return whole
        start, end = whole[: MAX_SHOWN // 2], whole[-MAX_SHOWN // 2 :].removesuffix("\n")
        line, where = start.count("\n") + 1, overflow.save(whole)
        note = f"[The output is cut from line {line:,}. {where}]"
        if lost := self._lost:
            note += f"\n[{lost:,} bytes after the first {self._kept:,} were not kept. Redirect it to a file for all.]"
        return f"{start}\n[The middle is left out.]\n{end}\n{note}"

    @property
    def _lost(self) -> int:
        return self.count - self._kept - len(self._tail)

    def _whole(self, mask: Callable[[str], str]) -> str:
        def clean(data: bytes) -> str:
            return mask(_TERMINAL_CODES.sub("", data.decode(errors="replace")))

        with self._head:
            self._head.seek(0)
            head, tail = self._head.read(self._kept), bytes(self._tail)
        if not self._lost:
            return clean(head + tail)
        return f"{clean(head)[:-_MARGIN]}\n[Output that was not kept.]\n{clean(tail)[_MARGIN:]}"
