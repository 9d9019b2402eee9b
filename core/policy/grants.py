"""Standing permissions, given from a card to one requester in one instance."""

import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..contracts.cards import ANY_TOOL, MAX_OFFER, Card, Ground, Pattern, offer_in_words
from ..contracts.journal import Started
from ..contracts.last_use import NEVER
from ..contracts.people import Directory, Person
from ..contracts.store import Op, Store
from ..contracts.tools import CommandPart
from ..contracts.verbatim import Verbatim
from ..contracts.ways import HOST, NETWORK, is_narrow
from ..loop.engine import LoopStep, Run
from ..shell.programs import COMMAND_TOOLS, interprets, naming_words, program, runs_others, wraps
from ..store.table import Table
from ..store.traces import Traces
from ..store.upkeep import TheirsBy
from .rules import RuledCall
from .ways import include_all

_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
_LAUNCHERS = frozenset({"pip", "timeit", "pdb", "code", "runpy", "cProfile", "profile", "trace", "asyncio", "venv"})
"""Python modules that run or install whatever follows them."""


@dataclass(frozen=True, slots=True)
class Grant:
    """A standing permission: the calls that one requester may make without a card."""

    pattern: Pattern
    holder: Person
    instance: Verbatim
    session: Verbatim
    """Empty for "Always allow"."""
    by: Person
    at: float

    @property
    def id(self) -> str:
        return hashlib.sha256(repr((self.pattern, self.holder.id, self.instance, self.session)).encode()).hexdigest()

    @property
    def scope(self) -> str:
        return self.session or self.instance

    @property
    def ground(self) -> Ground:
        """What a verdict keeps of it, which still tells the story once it is revoked."""
        span = "for the session" if self.session else "always"
        giver = Person(self.by.id, self.by.name)
        return Ground("grant", "allow", self.id[:6], f"{self.pattern}, {span}", giver, self.at)


async def _erase_person(store: Store, traces: Traces) -> None:
    """Their own grants go. Those that they gave to others hold on, without their name."""
    for record, grant in await GRANTS.rows(store):
        if grant.holder.id in traces.ids or traces.owns(grant.instance):
            traces.add("grants", *revoke(grant))
        elif grant.by.id in traces.ids and grant.session not in traces.sessions:
            traces.leave("Their id on the grants that they gave to others.")
            if grant.by.name:
                traces.add("names on grants", GRANTS.rewrite(record, replace(grant, by=traces.unnamed(grant.by))))


GRANTS = Table("grant", Grant, kept="until removed", on_erase_person=_erase_person, on_restore="kept")
"""Scoped to the session or, if it holds always, to the instance. Tagged "session" or "always"."""
GRANT_USES = Table("grant_use", float, kept="until removed", on_erase_person=TheirsBy("tag"), on_restore="kept")
"""Each grant's `LastUse`, under the grant's own key and scope, and tagged with its holder.

It is a record of its own, so that a use neither conflicts with another nor brings back a grant that was just revoked.
"""


async def in_force(store: Store, instance: str, session: str) -> list[Grant]:
    """Everyone's grants in this session."""
    return [grant for scope in (instance, session) for grant in (await GRANTS.find(store, scope=scope)).values()]


def held_by(grants: Iterable[Grant], directory: Directory, person: Person) -> list[Grant]:
    """Those that are this person's, under any of their ids."""
    return [grant for grant in grants if directory.identity(grant.holder.id) == directory.identity(person.id)]


def offered_on(card: Card, by: Person, *, always: bool) -> list[Grant]:
    """The grants that this person's "Always allow" or "Allow for session" gives."""
    session = "" if always else card.root
    return [Grant(pattern, card.requester, card.instance, session, by, time.time()) for pattern in card.verdict.grants]


def give(card: Card, by: Person, *, always: bool) -> list[Op]:
    """The operations that store the grants which an approved card offered."""
    ops: list[Op] = []
    for grant in offered_on(card, by, always=always):
        ops += [
            GRANTS.put(grant.id, grant, scope=grant.scope, tag="always" if always else "session"),
            _use(grant, NEVER),
        ]
    return ops


def revoke(grant: Grant) -> list[Op]:
    return [GRANTS.delete(grant.id), GRANT_USES.delete(grant.id)]


