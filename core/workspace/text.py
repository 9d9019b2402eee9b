"""A workspace file as text, and edits that keep the way it was saved."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...config.decoding import BOM, Decoded, NotText, decode, readable
from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..secrets.masking import MASK
from .diff import hunks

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
        return Decoded(self.raw, self.codec).plain

    @property
    def encoding(self) -> str:
        return Decoded(self.raw, self.codec).encoding

    def encode(self) -> bytes:
        """The bytes to save. Raises `ToolError` if the encoding lacks a character."""
        try:
            return self._encoded()
        except UnicodeEncodeError as error:
            lacking = error.object[error.start]
            raise ToolError(
                f"{self.name} is saved as {self.encoding}, which has no {lacking} (U+{ord(lacking):04X}), so nothing "
                f"was written. Do without it, or first convert the file to UTF-8 in the shell (iconv)."
            ) from None

    def _encoded(self) -> bytes:
        before = self.source.decode(self.codec, "replace")
        if before.encode(self.codec, "replace") == self.source:
            return self.raw.encode(self.codec)
        if Decoded(self.raw, self.codec).is_wide:
            raise ToolError(
                f"{self.name} is damaged {self.encoding}, so an edit would lose bytes. Use the shell on it."
            )
        # The file has stray bytes, or spells a character in the rarer of two ways, as Shift-JIS can.
        spelt: dict[str, bytes] = {}
        for line in self.source.split(b"\n"):
            if not line.isascii():
                text = line.decode(self.codec, "surrogateescape")
                spelt[text] = spelt[readable(text)] = line
        return b"\n".join(
            spelt.get(line) or line.encode(self.codec, "surrogateescape") for line in self.raw.split("\n")
        )

    def rewritten(self, content: str) -> "Text":
        bom = BOM if self.raw.startswith(BOM) else ""
        return self._become(bom + self._endings(content.removeprefix(bom)))

    def patched(self, old: str, new: str, every: bool) -> "Text":
        """Lines outside the match keep their own endings, even where a file mixes them."""
        flat, old = self.raw.replace("\r\n", "\n"), old.replace("\r\n", "\n")
        count = flat.count(old) if old else 0
        if count == 0:
            why = "A masked secret matches nothing: patch round it." if MASK.search(old) else "Copy it exactly."
            raise ToolError(f"old_text does not occur in {self.name}. {why}")
        if count > 1 and not every:
            raise ToolError(f"old_text occurs {count} times in {self.name}. Add lines round it, or set replace_all.")
        replacement = self._endings(new)
        if count > MAX_REPLACEMENTS or len(flat) + count * (len(replacement) - len(old)) > MAX_FILE:
            limits = f"{MAX_REPLACEMENTS:,} replacements or {MAX_FILE:,} bytes"
            raise ToolError(f"Patching {self.name} so would pass the limit of {limits}. Use the shell on it.")
        kept, start = [], 0
        for piece in flat.split(old):
            end = self._after(start, len(piece))
            kept.append(self.raw[start:end])
            start = self._after(end, len(old))
        return self._become(replacement.join(kept))

    def _after(self, start: int, length: int) -> int:
        """The place in `raw` that lies `length` characters after `start`, if CRLF counts as one."""
        while length and start < len(self.raw):
            end = start + length + self.raw.startswith("\r\n", start + length - 1)
            start, length = end, length - (end - start - self.raw.count("\r\n", start, end))
        return start

    def _endings(self, text: str) -> str:
        if "\n" not in self.raw:
            return text
        mostly_crlf = self.raw.count("\r\n") * 2 > self.raw.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n" if mostly_crlf else "\n")

    def _become(self, raw: str) -> "Text":
        if masks := list(_masks_in(raw) - _masks_in(self.raw)):
            raise ToolError(f"{masks[0]} masks a secret, and writing it would destroy the real value. Patch round it.")
        return replace(self, raw=raw)


def _masks_in(text: str) -> Counter[str]:
    return Counter(found[0] for found in MASK.finditer(text))


def diff(name: str, old: str | None, new: str | None) -> str:
    """None stands for a file that isn't there."""
    header = ["--- /dev/null" if old is None else f"--- a/{name}", "+++ /dev/null" if new is None else f"+++ b/{name}"]
    unchanged = "(an empty file)" if old is None or new is None else "(no change)"
    return "\n".join([*header, unchanged if (old or "") == (new or "") else hunks(old or "", new or "")])
