"""The /timezone command, and the other ways in which a person names their zone."""

import time
from dataclasses import replace

from ....core.clock.places import UnclearZone, city_of, find_zone, zones_named
from ....core.clock.zone import local_time
from ....core.contracts.inbox import Note
from ....core.contracts.journal import Notice
from ....core.contracts.people import Person
from ....core.contracts.store import Ingest, Op
from ....core.schedules.rezoning import Rezoned, rezone
from ....core.text.markup import code, escape
from ...access.zones import choose, has_chosen, told_zone
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from .jobs import jobs_of
from .zone_question import ZoneQuestion, zone_button

_MAX_NAME = 100
_LISTED = 10
_CLEARING = ("clear", "reset", "off", "auto")


async def set_zone(app: App, person: Person, name: str) -> tuple[str, list[Op]]:
    """What to tell the person, and the operations that give them the zone with this name. Raises `UnclearZone`."""
    if len(name) > _MAX_NAME:
        raise UnclearZone(f"The name of a zone is over the limit of {_MAX_NAME} characters.")
    zone, aliases = find_zone(name), app.people.aliases(person.id)
    rezoned = await rezone(jobs_of(app), aliases, zone, is_their_first=not person.zone)
    told = f"Your time zone is now {escape(zone)}. {_time_now(zone)}{_about_jobs(rezoned, zone)}"
    return told, [*choose(aliases, zone), *ZoneQuestion(app).closed(person), *rezoned.ops]


def _time_now(zone: str) -> str:
    return f"It is {local_time(time.time(), zone).rpartition(' ')[0]} there."


def _about_jobs(rezoned: Rezoned, zone: str) -> str:
    """Jobs are named by their ids alone, since they may be another chat's."""
    lines = [f"Moved {code(job.id)}: {escape(job.state_in(zone))}." for job in rezoned.moved]
    lines += [
        f"{code(job.id)} was not moved, because {code(job.written)} is past or unclear in your zone. "
        f"It stays: {escape(job.state_in(zone))}."
        for job in rezoned.stuck
    ]
    if kept := rezoned.kept:
        named = ", ".join(f"{code(job.id)} ({escape(job.when.zone)})" for job in kept[:_LISTED])
        more = f" and {len(kept) - _LISTED} more" if len(kept) > _LISTED else ""
        lines.append(
            f"Jobs keep the zone that they were set in: {named}{more}. To move one, remove it and schedule it again."
        )
    return "".join(f"\n\n{line}" for line in lines)


def install(app: App) -> None:
    question = ZoneQuestion(app)

    async def show(person: Person) -> Answer:
        zone = app.engine.zone_of(person)
        if await has_chosen(app.store, app.people.aliases(person.id)):
            source = f"Your time zone is {escape(zone)}, as you chose. `/timezone clear` takes that back."
        elif person.zone:
            source = f"Your time zone is {escape(zone)}, as your app or device tells me."
        else:
            source = f"You have no time zone of your own, so I go by {escape(zone)}."
        return Answer(f"{source} {_time_now(zone)}\n\nTo set it, name a city or a zone, like `/timezone Berlin`.")

    async def clear(person: Person) -> Answer:
        aliases = app.people.aliases(person.id)
        zone = app.engine.zone_of(replace(person, zone=await told_zone(app.store, person.id, aliases)))
        rezoned = await rezone(jobs_of(app), aliases, zone, is_their_first=False)
        told = f"Cleared. I now go by {escape(zone)}. {_time_now(zone)}{_about_jobs(rezoned, zone)}"
        return Answer(told, [*choose(aliases, ""), *question.closed(person), *rezoned.ops])

    async def change(call: Invocation) -> Answer:
        try:
            told, ops = await set_zone(app, call.person, call.text.strip())
        except UnclearZone as error:
            buttons = tuple(zone_button(city_of(zone), zone) for zone in error.candidates)
            return Answer(escape(str(error)), buttons=buttons)
        notice = Notice(f"{call.person.label} set their time zone to {find_zone(call.text)}.")
        return Answer(told, [*ops, Ingest(call.session.id, Note((notice,)))])

    @app.commands.add("timezone", "Show or set your time zone", "[CITY | ZONE | clear]")
    async def timezone(call: Invocation) -> Answer:
        word = call.text.strip().lower()
        if not word:
            return await show(call.person)
        return await (clear(call.person) if word in _CLEARING else change(call))

    async def take_reply(call: Invocation) -> Answer | None:
        if call.person.zone or len(call.text) > _MAX_NAME or not await question.awaits(call):
            return None
        return await change(call) if zones_named(call.text) else None

    app.commands.replies.append(take_reply)
    app.hooks.on_turn_end.add(question.after_turn)
