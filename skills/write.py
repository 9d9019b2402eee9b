"""Writes, copies and removes skills, so that a reader never sees half of one."""

import os
import re
import shutil
import stat
import tempfile
from collections import Counter, defaultdict, deque
from pathlib import Path

from ..config.decoding import BOM, Decoded, NotText, Unsavable, decode, readable
from .find import PLUGIN_COPY, STAGING, files
from .format import FILE, WRITTEN_FOR, Skill, SkillError, parse, read_text
from .front_matter import with_key

MAX_FILES, MAX_TOTAL = 5000, 200_000_000
_LINE_END = re.compile(r"(\r\n|\r|\n)")


def as_saved(path: Path, text: str) -> bytes:
    """The text in the encoding and line endings of the file that is there, if any. Raises `SkillError`."""
    try:
        return in_place_of(path.read_bytes() if path.is_file() else b"", text)
    except (NotText, Unsavable) as problem:
        raise SkillError(f"{path.name} {problem}, so nothing was written. Its owner can save it as UTF-8.") from None


def in_place_of(source: bytes, text: str) -> bytes:
    """The text as `source` was saved. Each line that stays keeps its own ending. Raises `NotText` or `Unsavable`."""
    old = decode(source)
    bom = BOM if old.raw.startswith(BOM) else ""
    pieces = _LINE_END.split(readable(old.raw.removeprefix(BOM)))
    endings: dict[str, deque[str]] = defaultdict(deque)
    for line, ending in zip(pieces[::2], pieces[1::2], strict=False):
        endings[line].append(ending)
    usual = Counter(pieces[1::2] or ["\n"]).most_common(1)[0][0]
    *ended, last = _LINE_END.split(text.removeprefix(BOM))[::2]
    lines = [bom]
    for line in ended:
        ending = endings[line].popleft() if endings[line] else usual
        would_join = not line and ending == "\n" and lines[-1].endswith("\r")  # The two would read as one CRLF.
        lines.append(line + ("\r" if would_join else ending))
    return Decoded("".join([*lines, last]), old.codec).encode(source)


def write_text(path: Path, text: str) -> None:
    data = as_saved(path, text)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=path.parent) as staging:
        staged = Path(staging, "new")
        with staged.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, staged)
        staged.replace(path)


def install(skill: Skill, target: Path) -> None:
    """Put a copy of a skill at `target`, which has the same name and meaning there as it had where it was.

    A command becomes a skill with no other files.
    """
    sources = {} if skill.is_command else {name: skill.folder / name for name in files(skill.folder)}
    if skill.plugin and not skill.plugin.is_relative_to(skill.folder):
        sources |= plugins_files(skill.plugin)
    text = movable_text(skill)
    is_as_it_was = FILE in sources and text == read_text(skill.file)
    _put(skill.folder, sources, target, "" if is_as_it_was else text)


def plugins_files(plugin: Path) -> dict[str, Path]:
    """What a skill takes along of its plug-in, by where each file goes in the copy."""
    found = {}
    for name in files(plugin):
        real = (plugin / name).resolve().relative_to(plugin.resolve())
        if not (_is_private(Path(name)) or _is_private(real)):
            found[f"{PLUGIN_COPY}/{name}"] = plugin / name
    return found


def _is_private(path: Path) -> bool:
    """A plug-in's folder is often its author's checkout, whose hidden files may hold secrets."""
    return any(part.startswith(".") for part in path.parts) or path.name.endswith(".env")


def movable_text(skill: Skill) -> str:
    """The skill's `SKILL.md`, with keys for whatever it now has only from its place."""
    text = read_text(skill.file)
    if skill.for_claude and not _reads_the_same_anywhere(skill, text):
        text = with_key(text, *WRITTEN_FOR)
    return text if parse(text, Path(skill.name)).name == skill.name else with_key(text, "name", skill.name)


def _reads_the_same_anywhere(skill: Skill, text: str) -> bool:
    try:
        plain = parse(text, skill.folder)
    except SkillError:
        return False
    return plain.allowed_tools is None and plain.indexed and not re.search(r"\$\d", plain.body)


def copy(source: Path, target: Path) -> None:
    """Put a copy of a skill's folder at `target`, in place of whatever is there."""
    _put(source, {name: source / name for name in files(source)}, target)


def _put(origin: Path, sources: dict[str, Path], target: Path, text: str = "") -> None:
    """`text`, if there is any, becomes the copy's `SKILL.md`."""
    if len(sources) > MAX_FILES or sum(source.stat().st_size for source in sources.values()) > MAX_TOTAL:
        raise SkillError(f"{origin.name} is over the limit of {MAX_FILES:,} files or {MAX_TOTAL:,} bytes.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=target.parent) as staging:
        for name, source in sources.items():
            staged = Path(staging, "new", name)
            staged.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, staged)
            staged.chmod(staged.stat().st_mode | stat.S_IWUSR)  # A copy is made to be changed.
        if text:
            write_text(Path(staging, "new", FILE), text)
        if os.path.lexists(target):
            target.rename(Path(staging, "old"))
        Path(staging, "new").rename(target)


def remove(folder: Path) -> None:
    """Of a linked folder, only the link is removed."""
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder.parent) as staging:
        folder.rename(Path(staging, "old"))
