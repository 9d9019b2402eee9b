"""Separates a reply's `<action>` blocks from its prose, however the text is cut into pieces."""

import re

from markdown_it import MarkdownIt

OPEN, CLOSE = "<action>", "</action>"
MAX_TAGS = 200
"""The most tags that are read in one reply. Further ones are plain text."""
_OUTSIDE_A_STRING = re.compile(f'"|{CLOSE}')
_REST_OF_A_STRING = re.compile(r'(?:[^"\\]|\\.)*+(")?', re.DOTALL)


class TagReader:
    """Reads a reply piece by piece. It gives the prose back, and collects the `<action>` blocks."""

    def __init__(self) -> None:
        self.blocks: list[str | None] = []
        """What is between the tags. None for a block that never closes."""
        self._prose = self._held = ""
        self._inside = self._in_string = False
        self._tags = self._scanned = 0

    def feed(self, piece: str) -> str:
        """The prose that is now certain."""
        start = len(self._prose)
        self._held += piece
        while True:
            if self._inside:
                if not (close := self._close()):
                    break
                self.blocks.append(self._held[: close.start()])
                self._held, self._inside, self._scanned = self._held[close.end() :], False, 0
            elif OPEN in self._held:
                before, _, self._held = self._held.partition(OPEN)
                self._prose += before
                self._tags += 1
                self._inside = self._tags <= MAX_TAGS and not ends_in_quotation(self._prose)
                self._prose += "" if self._inside else OPEN
            else:
                cut = self._held.rfind("<")
                cut = cut if cut >= 0 and OPEN.startswith(self._held[cut:]) else len(self._held)
                self._prose, self._held = self._prose + self._held[:cut], self._held[cut:]
                break
        return self._prose[start:]

    def _close(self) -> re.Match[str] | None:
        """A closing tag inside a JSON string is part of the string. Each search goes on where the last one stopped."""
        while True:
            rest = _REST_OF_A_STRING.match(self._held, self._scanned) if self._in_string else None
            if rest:
                self._scanned, self._in_string = rest.end(), not rest[1]
                if self._in_string:
                    return None
            found = _OUTSIDE_A_STRING.search(self._held, self._scanned)
            if found is None:
                self._scanned = max(self._scanned, len(self._held) - len(CLOSE))
            if found is None or found[0] == CLOSE:
                return found
            self._scanned, self._in_string = found.end(), True

    def finish(self) -> str:
        """The rest of the prose."""
        if self._inside:
            self.blocks.append(None)
        return "" if self._inside else self._held


def ends_in_quotation(prose: str) -> bool:
    """Whether what follows `prose` is in a code block, a code span or a block quote."""
    if not prose.strip():
        return False
    tokens = MarkdownIt("commonmark", {"html": False}).parse(prose + "x")
    last = max((n for n, token in enumerate(tokens) if token.type in ("inline", "fence", "code_block")), default=None)
    if last is None or tokens[last].type != "inline":
        return True
    open_span = any(child.type == "text" and "`" in child.content for child in tokens[last].children or ())
    return open_span or any(token.type == "blockquote_close" for token in tokens[last:])
