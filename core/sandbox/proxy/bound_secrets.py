"""Secrets that are bound to hosts: the placeholder that a command holds, and the swap for the real value."""

import base64
import binascii
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....config.hosts import Host
from ...secrets.masking import SHORTEST

_BASIC = re.compile(rb"(?P<scheme>basic +)(?P<encoded>[a-z0-9+/]+)=*", re.IGNORECASE)
_PLACEHOLDER = re.compile(rb"sayso-(\w{1,100})-placeholder")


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


@dataclass(slots=True)
class LastLogin:
    """The latest `Authorization` with a placeholder that a command has sent to one host.

    A server of Git LFS may hand that header back for the client to send next. The client has it only masked.
    """

    _header: bytes = b""

    def restored(self, header: bytes) -> bytes:
        """This `Authorization` as it is, or if it is a masked one, the latest in its place."""
        if placeholders_in(header):
            self._header = header
        elif self._header and b"*" * SHORTEST in header:
            return self._header
        return header


def put_in(secrets: Sequence[BoundSecret], header: bytes) -> bytes:
    """A header's value, with the real values in place of their placeholders, in Basic credentials too."""
    scheme, text = _opened(header)
    swapped = text
    for secret in secrets:
        swapped = swapped.replace(secret.placeholder.encode(), secret.value.encode())
    if swapped == text:
        return header
    return scheme + base64.b64encode(swapped) if scheme else swapped


def placeholders_in(data: bytes) -> set[str]:
    """The names of the secrets whose placeholders stand in a part of a request."""
    return {name.decode() for name in _PLACEHOLDER.findall(_opened(data)[1])}


def _opened(header: bytes) -> tuple[bytes, bytes]:
    """The word `Basic` and the decoded credentials. Of any other value, nothing and the value itself."""
    basic = _BASIC.fullmatch(header)
    if not basic:
        return b"", header
    try:
        return basic["scheme"], base64.b64decode(basic["encoded"] + b"==")
    except binascii.Error:
        return b"", header
