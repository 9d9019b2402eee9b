"""Keeps reasoning out of the preview and the reply, even that whose `<think>` tag the server's template opened."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from .reasoning_marks import OpeningReasoning

_OPEN, _CLOSE = re.compile(r"<(seed:|mm:)?think>"), r"</(seed:|mm:)?think>"
_END_OF_A_CLOSE = "think>"
_ON_ITS_OWN_LINE = re.compile(rf"\n{_CLOSE}\n")
_OUTSIDE_CODE = re.compile(rf"(?<!`){_CLOSE}")
_LIKELY_NAMES = re.compile(
    r"think|reason|qwq|(?<![a-z0-9])r1(?![0-9])|qwen-?3\.[5-9]|glm|minimax|nemotron|seed-oss", re.I
)

Habit = Literal["no", "likely", "seen"]
"""Whether a model's replies begin inside their reasoning, with no tag to show it."""


def habit_by_name(model: str) -> Habit:
    """Until it closes, such reasoning looks like any answer. So before a model's first reply, its name must tell."""
    return "likely" if _LIKELY_NAMES.search(model) else "no"


@dataclass(slots=True)
class ReplyText:
    """One reply's text as it arrives. That of a model with the habit is previewed only once its reasoning closes."""

    habit: Habit
    on_text: Callable[[str | None], None]
    opening: OpeningReasoning = field(default_factory=OpeningReasoning)
    pieces: list[str] = field(default_factory=list)
    _shown: list[str] = field(default_factory=list)
    _holding: bool = True

    def add(self, piece: str, *, reasoned_apart: bool) -> None:
        """`reasoned_apart` says that the server has sent the reasoning in fields of its own."""
        if not (piece := self.opening.feed(piece)):
            return
        self.pieces.append(piece)
        if not self._holding:
            self._show(piece)
        elif self.habit == "no" or reasoned_apart or self.opening.found:
            self._holding = False
            self._show("".join(self.pieces))
        elif _END_OF_A_CLOSE in "".join(self.pieces[-8:]) and (answer := self._after_reasoning()):
            self._holding = False
            self._show(answer)

    def finish(self, *, cut_short: bool, has_calls: bool, reasoned_apart: bool) -> str:
        """The answer. The preview then shows just that, and `habit` is what this reply has taught."""
        self.pieces.append(self.opening.finish(may_be_unfinished=cut_short or has_calls))
        if reasoned_apart or self.opening.found:
            self.habit = "no"
        answer = self._after_reasoning()
        if answer is not None:
            self.habit = "seen"
        elif cut_short and self.habit == "seen":
            answer = ""  # It never got past its reasoning.
        else:
            answer = "".join(self.pieces)
            if answer and not cut_short:  # One stray tag must not cost every chat its previews until a restart.
                self.habit = "likely" if self.habit == "seen" else "no"
        if not answer.startswith("".join(self._shown)):
            self.withdraw()
        if rest := answer[sum(map(len, self._shown)) :]:
            self._show(rest)
        return answer

    def withdraw(self) -> None:
        """Empty the preview."""
        if self._shown:
            self._shown.clear()
            self.on_text(None)

    def _show(self, text: str) -> None:
        self._shown.append(text)
        self.on_text(text)

    def _after_reasoning(self) -> str | None:
        """None unless the text closes a tag that it never opened."""
        text = "".join(self.pieces)
        closing = (_ON_ITS_OWN_LINE if self.habit == "no" else _OUTSIDE_CODE).search(text)
        if closing is None:
            return None
        before = text[: closing.start()]
        if _OPEN.search(before) or before.count("```") % 2:
            return None
        return text[closing.end() :].lstrip()
