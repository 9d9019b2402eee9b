"""What a card says of each changed path: its diff, its counts of lines, and whatever else happens to it."""

import codecs
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ....config.decoding import BOM, STRAY, Decoded, NotText, decode, decode_later
from ...pictures.formats import is_picture
from ...sandbox import nofollow
from ...secrets.masking import MASK
from ...workspace.text import MAX_FILE, diff
from ...workspace.undo.trees import is_file, is_folder
from ..git.account import GitDelivery
from ..layer.reading import hash_of, mode_of
from ..names import shown
from .frozen import Frozen, PathChange

MAX_DIFF = 30_000_000
"""The most characters of files' diffs on one card. Further files are listed, and called unreviewed."""
_USUAL_FILE_MODES = (0o644, 0o664, 0o600)
_USUAL_FOLDER_MODES = (0o755, 0o775, 0o700)
_LINK_MODE, _FILE_MODE = "120000", "100644"


@dataclass(frozen=True, slots=True)
class PathRow:
    """One path on the card."""

    path: str
    is_folder: bool = False
    is_new: bool = False
    is_deleted: bool = False
    link_to: str | None = None
    mode: str = ""
    """Words for a mode that changes, or that is unusual for something new."""
    is_binary: bool = False
    is_unshown: bool = False
    """Its text changes, but is too large or can't be read."""
    adds_masked: bool = False
    """A line that it adds is masked. A draft can make any text a secret, with a `.env` of its own in `/tmp`."""
    counts: tuple[int, int] | None = None
    """The lines added and removed."""
    remarks: tuple[str, ...] = ()
    diff: str = ""
    pictures: tuple[str, str] = ("", "")
    """The hashes of its old and its new version, where those are pictures."""
    carried_by: str = ""
    """If only commits change it, the branch or the stash that has them."""

    @property
    def name(self) -> str:
        return f"{shown(self.path)}{'/' if self.is_folder else ''}"

    @property
    def traits(self) -> list[str]:
        """What a diff would not tell of it."""
        return list(filter(None, [*self._unreadable_traits(), *self._other_traits()]))

    @property
    def stands_out(self) -> bool:
        is_link = self.link_to is not None
        return any((self.is_deleted, is_link, self.mode, self.is_binary, self.is_unshown, self.adds_masked))

    def __str__(self) -> str:
        remarks = [
            "+{:,} -{:,}".format(*self.counts) if self.counts else "",
            *self._unreadable_traits(),
            "new" if self.is_new else "",
            "deleted" if self.is_deleted else "",
            *self._other_traits(),
        ]
        return f"{self.name}  {', '.join(filter(None, remarks))}"

    def _unreadable_traits(self) -> list[str]:
        return ["binary" if self.is_binary else "", "not shown" if self.is_unshown else ""]

    def _other_traits(self) -> list[str]:
        return [f"link to {shown(self.link_to)}" if self.link_to is not None else "", self.mode, *self.remarks]


@dataclass(frozen=True, slots=True)
class _Decoded:
    """A file's text apart from the way it was saved, so that a diff of it can be read."""

    text: str
    encoding: str
    newline: str
    """The name of its line ending. Empty if it has none, or mixes them."""
    raw: str
    """The text with its own line endings, where `text` has LF."""
    found: Decoded


def only_a_folder(change: PathChange) -> bool:
    return all(entry is None or is_folder(entry) for entry in (change.before, change.after))


def file_rows(frozen: Frozen, files: Path, mask: Callable[[str], str]) -> Iterator[PathRow]:
    """The rows of all but bulk, protected files first. A folder has one only if no other row tells of it."""
    room, guarded = MAX_DIFF, set(frozen.protected)
    holders = {os.path.dirname(path) for path in frozen.changes}
    for path, change in sorted(frozen.changes.items(), key=lambda item: item[0] not in guarded):
        if change.bulk:
            continue
        row = _without_content(path, change)
        if only_a_folder(change) and path in holders and not row.mode:
            continue
        if _content_changes(change) and room <= 0:
            row = replace(row, is_unshown=True)
        elif _content_changes(change):
            row = _with_content(row, change, Path(frozen.workspace) / path, files / path, mask)
        room -= len(row.diff)
        yield row


