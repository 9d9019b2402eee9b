"""A workspace file as text, and edits that keep the way it was saved."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

from core.contracts.tools import ToolError
from core.sandbox import nofollow
from core.secrets.masking import MASK

MAX_FILE = 20_000_000
_BOM = "\ufeff"


def load(target: Path, name: str) -> bytes:
    if not target.is_file():
        kind = "is a folder" if target.is_dir() else "is not a regular file" if target.exists() else "does not exist"
        raise ToolError(f"{name} {kind}.")
    with nofollow.reader(target) as file:
        data = file.read(MAX_FILE + 1)
    if len(data) > MAX_FILE:
        raise ToolError(f"{name} is over the limit of {MAX_FILE:,} bytes. Use the shell on it.")
    return data


def lines(text: str) -> list[str]:
    """Split as editors and `grep -n` do, which `str.splitlines` doesn't."""
    return text.removesuffix("\n").split("\n") if text else []


@dataclass(frozen=True, slots=True)
class Text:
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
        pattern = re.compile(r"\r?\n".join(map(re.escape, old.replace("\r\n", "\n").split("\n"))))
        count = len(pattern.findall(self.raw)) if old else 0
        if count == 0:
            why = "A masked secret matches nothing: patch round it." if MASK.search(old) else "Copy it exactly."
            raise ToolError(f"old_text does not occur in {self.name}. {why}")
        if count > 1 and not every:
            raise ToolError(f"old_text occurs {count} times in {self.name}. Add lines round it, or set replace_all.")
        replacement = self._endings(new)
        return self._become(pattern.sub(lambda _: replacement, self.raw))

    def _endings(self, text: str) -> str:
        if "\n" not in self.raw:
            return text
        mostly_crlf = self.raw.count("\r\n") * 2 > self.raw.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n" if mostly_crlf else "\n")

    def _become(self, raw: str) -> "Text":
        if masks := [mask for mask in MASK.findall(raw) if raw.count(mask) > self.raw.count(mask)]:
            raise ToolError(f"{masks[0]} masks a secret, and writing it would destroy the real value. Patch round it.")
        return Text(self.name, raw)


def diff(name: str, old: str | None, new: str) -> str:
    def marked(text: str) -> list[str]:
        found = lines(text)
        return (
            found if text.endswith("\n") or not found else [*found[:-1], f"{found[-1]}\n\\ No newline at end of file"]
        )

    header = ["--- /dev/null" if old is None else f"--- a/{name}", f"+++ b/{name}"]
    hunks = list(difflib.unified_diff(marked(old or ""), marked(new), lineterm=""))[2:]
    return "\n".join([*header, *(hunks or ["(an empty file)" if old is None else "(no change)"])])
