"""Keeps the real values of bound secrets out of what their hosts send back."""

import base64
import html.entities
import json
import re
import string
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Protocol
from urllib.parse import quote

from .traffic import Refusal

MAX_WAITING = 1_000_000
"""The most bytes of a compressed answer that wait for the end of a word in it."""
_PIECE = 65536
_IN_TOKENS = (string.ascii_letters + string.digits + "+/=_-.~%\\&#;").encode()
"""The bytes of the usual tokens, and of the ways to escape them."""
_PRINTABLE = bytes(range(ord(" "), 256))


class Forms:
    """The ways in which a host could write some secrets: in any case, escaped, and anywhere within base64."""

    def __init__(self, values: Sequence[str]) -> None:
        spellings = [spelling for value in values for spelling in _spellings(value)]
        self._patterns = [re.compile(b"".join(map(_any_of, spelling))) for spelling in spellings]
        self._longest = max(sum(len(max(ways, key=len)) for ways in spelling) for spelling in spellings)
        are_tokens = not "".join(values).encode().strip(_IN_TOKENS)
        self._alphabet = _IN_TOKENS if are_tokens else _PRINTABLE

    def spans(self, data: bytes) -> Iterator[tuple[int, int]]:
        """Where the secrets stand, those that overlap too."""
        lowered = data.lower()
        for pattern in self._patterns:
            found = pattern.search(lowered)
            while found:
                yield found.span()
                found = pattern.search(lowered, found.start() + 1)

    def unfinished(self, data: bytes) -> int:
        """How many bytes at the end could begin a secret.

        It goes by the kind of the bytes alone. If it compared them with the secret, a command could have guesses sent
        back, and learn the secret from which of them are held up.
        """
        end = data[-self._longest :]
        return len(end) - len(end.rstrip(self._alphabet))


class Body(Protocol):
    """An answer's body on its way to the client."""

    def feed(self, data: bytes) -> Iterator[bytes]:
        """What may go on now. It comes in steps, each of little work, and a step may be empty."""

    def finish(self) -> bytes:
        """The rest, once the body is known to be whole."""


class Unchanged:
    """The body from a host that was given no secret."""

    def feed(self, data: bytes) -> Iterator[bytes]:
        yield data

    def finish(self) -> bytes:
        return b""


class Masked:
    """A body with asterisks over each secret. Its length stays the same, and so does its framing."""

    def __init__(self, forms: Forms) -> None:
        self._forms = forms
        self._held, self._held_masked = b"", b""
        self.found = False
        """Whether it has held a secret so far."""

    def feed(self, data: bytes) -> Iterator[bytes]:
        raw, masked = self._held + data, bytearray(self._held_masked + data)
        for start, end in self._forms.spans(raw):
            masked[start:end] = b"*" * (end - start)
            self.found = True
        cut = len(raw) - self._forms.unfinished(raw)
        self._held, self._held_masked = raw[cut:], bytes(masked[cut:])
        yield bytes(masked[:cut])

    def finish(self) -> bytes:
        rest, self._held, self._held_masked = self._held_masked, b"", b""
        return rest

    def whole(self, data: bytes) -> bytes:
        """Mask something that has no more to come, such as a header."""
        return b"".join(self.feed(data)) + self.finish()


class Compressed:
    """A body in gzip or deflate. Each piece goes on unchanged, once all that it unpacks to is seen to hold no secret.

    Object stores send a file as it was stored, whatever the request accepts. Unpacked, it would fail its checksum.
    """

    def __init__(self, forms: Forms, server: str) -> None:
        self._unpacker, self._unpacked, self._server = _unpacker(), Masked(forms), server
        self._seen, self._cleared = 0, 0
        """How many bytes have been unpacked, and how many of those are known to be no part of a secret."""
        self._waiting: deque[tuple[int, bytes]] = deque()
        """Each piece, after the number of bytes that must be cleared for it."""
        self._waiting_bytes = 0

    def feed(self, data: bytes) -> Iterator[bytes]:
        for piece in self._unpack(data):
            self._seen += len(piece)
            self._cleared += sum(map(len, self._unpacked.feed(piece)))
            if self._unpacked.found:
                raise Refusal(502, f"The proxy broke off a compressed answer of {self._server} that held a secret.")
            yield b""
        self._waiting.append((self._seen, data))
        self._waiting_bytes += len(data)
        while self._waiting and self._waiting[0][0] <= self._cleared:
            ready = self._waiting.popleft()[1]
            self._waiting_bytes -= len(ready)
            yield ready
        if self._waiting_bytes > MAX_WAITING:
            raise self._unreadable()

    def finish(self) -> bytes:
        if self._waiting and not self._unpacker.eof:
            raise self._unreadable()
        return b"".join(data for _, data in self._waiting)

    def _unpack(self, data: bytes) -> Iterator[bytes]:
        piece = b""
        while data or (len(piece) == _PIECE and not self._unpacker.eof):
            if self._unpacker.eof:  # One gzip file may follow another.
                self._unpacker = _unpacker()
            try:
                piece = self._unpacker.decompress(data, _PIECE)
            except zlib.error:
                raise self._unreadable() from None
            data = self._unpacker.unused_data if self._unpacker.eof else self._unpacker.unconsumed_tail
            yield piece

    def _unreadable(self) -> Refusal:
        return Refusal(502, f"The proxy can't unpack an answer of {self._server}, to check it for secrets.")


def _unpacker() -> "zlib._Decompress":
    """It tells gzip from deflate by the first bytes."""
    return zlib.decompressobj(32 + zlib.MAX_WBITS)


def _spellings(value: str) -> Iterator[list[set[bytes]]]:
    """For the value itself and for each of its forms in base64, the ways to write each character."""
    yield [_ways_to_write(character) for character in value]
    for shift in range(3):
        # The characters at both ends also depend on what stands around the value, and so are left out.
        data = bytes(shift) + value.encode()
        encoded = base64.b64encode(data).decode()[(shift * 4 + 2) // 3 : len(data) * 4 // 3]
        in_urls = encoded.replace("+", "-").replace("/", "_")
        yield [_ways_to_write(usual) | _ways_to_write(other) for usual, other in zip(encoded, in_urls, strict=True)]


def _ways_to_write(character: str) -> set[bytes]:
    """As itself, and as a URL, a URL within a URL, JSON or HTML would escape it. All are in lower case."""
    ways = {character}
    if not (character.isascii() and character.isalnum()):
        number = ord(character)
        in_url = "".join(f"%{byte:02x}" for byte in character.encode())
        ways |= {in_url, quote(in_url), json.dumps(character)[1:-1], f"\\u{number:04x}"}
        ways |= {f"&#{number};", f"&#{number:03};", f"&#x{number:x};"}
        if number in html.entities.codepoint2name:
            ways.add(f"&{html.entities.codepoint2name[number]};")
        ways |= {"/": {"\\/"}, " ": {"+"}}.get(character, set())
    return {way.encode().lower() for way in ways}


def _any_of(ways: set[bytes]) -> bytes:
    return b"(?:%s)" % b"|".join(re.escape(way) for way in sorted(ways, key=lambda way: (-len(way), way)))
