"""The tools that read and change skills. Every change is a card with a diff."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...skills import write
from ...skills.find import files
from ...skills.format import FILE, NAME, Skill, SkillError, parse, read_text
from ...skills.placeholders import for_reading
from ..context.prompt import outdate
from ..contracts.inbox import Note
from ..contracts.journal import Mark
from ..contracts.store import Ingest
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..loop.state import WITHHOLD
from ..sandbox import nofollow
from ..sandbox.view import real
from ..secrets.masking import MASK
from ..store.file_lock import locked
from ..text.lookalikes import fold
from ..tools.declare import tool
from ..workspace.diff import hunks
from ..workspace.text import Text
from .library import Library
from .listing import files_of, listing

MAX_WRITTEN = 50_000
"""Characters in a file that the agent writes."""

Action = Literal["create", "patch", "delete"]


@dataclass(frozen=True, slots=True)
class _Edit:
    base: Skill | None
    """The skill of that name that the session has now."""
    folder: Path
    """Where the instance's own version is kept."""
    before: dict[str, str]
    after: dict[str, str]


def skill_tools(library: Library) -> list[Tool]:
    @tool("safe", read_only=True)
    def skill_view(context: Context, name: str, file: str = FILE) -> str | Output:
        """Read a skill or its file."""
        as_written, file = file.startswith("./"), Path(file or FILE).as_posix()
        skill = library.named(context.session, name) if file == FILE else library.skill(context.session, name)
        if skill is None:
            return library.search(context.session, name)
        file = _as_spelt(skill, file)
        if file not in (FILE, skill.file.name):
            if file not in files_of(skill):
                raise ToolError(f"{skill.name} has no file {file!r}.{listing(skill)}")
            return _read(skill.folder / file)
        if skill.for_claude and not skill.indexed:
            raise ToolError(f"Only a person can start {skill.name}, with its command. /skills lists that.")
        text = _read(skill.file)
        shown = text if as_written else for_reading(skill, library.setting(context.session), text)
        limit = Mark(WITHHOLD, {"turn": context.turn.id, "tools": list(skill.withheld_tools)})
        ops = [Ingest(context.session.id, Note((limit,)))] if skill.withheld_tools else []
        return Output(shown + listing(skill), ops=ops)

    def inspect_edit(context: Context, **arguments: str) -> Assessment:
        edit = _plan(library, context, **arguments)
        hides = edit.base is not None and edit.base.folder != edit.folder
        warnings = ("In this chat, it takes the place of a shared skill.",) if hides else ()
        return replace(_card(edit.folder.name, edit.before, edit.after), warnings=warnings)

    @tool("conditional", inspect=inspect_edit)
    def skill_manage(
        context: Context, action: Action, name: str, content: str = "", old_text: str = "", file: str = FILE
    ) -> Output:
        """Save a reusable procedure. See the skill write-skill."""
        assert context.assessment is not None
        with locked(library.lock):
            edit = _plan(library, context, action, name, content, old_text, file)
            if _fingerprint(edit.before, edit.after) != context.assessment.fingerprint:
                raise ToolError("That skill has just been changed by someone else, so nothing was done.")
            if action == "delete" and FILE in edit.before:
                write.remove(edit.folder)
                return Output(f"Deleted the skill {name}.", ops=[outdate(context.session.instance)])
            _save(edit)
        saved = f"Saved the skill {name} for this chat. /{name} starts it, and `/skills promote {name}` shares it."
        return Output(saved, ops=[outdate(context.session.instance)])

    def inspect_promotion(context: Context, name: str) -> Assessment:
        skill, target = promotion(library, library.learned(context.session), name)
        card = _card(name, _contents(target), _contents(skill.folder))
        return replace(card, warnings=("This gives every chat the skill.",), insist=True)

    @tool("conditional", inspect=inspect_promotion, hidden=True)
    def skill_promote(context: Context, name: str) -> Output:
        """Share a learned skill with every instance."""
        promote(library, *promotion(library, library.learned(context.session), name))
        return Output(f"Every chat now has the skill {name}.", ops=[outdate(agent) for agent in library.agents])

    return [skill_view, skill_manage, skill_promote]


def promotion(library: Library, learned: Path, name: str) -> tuple[Skill, Path]:
    """A learned skill, and the folder that it would become."""
    if not (skill := library.finder.find(learned).get(name)):
        raise ToolError(f"This chat has learned no skill named {name!r}.")
    return skill, library.target(name)


def promote(library: Library, skill: Skill, target: Path) -> None:
    with locked(library.lock):
        write.install(skill, target)
        write.remove(skill.folder)


