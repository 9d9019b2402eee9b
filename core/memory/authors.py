"""Who had each shared note saved. A member may take back their own, and only an owner anyone else's."""

import asyncio
import hashlib
from collections.abc import Iterable

from ..contracts.people import Person
from ..contracts.sessions import Session
from ..contracts.store import Op, Store
from ..contracts.verbatim import Verbatim
from ..loop.engine import Engine
from ..store.table import Table
from ..store.upkeep import TheirsBy
from .notes import Notes

AUTHORS = Table("note_author", Verbatim, kept="until removed", on_erase_person=TheirsBy("tag"), on_restore="kept")
"""A person's id, by a hash of the instance and the line. A line that was written outside Sayso has none."""


def sign(instance: str, line: str, person: Person) -> Op:
    return AUTHORS.put(_key(instance, line), person.id, scope=instance, tag=person.id)


def unsign(instance: str, line: str) -> Op:
    return AUTHORS.delete(_key(instance, line))


async def signatures(store: Store, instance: str, lines: Iterable[str]) -> dict[str, tuple[str, float]]:
    """For each of these lines that has an author, their id and when it was saved."""
    signed = {record.key: (author, record.at) for record, author in await AUTHORS.rows(store, scope=instance)}
    keys = await asyncio.to_thread(lambda: {line: _key(instance, line) for line in lines})
    return {line: signed[key] for line, key in keys.items() if key in signed}


async def may_erase(engine: Engine, session: Session, person: Person, notes: Notes, line: str) -> bool:
    if notes.private or not person.has_member_limits:
        return True
    author, identity = await AUTHORS.get(engine.store, _key(session.instance, line)), engine.directory.identity
    return author is not None and identity(author) == identity(person.id)


def _key(instance: str, line: str) -> str:
    return hashlib.sha256(f"{instance}\n{line}".encode()).hexdigest()
