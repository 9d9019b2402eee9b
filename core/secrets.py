"""Keeps known secret values out of everything that is stored, shown or sent to a model."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote

from core.markup import escape

T = TypeVar("T")

SHORTEST = 8
"""Shorter values would match ordinary text, so they aren't masked."""
MASK = re.compile(r"\[secret:\w+\]")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_NAMES_AN_ID = re.compile(r"(_IDS?|_USERS?|_OWNERS?|_CHAT|_CHANNEL)$")
"""People keep ids in `.env` too. Masking one would cut Sayso off from that chat or person."""


def _forms(value: str) -> set[str]:
    """As written, and as a URL, Markdown, JSON or JSON within JSON would hold it."""
    forms = {value, quote(value, safe=""), quote(value), escape(value)}
    for _ in range(2):
        forms |= {json.dumps(form, ensure_ascii=ascii_)[1:-1] for form in forms for ascii_ in (True, False)}
    return forms


def _opening(text: str, value: str) -> int:
    """Where the longest end of `text` that begins `value` starts."""
    start = text.find(value[0], max(0, len(text) - len(value) + 1))
    while start >= 0 and not value.startswith(text[start:]):
        start = text.find(value[0], start + 1)
    return len(text) if start < 0 else start


class Secrets:
    def __init__(self, values: Mapping[str, str] | None = None) -> None:
        self._masks: dict[str, str] = {}
        self._shortest = math.inf
        for name, value in (values or {}).items():
            self.add(name, value)

    def add(self, name: str, value: str) -> None:
        if len(value) >= SHORTEST and not _NAMES_AN_ID.search(name):
            masks = self._masks | dict.fromkeys(_forms(value), f"[secret:{name}]")
            # Longest first, so that a secret that contains another is masked whole.
            self._masks = dict(sorted(masks.items(), key=lambda item: -len(item[0])))
            self._shortest = min(map(len, masks))

    def text(self, text: str) -> str:
        """`text` with secrets masked, and without the characters that UTF-8 or SQL text can't hold."""
        if len(text) >= self._shortest:
            for value, mask in self._masks.items():
                if value in text:
                    text = text.replace(value, mask)
        return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)

    def stream(self) -> Callable[[str], str]:
        """A filter for text that arrives in pieces. It holds back an end that may be the start of a secret."""
        held = ""

        def feed(piece: str) -> str:
            nonlocal held
            text = self.text(held + piece)
            cut = min([_opening(text, value) for value in self._masks if value[0] in text], default=len(text))
            held = text[cut:]
            return text[:cut]

        return feed

    def scrub(self, value: T) -> T:
        """`value` with all the text in it masked, however deeply nested."""
        clean: T = self._scrub(value)
        return clean

    def _scrub(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if not value:
            return value
        if isinstance(value, (tuple, list)):
            items = [self._scrub(item) for item in value]
            return value if all(a is b for a, b in zip(items, value, strict=True)) else type(value)(items)
        if isinstance(value, dict):
            return {self._scrub(key): self._scrub(item) for key, item in value.items()}
        if names := getattr(value, "__dataclass_fields__", None):
            changed = {n: new for n in names if (new := self._scrub(old := getattr(value, n))) is not old}
            return dataclasses.replace(value, **changed) if changed else value
        return value