def _save(edit: _Edit) -> None:
    if edit.base and edit.base.folder != edit.folder and not edit.base.is_command:
        write.install(edit.base, edit.folder)
    for name in edit.before.keys() - edit.after.keys():
        (edit.folder / name).unlink()
    for name, text in edit.after.items():
        path = real(edit.folder / name)
        if not path.is_relative_to(real(edit.folder)):
            raise ToolError(f"{name} leads out of the skill's folder through a link.")
        nofollow.write(path, write.as_saved(path, text))


def _plan(library: Library, context: Context, action: str, name: str, content: str, old_text: str, file: str) -> _Edit:
    if not NAME.fullmatch(name) or name != name.lower():
        raise ToolError("A skill's name is up to 64 lower-case letters, digits and hyphens.")
    path = Path(file or FILE)
    if path.is_absolute() or not path.parts or any(part.startswith(".") for part in path.parts):
        raise ToolError("`file` is a path inside the skill, such as references/api.md.")
    file = FILE if path.as_posix().lower() == FILE.lower() else path.as_posix()
    learned = library.learned(context.session)
    base = library.skills(context.session).get(name)
    if base is None and (action, file) != ("create", FILE):
        raise ToolError(f"There is no skill named {name!r}. Create its {FILE} first.")
    if base and base.is_command and (action, file) != ("create", FILE):
        raise ToolError(f"{name} is the command in {base.file}. To take its place in this chat, create its {FILE}.")
    file = _as_spelt(base, file) if base else file
    folder = base.folder if base and base.folder.is_relative_to(learned) else learned / name
    if base and action == "delete" and file == FILE:
        if base.folder != folder:
            raise ToolError(f"{name} is shared, so only an owner can remove it, with `sayso skills remove`.")
        return _Edit(base, folder, _contents(folder), {})
    before = {file: _read(base.folder / file)} if base and file in files_of(base) else {}
    if base and FILE in before:
        before[FILE] = write.movable_text(base)
    if action != "create" and not before:
        raise ToolError(f"{name} has no file {file!r}.")
    if action == "delete":
        return _Edit(base, folder, before, {})
    if MASK.search(content):
        raise ToolError("The text holds a masked secret. Name the variable that holds it instead.")
    text = content.replace("\r\n", "\n")
    if action == "patch":
        if not old_text or before[file].count(old_text) > 1:
            raise ToolError(f"`old_text` must occur exactly once in {file}. skill_view shows the file.")
        text = Text(file, before[file]).patched(old_text, text, every=False, mask=context.mask).raw
    _check(name, (base.folder if base else folder), file, text)
    if before.get(file) == text:
        raise ToolError("That would change nothing.")
    return _Edit(base, folder, before, {file: text})


def _as_spelt(skill: Skill, file: str) -> str:
    """The name of the skill's file that looks like this one, if there is just one."""
    alike = [name for name in files_of(skill) if fold(name) == fold(file)]
    return alike[0] if len(alike) == 1 else file


def _check(name: str, folder: Path, file: str, text: str) -> None:
    if len(text) > MAX_WRITTEN:
        raise ToolError(f"{file} would be over the limit of {MAX_WRITTEN:,} characters. Move detail to references/.")
    try:
        write.as_saved(folder / file, text)
        if file == FILE and parse(text, Path(name)).name != name:
            raise ToolError(f"The front matter's `name` must be {name}.")
    except SkillError as error:
        raise ToolError(str(error)) from None


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except SkillError as error:
        raise ToolError(str(error)) from None


def _contents(folder: Path) -> dict[str, str]:
    def shown(path: Path) -> str:
        try:
            return read_text(path)
        except SkillError:
            return f"({path.stat().st_size:,} bytes, SHA-256 {hashlib.sha256(path.read_bytes()).hexdigest()})"

    return {name: shown(folder / name) for name in files(folder)}


def _card(name: str, before: dict[str, str], after: dict[str, str]) -> Assessment:
    lines: list[str] = []
    for file in sorted(before | after):
        old, new = (side[file].removesuffix("\n") + "\n" if file in side else "" for side in (before, after))
        labels = [f"{name}/{file}" if file in side else "/dev/null" for side in (before, after)]
        if old != new:
            lines += [f"--- {labels[0]}", f"+++ {labels[1]}", hunks(old, new)]
    diff = "\n".join(lines) or "(no difference)"
    fingerprint = _fingerprint(before, after)
    return Assessment("ask", "it changes a skill", Preview(diff, "diff"), fingerprint=fingerprint, protected=True)


def _fingerprint(before: dict[str, str], after: dict[str, str]) -> str:
    return hashlib.sha256(repr((before, after)).encode()).hexdigest()