def committed_rows(delivery: GitDelivery, mask: Callable[[str], str]) -> Iterator[PathRow]:
    """The rows of what only the commits change, as on another branch. They are read from git's patch."""
    _, *parts = re.split(r"^(In the commits of .*:\n)?diff --git ", delivery.patch, flags=re.MULTILINE)
    carried_by = ""
    for heading, piece in zip(parts[::2], parts[1::2], strict=True):
        if heading:
            carried_by = heading.removeprefix("In the commits of ").removesuffix(":\n")
        header, _, hunks = piece.partition("\n@@")
        old_mode = _mode_in(header, r"(?:old|deleted file) mode (\d+)")
        new_mode = _mode_in(header, r"(?:new|new file) mode (\d+)") or _mode_in(header, r"index \S+ (\d+)")
        row = PathRow(
            os.path.join(delivery.worktree or "", _name_in(header)),
            is_new="\nnew file mode " in header,
            is_deleted="\ndeleted file mode " in header,
            is_binary="\nBinary files " in header,
            adds_masked=mask(hunks) != hunks and _adds_a_mask(mask(hunks)),
            counts=_counts(piece) if hunks else None,
            diff=_without_returns(mask(f"{heading or ''}diff --git {piece}")).removesuffix("\n"),
            carried_by=carried_by,
        )
        if new_mode == _LINK_MODE:
            row = replace(row, link_to=hunks.partition("\n+")[2].partition("\n")[0], counts=None)
        elif old_mode and new_mode:
            row = replace(row, mode=f"mode {old_mode[-3:]} to {new_mode[-3:]}")
        elif row.is_new and new_mode != _FILE_MODE:
            row = replace(row, mode=f"mode {new_mode.removeprefix('100')}")
        yield row


def _without_returns(patch: str) -> str:
    """Where all of a file's lines end in CRLF, its patch is without the returns, which a card would spell out."""
    hunks = patch.partition("\n@@")[2]
    lines = re.findall(r"(?<=\n)[ +-].*\n(?!\\)", hunks)  # Not a last line, which git marks if it has no ending.
    return patch.replace("\r\n", "\n") if all(line.endswith("\r\n") for line in lines) else patch


def _mode_in(header: str, line: str) -> str:
    found = re.search(f"^{line}$", header, re.MULTILINE)
    return found[1] if found else ""


