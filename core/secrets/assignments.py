"""Reads the names and values in a project's `.env` file, whichever program it was written for."""

import io
import re
from collections.abc import Iterator

from dotenv.parser import parse_stream

_LINE = re.compile(
    r"^(?:[#; \t]*(?:export |set |\$env:)?([A-Z][A-Z0-9_]*)[ \t]*=|[ \t]*([A-Z][A-Z0-9_]*): )(.*)", re.MULTILINE
)
"""People keep the production value in a comment, and Ruby's parser takes `NAME: value`."""
_PASTED_KEY = re.compile(r"\b(\w+)=[\"']?(-----BEGIN [A-Z0-9 ]+-----\n[\w\s+/=#]+-----END [A-Z0-9 ]+-----)")
_PADDING = re.compile(r"[^\S\n]{100,}")
"""The parser's time grows with the square of such a run, and the whole daemon would wait for it."""
_COMMENT = re.compile(r"\s#")


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Each value as a parser gives it to the program, and as it is written, since that is what a reader sees.

    The two differ where a value has escapes. One stray quote makes a parser pass over several lines.
    """
    text = _PADDING.sub(" ", text.replace("\r\n", "\n"))
    parsed = [(binding.key, binding.value) for binding in parse_stream(io.StringIO(text))]
    written = [(a or b, _COMMENT.split(rest)[0].strip().strip("\"'`")) for a, b, rest in _LINE.findall(text)]
    for name, value in dict.fromkeys([*parsed, *written, *_PASTED_KEY.findall(text)]):
        if name and value and value.strip():
            yield name, value.strip()
