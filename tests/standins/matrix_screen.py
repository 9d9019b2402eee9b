"""What Element shows for a message's HTML."""

import re
from html.parser import HTMLParser

_TAGS = {"p", "br", "h4", "pre", "code", "blockquote", "strong", "em", "del", "a"}
"""Those of the specification's list that Sayso has a use for."""
_LINKIFIED = re.compile(r"https?://\S|\w\.(com|org|net|io|dev)/")


class Screen(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.paragraphs, self.code, self.faults = [], [], []
        self.previews = False
        """Element would have the homeserver fetch a link. It looks everywhere but in code and quotes."""
        self._open = []
        self.feed(markup)
        self.close()
        self.faults += [f"<{tag}> is never closed" for tag in self._open]

    @property
    def _is_searched(self):
        return not {"pre", "code", "blockquote"} & set(self._open)

    def handle_starttag(self, tag, attributes):
        if tag not in _TAGS:
            self.faults.append(f"<{tag}>")
        if tag == "br":
            self.paragraphs[-1] += "\n"
            return
        self.previews |= tag == "a" and self._is_searched
        if tag in ("p", "h4", "pre"):
            self.paragraphs.append("")
        self._open.append(tag)

    def handle_endtag(self, tag):
        if not self._open or self._open.pop() != tag:
            self.faults.append(f"</{tag}> closes nothing")
        if tag == "pre":
            self.paragraphs[-1] = self.paragraphs[-1].removesuffix("\n")
            self.code.append(self.paragraphs[-1])

    def handle_data(self, data):
        self.previews |= self._is_searched and bool(_LINKIFIED.search(data))
        self.paragraphs[-1] += data if "pre" in self._open else data.replace("\n", " ")
