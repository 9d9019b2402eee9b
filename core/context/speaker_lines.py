"""Takes the `[time, speaker]` line, which opens each message that a model reads, out of an answer that copies it."""

import re
from collections.abc import Iterable

from ..contracts.journal import Said
from .request import speaker_line

_SHAPE = "[aaa 0000-00-00 00:00 "
_LINE = re.compile(
    r"\[(?P<day>[A-Za-z]{3} \d{4}-\d\d-\d\d) \d\d:\d\d (?P<zone>[\w/+-]{1,64}), (?P<speaker>.{1,130}?)\]:?(\s+|$)"
)
_LONGEST = 240
"""Characters of a line within which it shows whether it is one of ours."""
_PERSON = re.compile(r"(.+ \()?[a-z][\w-]*:\S+?\)?")
_THE_MODEL = ("sayso", "assistant", "agent", "ai", "bot", "you", "me")
_FENCE = re.compile(r" *(`{3,}(?=[^`]*$)|~{3,})")


class SpeakerLines:
    """A filter for one answer, whole or in pieces.

    Such a line goes if it stands alone outside a code block, or opens the answer. It must name a speaker, so a line
    of a timetable stays.
    """

    def __init__(self, said: Iterable[Said], agent: str) -> None:
        messages = list(said)
        self._speakers = {*_THE_MODEL, agent.lower(), *(message.person.name.lower() for message in messages)}
        self._latest = _LINE.match(speaker_line(messages[-1])) if messages else None
        self._line = self._fence = ""
        """The start of the current line, and the mark that opened the code block which it is in."""
        self._holding = self._at_start = True
        self._skips_space = False

    def whole(self, text: str) -> str:
        return self.feed(text) + self.finish()

    def feed(self, piece: str) -> str:
        """The text that is now certain to stay."""
        return "".join(self._read(part) for part in re.findall(r"[^\n]*\n|[^\n]+", piece))

    def finish(self) -> str:
        return self._judge() if self._holding else ""

    def _read(self, part: str) -> str:
        """`part` lies within one line."""
        ends = part.endswith("\n")
        if self._skips_space and not self._line and not (part := part.lstrip()):
            return ""
        if self._holding:
            self._line += part
            if not ends and len(self._line) < _LONGEST and self._may_be_ours():
                return ""
            part = self._judge()
        else:
            self._line = (self._line + part[:_LONGEST])[:_LONGEST]
        if ends:
            self._note_fence()
            self._line, self._holding = "", True
        return part

    def _may_be_ours(self) -> bool:
        shape = re.sub("[A-Za-z]", "a", re.sub(r"\d", "0", self._line[: len(_SHAPE)]))
        return not self._fence and _SHAPE.startswith(shape)

    def _judge(self) -> str:
        """What stays of the line so far."""
        kept, self._holding = self._line, False
        found = None if self._fence else _LINE.match(kept)
        if found and self._is_ours(found, alone=found.end() == len(kept) < _LONGEST):
            kept = self._line = kept[found.end() :]
            self._holding = not kept
            self._skips_space = self._at_start
        if kept.strip():
            self._at_start = self._skips_space = False
        return kept

    def _is_ours(self, found: re.Match[str], *, alone: bool) -> bool:
        speaker = found["speaker"]
        if _PERSON.fullmatch(speaker) or speaker.lower() in self._speakers:
            return alone or self._at_start
        # An agent may call itself anything.
        is_of_today = self._latest is not None and self._latest.group("day", "zone") == found.group("day", "zone")
        return is_of_today and alone and self._at_start

    def _note_fence(self) -> None:
        if not (mark := _FENCE.match(self._line)):
            return
        if not self._fence:
            self._fence = mark[1]
        elif mark[1].startswith(self._fence) and not self._line[mark.end() :].strip():
            self._fence = ""