def _name_in(header: str) -> str:
    """Git's header starts with `a/NAME b/NAME`, and quotes an odd name as C does."""
    both = header.partition("\n")[0]
    name = both[: len(both) // 2]
    if name.startswith('"'):
        name = os.fsdecode(name[1:-1].encode().decode("unicode_escape").encode("latin-1"))
    return name.removeprefix("a/")


def _without_content(path: str, change: PathChange) -> PathRow:
    before, after = change.before, change.after
    changes_kind = before and after and _kind(before) != _kind(after)
    return PathRow(
        path,
        is_folder=is_folder(after or before),
        is_new=before is None,
        is_deleted=after is None,
        link_to=after.removeprefix("link:") if after and _kind(after) == "link" else None,
        mode=_mode_words(before, after),
        remarks=(f"was a {_kind(before)}",) if before and changes_kind else (),
    )


def _kind(entry: str) -> str:
    return entry.partition(":")[0]


def _mode_words(before: str | None, after: str | None) -> str:
    if after is None or _kind(after) == "link":
        return ""
    if before and _kind(before) == _kind(after):
        return f"mode {mode_of(before):o} to {mode_of(after):o}" if mode_of(before) != mode_of(after) else ""
    usual = _USUAL_FOLDER_MODES if is_folder(after) else _USUAL_FILE_MODES
    return "" if mode_of(after) in usual else f"mode {mode_of(after):o}"


def _content_changes(change: PathChange) -> bool:
    old, new = (hash_of(entry) if entry and is_file(entry) else None for entry in (change.before, change.after))
    return old != new


def _with_content(row: PathRow, change: PathChange, real: Path, frozen: Path, mask: Callable[[str], str]) -> PathRow:
    try:
        old_data = _read(real) if is_file(change.before) else None
        new_data = _read(frozen) if is_file(change.after) else None
    except OSError:
        return replace(row, is_unshown=True)
    row = replace(row, pictures=(_picture_hash(old_data, change.before), _picture_hash(new_data, change.after)))
    old = None if old_data is None else _decoded(old_data)
    new = None if new_data is None else _decoded(new_data, old)
    if new_data is not None and new is None:
        return replace(row, is_binary=True)
    if old_data is not None and old is None:
        if new is None:
            return replace(row, is_binary=True)
        row, old_data = replace(row, remarks=(*row.remarks, "was binary")), None
    if max(len(old_data or b""), len(new_data or b"")) > MAX_FILE:
        return replace(row, is_unshown=True)
    return _with_diff(row, old, new, mask)


def _picture_hash(data: bytes | None, entry: str | None) -> str:
    return hash_of(entry) if data and entry and is_picture(data) else ""


def _with_diff(row: PathRow, old: _Decoded | None, new: _Decoded | None, mask: Callable[[str], str]) -> PathRow:
    """The counts are those of the real text, since a mask can stand for several lines, or for two values."""
    texts = [side.text if side else None for side in (old, new)]
    if old and new and not (old.newline and new.newline):  # Only the lines whose endings differ have changed.
        texts = [old.raw, new.raw]
    masked = [text and mask(text) for text in texts]
    shown_diff = diff(shown(row.path), *masked)
    counts = _counts(shown_diff if masked == texts else diff("", *texts))
    remarks = [*row.remarks, *_saved_as(old, new)]
    if counts != _counts(shown_diff):
        remarks.append("a masked secret changes")
    row = replace(row, adds_masked=masked != texts and _adds_a_mask(shown_diff))
    is_same_text = masked[0] == masked[1]
    return replace(row, counts=counts, remarks=tuple(remarks), diff="" if is_same_text else shown_diff)


def _adds_a_mask(patch: str) -> bool:
    return any(line.startswith("+") and MASK.search(line) for line in patch.split("\n"))


def _saved_as(old: _Decoded | None, new: _Decoded | None) -> Iterator[str]:
    """Words for the encoding and the line endings, which the diff leaves out, where they change or are unusual."""
    if new is None:
        return
    if old and old.encoding != new.encoding:
        yield f"{old.encoding} to {new.encoding}"
    elif new.encoding != "UTF-8":
        yield new.encoding
    if old and old.newline and new.newline and old.newline != new.newline:
        yield f"{old.newline} to {new.newline}"
    elif new.newline in ("CRLF", "CR") and not (old and old.newline):
        yield new.newline


def _counts(patch: str) -> tuple[int, int]:
    hunks = patch.partition("\n@@")[2]
    return hunks.count("\n+"), hunks.count("\n-")


def _read(path: Path) -> bytes:
    with nofollow.reader(path) as file:
        return file.read(MAX_FILE + 1)


def _decoded(data: bytes, earlier: _Decoded | None = None) -> _Decoded | None:
    """None for a binary file. Nothing is lost: a byte that the encoding lacks is spelt out."""
    try:
        found = decode_later(data, earlier.found) if earlier else decode(data)
    except NotText:
        return None
    text = STRAY.sub(lambda stray: f"\\x{ord(stray[0]) - 0xDC00:02x}", found.raw.removeprefix(BOM))
    encoding = "UTF-8 with BOM" if data.startswith(codecs.BOM_UTF8) else found.encoding
    if "\0" in text:
        return None
    returns, feeds = text.count("\r"), text.count("\n")
    if not returns:
        return _Decoded(text, encoding, "LF" if feeds else "", text, found)
    if not feeds:
        return _Decoded(text.replace("\r", "\n"), encoding, "CR", text, found)
    if text.count("\r\n") == feeds:
        return _Decoded(text.replace("\r\n", "\n"), encoding, "CRLF", text, found)
    return _Decoded(text, encoding, "", text, found)