async def note_uses(run: Run, step: LoopStep) -> list[Op]:
    """Notes the grants that took part in letting a call start, in the commit that starts it."""
    grounds = step.verdict.grounds if step.verdict else ()
    used = {ground.name for ground in grounds if ground.kind == "grant"}
    if not (used and any(isinstance(entry, Started) for entry in step.entries)):
        return []
    grants = await in_force(run.engine.store, run.session.instance, run.session.root_id)
    return [_use(grant, time.time()) for grant in grants if grant.ground.name in used]


def _use(grant: Grant, at: float) -> Op:
    return GRANT_USES.put(grant.id, at, scope=grant.scope, tag=grant.holder.id)


def covers(pattern: Pattern, call: RuledCall, part: CommandPart | None) -> bool:
    """Whether a grant with this pattern answers for the part. None stands for the whole call."""
    if pattern.tool != call.tool or not include_all(pattern.uses, _uses(call)):
        return False
    if part is None:
        return not pattern.words
    if part.scripts not in ("", pattern.scripts):
        return False
    compared = part.words[: len(pattern.words)] if pattern.prefix else part.words
    return bool(pattern.words) and compared == pattern.words


def opens_way(pattern: Pattern, way: str) -> bool:
    """Whether a grant with this pattern opens the narrow way out for every command."""
    return pattern.tool == ANY_TOOL and include_all(pattern.uses, [way])


def offer(call: RuledCall, parts: Sequence[CommandPart | None], ways: Sequence[str] = ()) -> tuple[Pattern, ...]:
    """The patterns that would open these narrow ways out, and let these parts run unasked.

    There is none for any part, if one of them would grant too much or they can't all be shown.
    """
    for_parts = dict.fromkeys(_pattern(call, part) for part in parts)
    for_ways = tuple(Pattern(ANY_TOOL, uses=(way,)) for way in ways)
    offered = (*for_ways, *filter(None, for_parts))
    shown = offer_in_words(offered)
    return offered if all(for_parts) and len(shown) <= MAX_OFFER and shown.isprintable() else for_ways


def _uses(call: RuledCall) -> tuple[str, ...]:
    """On a machine with no sandbox, every command runs on the host."""
    return tuple(dict.fromkeys((*call.unopened, *[HOST] * call.assessment.unconfined)))


def _pattern(call: RuledCall, part: CommandPart | None) -> Pattern | None:
    uses = _uses(call)
    if part is None:
        return None if call.tool in COMMAND_TOOLS else Pattern(call.tool, uses=uses)
    if not part.words or _bare(part.words):
        return None
    kept = _prefix(part.words, confined=all(use == NETWORK or is_narrow(use) for use in uses))
    return Pattern(call.tool, part.words[: kept or None], bool(kept), uses, part.scripts)


def _bare(words: Sequence[str]) -> bool:
    """Whether it would run code that the pattern doesn't name, as `python`, `sh -c` and `sudo bash` do."""
    if "=" in words[0] or (wraps(words[0]) and all(wraps(word) or word.startswith("-") for word in words)):
        return True  # A variable such as PATH chooses what another granted command runs.
    reach = len(words) if runs_others(words) else 1
    named = (i for i in range(reach) if interprets(words[i]) and not (i and words[i] == "."))
    return any(not _script(words[i:]) for i in named)


def _script(words: Sequence[str]) -> int:
    """How many words name an interpreter and its script or module. 0 if it has neither."""
    if len(words) > 2 and words[1] == "-m" and program(words[0]).startswith("py"):
        return 3
    named = len(words) > 1 and re.fullmatch(r"(?!-|/dev/|/proc/).*[./].+", words[1])
    return 2 if named else 0


def _prefix(words: Sequence[str], *, confined: bool) -> int:
    """How many words a grant fixes. 0: all of them, with nothing to follow."""
    if interprets(words[0]):
        return 0 if _script(words) == 3 and words[2] in _LAUNCHERS else _script(words)
    if runs_others(words) or not re.fullmatch(r"[\w./+-]+", words[0]):  # Or a redirection.
        return 0
    count = naming_words(words)
    if count == 1:
        return int(confined)  # On the host, even `cat *` is the key to everything.
    return count if len(words) >= count and all(map(_SUBCOMMAND.fullmatch, words[1:count])) else 0
