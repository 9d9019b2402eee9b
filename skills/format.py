"""Reads a `SKILL.md`: YAML front matter, then Markdown."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ..config.decoding import NotText, decode

FILE = "SKILL.md"
MAX_BYTES = 500_000
"""For `SKILL.md`, and any other file of a skill that is read as text."""
NAME = re.compile(r"[^\W_][\w-]{0,63}")

_PARTS = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
_PROSE = re.compile(r"^(description|argument-hint|compatibility):[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_FOREIGN_TOOLS = {
    "bash": ("shell", "process"),
    "read": ("read_file",),
    "write": ("write_file",),
    "edit": ("patch_file",),
    "multiedit": ("patch_file",),
    "glob": ("list_files",),
    "ls": ("list_files",),
    "grep": ("search_files",),
    "webfetch": ("web_fetch",),
    "websearch": ("web_search",),
    "task": ("task",),
    "agent": ("task",),
    "skill": ("skill_view",),
}


class SkillError(Exception):
    """The message says what is wrong, in a sentence."""


@dataclass(frozen=True, slots=True)
class Skill:
    """Instructions for one kind of work, which a model reads only when it needs them."""

    name: str
    description: str
    body: str
    folder: Path
    trigger: str = ""
    """A further command that starts it, without the slash."""
    allowed_tools: tuple[str, ...] | None = None
    indexed: bool = True
    """False where only people are to start it."""


def read_text(path: Path) -> str:
    try:
        if not path.is_file():
            raise SkillError(f"{path.name} is not a file.")
        if path.stat().st_size > MAX_BYTES:
            raise SkillError(f"{path.name} is over the limit of {MAX_BYTES:,} bytes.")
        return decode(path.read_bytes()).plain.replace("\r", "\n")
    except NotText as problem:
        raise SkillError(f"{path.name} {problem}.") from None
    except OSError as error:
        raise SkillError(f"{path.name} can't be read: {error.strerror}.") from None


def load(folder: Path) -> Skill:
    return parse(read_text(folder / FILE), folder)


def parse(text: str, folder: Path) -> Skill:
    keys, body = front_matter(text)
    if not keys:
        raise SkillError(f"{FILE} must start with `name:` and `description:` between two lines of `---`.")
    name = "-".join((_text(keys, "name") or folder.name).lower().split())
    trigger = _text(keys, "trigger").lower().removeprefix("/")
    if not NAME.fullmatch(name):
        raise SkillError(f"The name {name!r} must be up to 64 letters, digits and hyphens.")
    if not (description := _text(keys, "description")):
        raise SkillError("The front matter has no `description`.")
    return Skill(
        name=name,
        description=description,
        body=body.strip(),
        folder=folder,
        trigger=trigger if NAME.fullmatch(trigger) else "",  # Some agents keep a sentence under this key.
        allowed_tools=tool_names(keys, "allowed-tools"),
        indexed=_text(keys, "disable-model-invocation").lower() != "true",
    )


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The keys, if the text starts with any, and the rest. Values are strings, lists and dicts."""
    if parts := _PARTS.match(text):
        return _keys(parts[1].replace("\xa0", " ")), parts[2]  # Text pasted from a web page has no-break spaces.
    if text.lstrip().startswith("---"):
        raise SkillError("The front matter must start with a line of `---`, and end with another.")
    return {}, text


def _keys(text: str) -> dict[str, Any]:
    # People write "description: Use when: …", which other agents accept and YAML doesn't.
    quoted = _PROSE.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", text)
    try:
        keys = yaml.load(quoted, yaml.BaseLoader)  # Builds only strings, lists and dicts.
    except (yaml.YAMLError, RecursionError) as error:
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise SkillError(f"The front matter is not valid YAML: {problem}.") from None
    if not isinstance(keys, dict):
        raise SkillError("The front matter must be lines of `key: value`.")
    return keys


def _text(keys: dict[str, Any], key: str) -> str:
    value = keys.get(key)
    return " ".join(value.split()) if isinstance(value, str) else ""


def tool_names(keys: dict[str, Any], key: str) -> tuple[str, ...] | None:
    """Sayso's names for the tools that a key lists, as any agent spells them. `Bash(git:*)` counts as `Bash`."""
    if (value := keys.get(key, "")) == "":
        return None
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) for item in items):
        raise SkillError(f"`{key}` must be tool names, in a list or on one line.")
    names: list[str] = []
    for name in re.sub(r"\([^()]*\)|,", " ", " ".join(items)).split():
        names += ("mcp_tools", name) if name.startswith("mcp__") else _FOREIGN_TOOLS.get(name.lower(), (name,))
    return tuple(dict.fromkeys(names))
