"""Where in the home the memory files are. Erasing a person asks this too."""

from pathlib import Path

from ..agents.spec import folder_name


def notes_of_instance(home: Path, agent: str, instance_id: str) -> Path:
    """The folder of the notes that everyone in an instance shares."""
    return home / "memories" / "instances" / agent / folder_name(instance_id)


def notes_of_person(home: Path, identity: str) -> Path:
    """The folder of the notes about one person."""
    return home / "memories" / "people" / folder_name(identity)
