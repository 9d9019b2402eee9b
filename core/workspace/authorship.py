"""The name under which a command commits."""

import re

from ..contracts.people import Person


def git_identity(person: Person) -> dict[str, str]:
    """The variables with which git commits under this person's name. An address in git's config still comes first."""
    name = re.sub(r"[<>\x00-\x1f]", "", person.name) if re.search(r"\w", person.name) else person.id
    address = re.sub(r"[^A-Za-z0-9]+", "-", person.id)
    return {"GIT_AUTHOR_NAME": name, "GIT_COMMITTER_NAME": name, "EMAIL": f"{address}@sayso.invalid"}
