"""Asks a person for their time zone, once, when they first set something by the clock."""

import time
from dataclasses import dataclass

from ....core.clock.places import city_of
from ....core.contracts.inbox import Note
from ....core.contracts.journal import Notice, Reply, Said
from ....core.contracts.outgoing import Button, Text
from ....core.contracts.people import Person, is_errand
from ....core.contracts.sessions import Session
from ....core.contracts.store import Ingest, Op, Send
from ....core.contracts.verbatim import Verbatim
from ....core.loop.advance import load
from ....core.loop.engine import Run
from ....core.loop.hooks import TurnEnd
from ....core.questions.wording import option_meant
from ....core.store.table import Table
from ....core.store.upkeep import TheirsBy
from ....core.text.markup import escape
from ...daemon.app import App
from ...inbound.commands import Invocation
from .jobs import jobs_of

_OPEN_FOR = 86_400
_COMMON = ("America/Los_Angeles", "America/New_York", "Europe/London", "Europe/Berlin")


@dataclass(frozen=True, slots=True)
class Asked:
    """Where and when a person was asked for their zone. One who named it unasked has the defaults."""

    session: Verbatim = ""
    at: float = 0.0

    @property
    def is_open(self) -> bool:
        return time.time() - self.at < _OPEN_FOR


ASKED = Table("zone_asked", Asked, kept="for ever", on_erase_person=TheirsBy("key"), on_restore="kept")
"""By a person's id. If it expired, they would be asked again."""


def zone_button(label: str, zone: str) -> Button:
    return Button(label, f"/timezone {zone}")


@dataclass(frozen=True, slots=True)
class ZoneQuestion:
    """Decides whom to ask, and which message is the reply."""

    app: App

    async def _asked(self, person: Person) -> Asked | None:
        found = [await ASKED.get(self.app.store, alias) for alias in self.app.people.aliases(person.id)]
        return next(filter(None, found), None)

    def _noted(self, person: Person, asked: Asked) -> list[Op]:
        return [ASKED.put(alias, asked) for alias in self.app.people.aliases(person.id)]

    def closed(self, person: Person) -> list[Op]:
        """The operations after which the person is never asked."""
        return self._noted(person, Asked())

    async def is_unsettled(self, person: Person, session: Session) -> bool:
        """Whether the person is yet to be asked, or was just now, so that their answer should move a job set here."""
        if person.zone or is_errand(person.id) or session.address is None:
            return False
        asked = await self._asked(person)
        return asked is None or asked.is_open

    async def ask(self, person: Person, session: Session) -> tuple[Text, list[Op]] | None:
        """The question, and the operations that note it. None if they were asked before."""
        if await self._asked(person):
            return None
        default = self.app.engine.zone
        whose = f"{escape(person.name)}, which" if person.name and not _is_private(session) else "Which"
        question = (
            f"{whose} time zone are you in? I went by {escape(default)} for now. Tap one, or reply with your city, "
            "and I'll set that time right. /timezone changes it later."
        )
        others = (zone_button(city_of(zone), zone) for zone in _COMMON if zone != default)
        notice = Notice(
            f"{person.label} was asked for their time zone. If they say where they are, set it with the schedule "
            "tool's action timezone, which also corrects their new jobs."
        )
        ops = [*self._noted(person, Asked(session.id, time.time())), Ingest(session.id, Note((notice,)))]
        return Text(question, (zone_button(f"Keep {city_of(default)}", default), *others)), ops

    async def after_turn(self, run: Run, turn_end: TurnEnd) -> list[Op]:
        """Asks below the model's answer, and so once however many jobs it set."""
        if run.turn.quiet or not run.session.address or all(call.name != "schedule" for call, _ in run.tally.calls):
            return []
        person = await self.app.people.current(run.turn.person)
        jobs = [] if person.zone else await jobs_of(self.app).listed(run.session.instance)
        is_needed = any(job.provisional_since and job.person.id == person.id for job in jobs)
        if not (is_needed and (asking := await self.ask(person, run.session))):
            return []
        question, ops = asking
        return [Send(run.session.address, question), *ops]

    async def awaits(self, call: Invocation) -> bool:
        """Whether this message can answer only the question. Any other "Berlin" goes to the model, which can set it.

        It is the person's first since, and the model has neither spoken since nor asked something of its own.
        """
        asked = await self._asked(call.person)
        if not (asked and asked.is_open and asked.session == call.session.id):
            return False
        if await self._answers_the_agent(call, asked):
            return False
        run = await load(self.app.engine, call.session.id)
        history = [entry for _, entry in (run.state.history if run else ())]
        latest = next((entry for entry in reversed(history) if isinstance(entry, Reply)), None)
        if latest and (latest.at > asked.at or "?" in latest.text):
            return False
        said = (entry for entry in history if isinstance(entry, Said))
        return not any(entry.person.id == call.person.id and entry.at > asked.at for entry in said)

    async def _answers_the_agent(self, call: Invocation, asked: Asked) -> bool:
        """Whether the message is rather for a question of the agent's: a later one, or one with this very option."""
        questions = self.app.questions
        return any(
            questions.is_for(question, call.person, call.address)
            and (question.created > asked.at or option_meant(call.text, question.options))
            for question in await questions.waiting_in(call.address)
        )


def _is_private(session: Session) -> bool:
    return bool(session.address and session.address.private)
