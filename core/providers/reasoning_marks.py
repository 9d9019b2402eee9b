"""Drops the reasoning with which some models open their text, between marks that the server didn't take out."""

import re

_PLAIN_TAGS = ("thinking", "thought", "thoughts", "reasoning")
"""People also ask for these, in a prompt's layout or in a document."""
_TAGS = ("think", "seed:think", "mm:think", *_PLAIN_TAGS)
_CLOSING_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in _TAGS},
    "[think]": "[/think]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|channel>thought": "<channel|>",  # Gemma
    "<|start_thinking|>": "<|end_thinking|>",  # Command
    "<|begin_of_thought|>": "<|end_of_thought|>",  # OpenThinker
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss, whose next two marks lead to the answer and never close.
    "<|start|>assistant": "",
    "<|channel|>final<|message|>": "",
}
"""By the opening mark, in lower case."""
_LONGEST = max(map(len, _CLOSING_MARKS))
_MOST_BLOCKS = 100
_JOINS_TWO_NAMES = re.compile(r",? (and|or|to|/) | ?(\.\.\.|…) ?|, ")
_SPEAKS_OF_THE_MARK = re.compile(
    r" (is|was|has|isn't|(tag|block|token|element|marker|section|open|start|begin|mark|mean|wrap|tell|hold)s|tag|block)"
    r"[ ,](?!(it|this|that|there|he|she) )"
)
"""No reasoning starts so, unless with a question."""
_GOES_ON_AS_A_SENTENCE = re.compile(r"[,:;]? [a-z(]")
_STAYS_ON_ITS_LINE = re.compile(r"[,:;]? +\S|-\w")


class OpeningReasoning:
    """Reads a reply piece by piece, and gives back its answer.

    Only a mark at the very start opens reasoning. Anywhere else, the model is talking about the mark.
    """

    def __init__(self, asked: str = "") -> None:
        """`asked` is what the reply answers, in lower case. A plain tag that it names is wanted in the answer."""
        wanted = {f"<{tag}>" for tag in _PLAIN_TAGS if f"<{tag}>" in asked}
        self._marks = [mark for mark in _CLOSING_MARKS if mark not in wanted]
        self.found = False
        self._held: list[str] = []
        """All since the start, or since the last block's end."""
        self._opening = self._recent = ""
        self._answering = False

    def feed(self, piece: str) -> str:
        """The text that is now certain to be the answer's."""
        if self._answering:
            return piece
        self._held.append(piece)
        if self._opening:  # Long reasoning is neither joined nor searched again for each piece.
            recent = self._recent + piece
            self._recent = recent[-_LONGEST:]
            if not _close_of(self._opening).search(recent, 1):
                return ""
        elif not piece.strip() and not self._held[0].strip():  # Still nothing but spaces.
            return ""
        return self._read(ended=False)

    def finish(self, *, may_be_unfinished: bool) -> str:
        """The rest of the answer. `may_be_unfinished` says that an output limit or a call ended the text."""
        if self._answering:
            return ""
        text = self._read(ended=True)
        if not self._opening:
            return text
        held = "".join(self._held)
        # A word in square brackets may be a link or a label.
        is_prose = self._opening.startswith("[") or _STAYS_ON_ITS_LINE.match(held.lstrip(), len(self._opening))
        return held if is_prose and not may_be_unfinished else ""

    def _read(self, *, ended: bool) -> str:
        text, self._opening = "".join(self._held), ""
        for _ in range(_MOST_BLOCKS):
            rest = text.lstrip()
            head = rest[:_LONGEST].lower()
            opening = next((mark for mark in self._marks if head.startswith(mark)), "")
            if not opening:
                if not ended and any(mark.startswith(head) for mark in self._marks):
                    self._held = [text]
                    return ""
                break
            inside = rest[len(opening) :]
            close = _close_of(opening).search(inside)
            if _CLOSING_MARKS[opening] and (close or ended) and _SPEAKS_OF_THE_MARK.match(inside):
                break
            after = inside[close.end() :] if close else ""
            if close is None or (close[0] and len(after) < 3 and not ended):
                self._held, self._opening, self._recent = [text], opening, text[-_LONGEST:]
                return ""
            if _JOINS_TWO_NAMES.fullmatch(inside[: close.start()]) and _GOES_ON_AS_A_SENTENCE.match(after):
                break
            text, self.found = after, True
        self._answering = True
        return text.lstrip() if self.found else text


def _close_of(opening: str) -> re.Pattern[str]:
    """Reasoning may quote its own closing mark as code, which closes nothing."""
    closing = re.escape(_CLOSING_MARKS[opening])
    return re.compile(f"(?<!`){closing}|{closing}(?=[^`])" if closing else "", re.IGNORECASE)
