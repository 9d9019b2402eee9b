"""Keeps out of the preview and the reply the reasoning whose `<think>` tag was opened by the server's template."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

_CLOSE = "</think>"
_ON_ITS_OWN_LINE = re.compile(rf"\n{_CLOSE}\n")
_OUTSIDE_CODE = re.compile(rf"(?<!`){_CLOSE}")
_LIKELY_NAMES = re.compile(r"think|reason|qwq|(?<![a-z0-9])r1(?![0-9])|qwen-?3\.[5-9]|glm|minimax|nemotron", re.I)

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
    pieces: list[str] = field(default_factory=list)
    _shown: list[str] = field(default_factory=list)
    _holding: bool = True

    def add(self, piece: str, *, reasoned_apart: bool) -> None:
        """`reasoned_apart` says that the server has sent the reasoning in fields of its own."""
        self.pieces.append(piece)
        if not self._holding:
            self._show(piece)
        elif self.habit == "no" or reasoned_apart:
            self._holding = False
            self._show("".join(self.pieces))
        elif _CLOSE in "".join(self.pieces[-len(_CLOSE) :]) and (answer := self._after_reasoning()):
            self._holding = False
            self._show(answer)

    def finish(self, *, cut_short: bool, reasoned_apart: bool) -> str:
        """The answer. The preview then shows just that, and `habit` is what this reply has taught."""
        if reasoned_apart:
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
        if answer != "".join(self._shown):
            self.withdraw()
            self._show(answer)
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
        if "<think>" in before or before.count("```") % 2:
            return None
        return text[closing.end() :].lstrip()
