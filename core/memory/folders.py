"""Where in the home the memory files are. Erasing a person asks this too."""

import re
from pathlib import Path

from ..agents.spec import folder_name, instance_folder

INSTANCE_FILE, PERSON_FILE = "MEMORY.md", "USER.md"
SKILL = "earlier-notes"
"""The skill that holds imported files of notes, where a workspace can't."""
MARKER = ".imported"
"""The file that tells a folder which an import made from one that a person or the agent did."""


def notes_of_instance(home: Path, agent: str, instance_id: str) -> Path:
    """The folder of the notes that everyone in an instance shares."""
    return home / "memories" / "instances" / agent / folder_name(instance_id)


def notes_of_person(home: Path, identity: str) -> Path:
    """The folder of the notes about one person."""
    return home / "memories" / "people" / folder_name(identity)


def folders_of_notes(home: Path) -> list[Path]:
    """The folders that any instance or person has, whether or not it can be told whose. It blocks."""
    return [*home.glob("memories/instances/*/*/"), *home.glob("memories/people/*/")]


def folders_of_instances(home: Path) -> list[Path]:
    """The folders with instances' notes, and those with their workspaces and learned skills. It blocks."""
    return [*home.glob("memories/instances/*/*/"), *home.glob("instances/*/*/")]


def overflow_of(name: str) -> str:
    """The file that has the lines for which `MEMORY.md` or `USER.md` had no room."""
    return f"more-{name}"


def shelf(home: Path, agent: str, instance_id: str, *, in_workspace: bool) -> Path:
    """The folder of an instance's imported files of notes. Where others use its workspace, its skills are its alone."""
    instance = instance_folder(home, agent, instance_id)
    return instance / "workspace" / "memory" if in_workspace else instance / "skills" / SKILL


def notes_lock(home: Path) -> Path:
    """The file that is locked while any notes change. It is a file because the workers of a cluster share them."""
    return home / "locks" / "memory"


def could_be_notes(home: Path, path: Path) -> bool:
    """Whether some instance or person has its notes at this path, though its name can't be told from it."""
    folder = "[a-z0-9_-]*-[0-9a-f]{12}"
    shapes = (f"instances/[^/]+/{folder}/{INSTANCE_FILE}", f"people/{folder}/{PERSON_FILE}")
    return any(re.fullmatch(shape, path.relative_to(home / "memories").as_posix()) for shape in shapes)
