"""Takes the `[time, speaker]` line, which opens each message that a model reads, off an answer that copies it."""

import re
from collections.abc import Iterable

from ..contracts.journal import Said
from .request import speaker_line

_SHAPE = "[aaa 0000-00-00 00:00 "
_LINE = re.compile(
    r"\[(?P<day>[A-Za-z]{3} \d{4}-\d\d-\d\d) (?P<hour>\d\d):(?P<minute>\d\d) (?P<zone>[\w/+-]{1,64}), "
    r"(?P<speaker>.{1,130}?)\](?::\s+|\s*\n\s*| +(?=[^\sa-z]))"
)
"""With the space after it. One that a word in lower case follows is the subject of a sentence."""
_LONGEST = 500
"""Characters within which it shows whether an answer opens with such lines."""
_MOST_LINES = 5
_PERSON = re.compile(r"(.+ \()?[a-z][\w-]*:\S+?\)?")
_THE_MODEL = ("sayso", "assistant", "agent", "ai", "bot", "you", "me")
_SOON = 5
"""Minutes after a message within which a model may date its answer."""


class SpeakerLines:
    """Judges the lines that open an answer. Anywhere else, such a line is there for a reason, and stays."""

    def __init__(self, said: Iterable[Said], agent: str) -> None:
        self._said = list(said)
        self._speakers = {*_THE_MODEL, agent.lower(), *(message.person.name.lower() for message in self._said)}
        self._held: str | None = ""
        """The start of the preview, until it is known to open with no more such lines."""

    def whole(self, text: str, *, has_calls: bool = False) -> str:
        """The answer. A transcript, a message that is quoted whole, and a line that is all there is, were asked for."""
        if not self._without_opening(f"{text}\n").strip():
            return "" if has_calls and text.strip() else text
        rest = self._without_opening(text)
        if rest == text or any(_LINE.match(f"{line}\n") for line in rest.splitlines()):
            return text
        quoted = f"{text.strip()}\n"
        messages = (f"{speaker_line(message)}\n{message.text.strip()}\n" for message in self._said)
        return text if any(map(quoted.startswith, messages)) else rest

    def preview(self, piece: str) -> str:
        """What to show of a piece. Only the whole answer can tell that its opening line belongs to it after all."""
        if self._held is None:
            return piece
        self._held += piece
        rest = self._without_opening(self._held)
        start = rest.lstrip()
        shape = re.sub("[A-Za-z]", "a", re.sub(r"\d", "0", start[: len(_SHAPE)]))
        if _SHAPE.startswith(shape) and "\n" not in start and len(self._held) < _LONGEST:
            return ""
        self._held = None
        return rest

    def restart(self) -> None:
        """The preview has been emptied."""
        self._held = ""

    def _without_opening(self, text: str) -> str:
        for _ in range(_MOST_LINES):
            if not ((found := _LINE.match(text.lstrip())) and self._is_ours(found)):
                break
            text = found.string[found.end() :]
        return text

    def _is_ours(self, found: re.Match[str]) -> bool:
        """It must name a speaker, so a line of a timetable stays."""
        if _PERSON.fullmatch(found["speaker"]) or found["speaker"].lower() in self._speakers:
            return True
        # An agent may call itself anything, but it dates its line as the message that it answers.
        latest = _LINE.match(f"{speaker_line(self._said[-1])}\n") if self._said else None
        if latest is None or "\n" not in found[0] or latest.group("day", "zone") != found.group("day", "zone"):
            return False
        return 0 <= _minutes(found) - _minutes(latest) <= _SOON


def _minutes(line: re.Match[str]) -> int:
    return int(line["hour"]) * 60 + int(line["minute"])
