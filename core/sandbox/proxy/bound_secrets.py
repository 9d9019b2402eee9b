"""Secrets that are bound to hosts: the placeholder that a command holds, and the swaps on the way out and back."""

import base64
import binascii
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote

from ....config.hosts import Host

_BASIC = re.compile(rb"(basic +)(\S+)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class BoundSecret:
    """A secret that only its hosts may get."""

    name: str
    value: str = field(repr=False)
    hosts: tuple[Host, ...]

    @property
    def placeholder(self) -> str:
        """It is the same for every command, so that one which is written into a file still works later."""
        return f"sayso-{self.name}-placeholder"


class Swaps:
    """Puts the real values into headers, and keeps every form of them that a server could send back."""

    def __init__(self, secrets: Sequence[BoundSecret], hidden: Sequence[str] = ()) -> None:
        """The `hidden` values are masked too, but have no placeholder."""
        self._values = {secret.placeholder.encode(): secret.value.encode() for secret in secrets}
        values = (*(secret.value for secret in secrets), *hidden)
        self.forms = {form.encode() for value in values for form in _forms(value)}

    def put_in(self, header: bytes) -> bytes:
        """A header's value, with the real values in place of their placeholders."""
        basic = _BASIC.fullmatch(header)
        if not basic:
            return self._swapped(header)
        try:
            credentials = base64.b64decode(basic[2], validate=True)
        except binascii.Error:  # The secret is itself the encoded credentials.
            return self._swapped(header)
        real = self._swapped(credentials)
        if real == credentials:
            return header
        self.forms.add(base64.b64encode(real).rstrip(b"="))
        return basic[1] + base64.b64encode(real)

    def masked(self, data: bytes) -> bytes:
        """The data with asterisks over each secret. Its length stays the same, and so does a body's framing."""
        for form in sorted(self.forms, key=len, reverse=True):
            data = data.replace(form, b"*" * len(form))
        return data

    def split_masked(self, data: bytes) -> tuple[bytes, bytes]:
        """For data that goes on: what may be passed now, and an end to hold back because it could begin a secret."""
        data = self.masked(data)
        cut = min((_opening(data, form) for form in self.forms), default=len(data))
        return data[:cut], data[cut:]

    def _swapped(self, data: bytes) -> bytes:
        for placeholder, value in self._values.items():
            data = data.replace(placeholder, value)
        return data


def _forms(value: str) -> set[str]:
    """As written, and as a URL or JSON would hold it."""
    in_json = json.dumps(value)[1:-1]
    return {value, quote(value), quote(value, safe=""), in_json, in_json.replace("/", "\\/")}


def _opening(data: bytes, form: bytes) -> int:
    """Where the longest end of `data` that begins `form` starts."""
    starts = range(max(0, len(data) - len(form) + 1), len(data))
    return next((start for start in starts if data[start] == form[0] and form.startswith(data[start:])), len(data))
