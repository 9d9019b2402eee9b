"""A workspace file as text, and edits that keep the way it was saved."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ..contracts.tools import ToolError
from ..sandbox import nofollow
from ..secrets.masking import MASK
from .diff import hunks

MAX_FILE = 20_000_000
MAX_REPLACEMENTS = 100_000
_BOM = "\ufeff"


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
    """The text of a file as it was saved, with its byte order mark and its line endings."""

    name: str
    raw: str = ""

    @classmethod
    def decode(cls, name: str, data: bytes) -> "Text":
        try:
            if b"\0" not in data:
                return cls(name, data.decode())
        except UnicodeDecodeError:
            pass
        raise ToolError(f"{name} is not UTF-8 text. The shell can inspect it (file) or convert it (iconv).")

    @property
    def plain(self) -> str:
        """What the model sees: no BOM, and LF."""
        return self.raw.removeprefix(_BOM).replace("\r\n", "\n")

    def rewritten(self, content: str) -> "Text":
        bom = _BOM if self.raw.startswith(_BOM) else ""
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
        return Text(self.name, raw)


def _masks_in(text: str) -> Counter[str]:
    return Counter(found[0] for found in MASK.finditer(text))


def diff(name: str, old: str | None, new: str | None) -> str:
    """None stands for a file that isn't there."""
    header = ["--- /dev/null" if old is None else f"--- a/{name}", "+++ /dev/null" if new is None else f"+++ b/{name}"]
    unchanged = "(an empty file)" if old is None or new is None else "(no change)"
    return "\n".join([*header, unchanged if (old or "") == (new or "") else hunks(old or "", new or "")])
