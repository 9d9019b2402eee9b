"""A workspace file as text, and edits that keep the way it was saved."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from ...config.decoding import Decoded, NotText, Unsavable, decode, readable
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..secrets.masking import MASK
from ..text.lookalikes import hidden_in
from .diff import hunks
from .near_match import MAX_MATCHES, MAX_TEXT, Folded

MAX_FILE = 20_000_000
MAX_REPLACEMENTS = 100_000


def load(target: Path, name: str) -> bytes:
    """The bytes of a regular file within the limit. Raises `ToolError`, which calls the file `name`."""
    if target.is_dir():
        raise ToolError(f"{name} is a folder.")
    if not target.is_file():
        problem = "is not a regular file" if target.exists() else "does not exist"
        raise ToolError(f"{name} {problem}.")
    with nofollow.reader(target) as file:
        data = file.read(MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise ToolError(f"{name} is over the limit of {MAX_FILE:,} bytes. Use the shell on it.")
    return data


@dataclass(frozen=True, slots=True)
class Text:
    """The text of a file as it was saved, with its encoding, its byte order mark and its line endings."""

    name: str
    raw: str = ""
    codec: str = field(default="utf-8", repr=False)
    source: bytes = field(default=b"", repr=False)
    """The bytes that were read, before any edit."""
    remark: str = field(default="", repr=False)
    """What the model should know of the edit that made this text."""

    @classmethod
    def decode(cls, name: str, data: bytes) -> "Text":
        """Raises `ToolError` for a binary file."""
        try:
            decoded = decode(data)
        except NotText as problem:
            raise ToolError(f"{name} {problem}. The shell can inspect it (file).") from None
        return cls(name, decoded.raw, decoded.codec, data)

    @property
    def plain(self) -> str:
        """What the model sees: no BOM, LF, and U+FFFD for a stray byte."""
        return self._decoded.plain

    @property
    def encoding(self) -> str:
        return self._decoded.encoding

    @property
    def _decoded(self) -> Decoded:
        return Decoded(self.raw, self.codec)

    def encode(self) -> bytes:
        """The bytes to save. Raises `ToolError` if the encoding can't hold the text."""
        try:
            return self._decoded.encode(self.source)
        except Unsavable as problem:
            way = "To convert it to UTF-8 first, use the shell (iconv)"
            raise ToolError(f"{self.name} {problem}, so nothing was written. {way}.") from None

    def rewritten(self, content: str) -> "Text":
        return self._become(self._decoded.rewritten(content).raw)

    def patched(self, old: str, new: str, every: bool, mask: Callable[[str], str] = str) -> "Text":
        """Lines outside the match keep their own endings, even where a file mixes them.

        Where `old` does not occur, a near match counts. `mask` hides the secrets in a line that an error shows.
        """
        flat, old = self.raw.replace("\r\n", "\n"), old.replace("\r\n", "\n")
        count = flat.count(old) if old else 0
        if count == 0:
            return self._nearly_patched(old, new.replace("\r\n", "\n"), every, mask)
        replacement = self._decoded.with_endings(new)
        self._check_count(count, every, len(replacement) - len(old), MAX_REPLACEMENTS)
        kept, start = [], 0
        for piece in flat.split(old):
            end = self._after(start, len(piece))
            kept.append(self.raw[start:end])
            start = self._after(end, len(old))
        return self._become(replacement.join(kept), self._lookalikes_left(old, count) if every else "")

    def _nearly_patched(self, old: str, new: str, every: bool, mask: Callable[[str], str]) -> "Text":
        missing = f"old_text does not occur in {self.name}."
        if MASK.search(old):
            raise ToolError(f"{missing} A masked secret matches nothing: patch round it.")
        if max(len(old), len(new)) > MAX_TEXT:
            raise ToolError(f"{missing} A near match is sought only for texts of up to {MAX_TEXT:,} characters.")
        folded = Folded(self.raw)
        if (count := folded.count(old)) > MAX_MATCHES:
            self._check_count(count, every, 0, MAX_MATCHES)
        found = list(islice(folded.matches(old, new, self._decoded.with_endings("\n")), None if every else 2))
        if not found:
            masked = mask(self.raw)
            nearest = (folded if masked == self.raw else Folded(masked)).nearest(old)
            raise ToolError(readable(f"{missing} {nearest or 'No line is like it. Read the file again.'}"))
        self._check_count(count if len(found) > 1 else 1, every, len(new) - len(old), MAX_MATCHES)
        parts, done = [], 0
        for match in found:
            parts += [self.raw[done : match.start], match.replacement]
            done = match.end
        line = self.raw.count("\n", 0, found[0].start) + 1
        kinds = hidden_in(self.raw[found[0].start : found[0].end]) or "other spacing or plainer characters"
        remark = f"old_text matched nearly, at line {line}, where the file has {kinds}. Unchanged parts keep theirs."
        return self._become("".join([*parts, self.raw[done:]]), remark)

    def _check_count(self, count: int, every: bool, growth: int, most: int) -> None:
        if count > 1 and not every:
            raise ToolError(f"old_text occurs {count} times in {self.name}. Add lines round it, or set replace_all.")
        if count > most or len(self.raw) + count * growth > MAX_FILE:
            limits = f"{most:,} replacements or {MAX_FILE:,} bytes"
            raise ToolError(f"Patching {self.name} so would pass the limit of {limits}. Use the shell on it.")

    def _lookalikes_left(self, old: str, replaced: int) -> str:
        """Replacing a quote or a tab everywhere is meant exactly, so near matches are only counted."""
        more = Folded(self.raw).count(old) - replaced if any(map(str.isalnum, old)) else 0
        return f"Near matches left, with other spaces, quotes or dashes: {more:,}." if more > 0 else ""

    def _after(self, start: int, length: int) -> int:
        """The place in `raw` that lies `length` characters after `start`, if CRLF counts as one."""
        while length and start < len(self.raw):
            end = start + length + self.raw.startswith("\r\n", start + length - 1)
            start, length = end, length - (end - start - self.raw.count("\r\n", start, end))
        return start

    def _become(self, raw: str, remark: str = "") -> "Text":
        if masks := list(_masks_in(raw) - _masks_in(self.raw)):
            raise ToolError(f"{masks[0]} masks a secret, and writing it would destroy the real value. Patch round it.")
        return replace(self, raw=raw, remark=remark)


def _masks_in(text: str) -> Counter[str]:
    return Counter(found[0] for found in MASK.finditer(text))


def diff(name: str, old: str | None, new: str | None) -> str:
    """None stands for a file that isn't there."""
    header = ["--- /dev/null" if old is None else f"--- a/{name}", "+++ /dev/null" if new is None else f"+++ b/{name}"]
    unchanged = "(an empty file)" if old is None or new is None else "(no change)"
    return "\n".join([*header, unchanged if (old or "") == (new or "") else hunks(old or "", new or "")])
