"""Keeps what password fields hold out of the text that the model reads."""

import contextlib
import json
import re
from urllib.parse import quote, quote_plus

from playwright.async_api import Error, Page

_HIDDEN = "(password hidden)"
_SHORTEST = 4
"""A shorter value is hidden only where it stands as a field's value, since any text would hold it."""


class Passwords:
    """The values that password fields have had. A page can turn such a field into a plain one, to show it."""

    def __init__(self) -> None:
        self._values: set[str] = set()

    async def collect(self, page: Page) -> None:
        for frame in page.frames:
            if frame.url:  # A frame that has not begun to load would never answer.
                with contextlib.suppress(Error):  # It has just gone.
                    fields = frame.locator("input[type=password]")
                    self._values.update(await fields.evaluate_all("fields => fields.map(field => field.value)"))

    def hide(self, text: str) -> str:
        for value in sorted(self._values, key=len, reverse=True):
            for form in _forms(value):
                if len(value) >= _SHORTEST:
                    text = text.replace(form, _HIDDEN)
                else:
                    text = re.sub(rf'(?m)(- \'?text(box.*)?: )"?{re.escape(form)}"?$', rf"\1{_HIDDEN}", text)
        return text


def _forms(value: str) -> list[str]:
    """How a snapshot or an address may spell it, the longest first."""
    line = " ".join(value.split())
    quoted = json.dumps(line, ensure_ascii=False)[1:-1]
    forms = {line, quoted, quoted.replace("'", "''"), quote(value, safe=""), quote_plus(value, safe="*")}
    return sorted(filter(None, forms), key=len, reverse=True)
