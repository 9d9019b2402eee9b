"""`sayso sessions`: stored conversations."""

import sys
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from ...config.load import Config, load
from ...core.clock.zone import on_the_clock
from ...core.contracts.sessions import Session
from ...core.contracts.store import BadQuery, SessionQuery, Store
from ...core.drafts.upkeep.erasing import contents
from ...core.loop.titles import opening_of
from ...core.schedules.lookups import job_behind
from ...core.store.listing import between_days, every_match, find_sessions
from ...core.store.terms import MAX_QUERY
from ...core.text.invisible import printable
from ..access.names import Names
from ..access.people import People, terminals_zone
from ..data.erasing import ALL, draft_folders, erasing_drafts, erasure, has_waiting_draft, under_way, with_children
from ..data.retention import sweep
from ..data.sqlite_file import leave_no_trace
from ..data.transcript import Format, export
from ._erasing import finish_erasing
from ._shared import asynchronous, confirm, json_option, opened_store, print_rows, yes_option

_DAY = click.DateTime(["%Y-%m-%d"])


@click.group("sessions")
def command() -> None:
    """List, show, export and delete conversations. The start of an id is enough."""


@command.command("list")
@click.option("--search", metavar="WORDS", default="", help="Only those with a message that has all of these words.")
@click.option("--person", metavar="TEXT", default="", help="Only this person's, by part of a name or an id.")
@click.option("--agent", metavar="NAME", default="", help="Only this agent's.")
@click.option("--from", "first", type=_DAY, metavar="YYYY-MM-DD", help="Only those used on this day or later.")
@click.option("--to", "last", type=_DAY, metavar="YYYY-MM-DD", help="Only those used on this day or earlier.")
@click.option("--instance", metavar="AGENT/ID", help="Only this instance, such as main/telegram:1001.")
@click.option("--all", "children", is_flag=True, help="Also the sessions of tasks, handlers and reviews.")
@click.option("--limit", type=click.IntRange(1), help="The newest this many. By default 50; with --json, all.")
@json_option
@asynchronous
async def list_(
    *,
    search: str,
    person: str,
    agent: str,
    first: datetime | None,
    last: datetime | None,
    instance: str | None,
    children: bool,
    limit: int | None,
    as_json: bool,
) -> None:
    """List or search sessions, the latest first, and say which have a waiting draft."""
    config, is_search = load(), any((search, person, agent, first, last))
    most = limit or (ALL if as_json else 50)
    async with opened_store(config) as store:
        if is_search:
            query = SessionQuery(words=search, person=person, agent=agent, instance=instance or "")
            found = await _search(store, await _completed(config, store, query, first, last), children, most + 1)
        else:
            found = [s for s in await store.sessions(instance=instance, limit=ALL) if children or not s.root]
        rows = await _rows(config, store, found[:most], as_json)
    print_rows(rows, as_json=as_json, empty="No session matches." if is_search else "There are no sessions.")
    if len(found) > most:
        among = "that match" if is_search else f"of {len(found):,}"
        click.echo(f"These are the newest {most} {among}. --limit shows more.", err=True)


async def _completed(
    config: Config, store: Store, query: SessionQuery, first: datetime | None, last: datetime | None
) -> SessionQuery:
    """The query with the people whom it names, and with the days as times."""
    if max(len(query.words), len(query.person)) > MAX_QUERY:
        raise click.ClickException(f"--search and --person take at most {MAX_QUERY} characters.")
    names = Names(People(config.settings.access, store, ()))
    named = await names.people_matching(query.person) if query.person else ()
    zone = await terminals_zone(config, store)
    try:
        since, until = between_days(first.date() if first else None, last.date() if last else None, zone)
    except BadQuery as error:
        raise click.ClickException(str(error)) from None
    return replace(query, person_ids=frozenset(named), since=since, until=until)


async def _search(store: Store, query: SessionQuery, children: bool, most: int) -> list[Session]:
    found: list[Session] = []
    try:
        if unindexed := (await find_sessions(store, SessionQuery(limit=1))).unindexed:
            remedy = "The daemon indexes them as it runs, and so does `sayso reindex --words-only`."
            click.echo(f"Sessions that can't be searched yet: {unindexed:,}. {remedy}", err=True)
        async for match in every_match(store, query):
            if children or not match.session.root:
                found.append(match.session)
            if len(found) == most:
                break
    except BadQuery as error:
        raise click.ClickException(str(error)) from None
    return found


async def _rows(config: Config, store: Store, sessions: list[Session], as_json: bool) -> list[dict[str, Any]]:
    """A table has the column for drafts only if one waits."""
    names, zone = Names(People(config.settings.access, store, ())), await terminals_zone(config, store)
    rows = [await _row(store, names, session, zone, as_json) for session in sessions]
    waiting = [await has_waiting_draft(config.home, session) for session in sessions]
    if as_json or any(waiting):
        for row, waits in zip(rows, waiting, strict=True):
            title = row.pop("title")
            row |= {"draft": "waiting" if waits else "", "title": title}
    return rows


async def _row(store: Store, names: Names, session: Session, zone: str, as_json: bool) -> dict[str, Any]:
    opening = await opening_of(store, session)
    person_id = opening.person.id if opening.person else ""
    name = await names.latest_of(opening.person) if opening.person else ""
    row = {"id": session.id, "instance": session.instance, "chat": session.address.key if session.address else ""}
    if as_json:
        updated = datetime.fromtimestamp(session.updated, UTC).isoformat(timespec="seconds")
        return row | {
            "updated": updated,
            "title": opening.title,
            "root": session.root,
            "person": person_id,
            "name": name,
        }
    used = f"{on_the_clock(session.updated, zone):%Y-%m-%d %H:%M}"
    return row | {f"used ({zone})": used, "begun by": name or person_id, "title": opening.title}


@command.command()
@click.argument("session_id", metavar="ID")
@json_option
@asynchronous
async def show(session_id: str, as_json: bool) -> None:
    """Print a session: what was said, and each call with its result."""
    async with opened_store(config := load()) as store:
        session = await _find(store, session_id)
        _echo(await export(store, session, "json" if as_json else "md", await terminals_zone(config, store)))


@command.command("export")
@click.argument("session_id", metavar="ID")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Left out, it is printed.")
@click.option("--format", "form", type=click.Choice(["md", "json"]), help="By default md, or json for a .json file.")
@asynchronous
async def export_(session_id: str, output: Path | None, form: Format | None) -> None:
    """Write a whole session as Markdown or JSON."""
    form = form or ("json" if output and output.suffix.lower() == ".json" else "md")
    async with opened_store(config := load()) as store:
        text = await export(store, await _find(store, session_id), form, await terminals_zone(config, store))
    if output is None:
        return _echo(text)
    output.touch(0o600)
    output.write_text(text, encoding="utf-8")
    click.echo(f"Wrote {output}.")


@command.command()
@click.argument("session_ids", metavar="ID...", nargs=-1, required=True)
@click.option("--force", is_flag=True, help="Even with work under way or a waiting draft, which is then lost.")
@yes_option
@asynchronous
async def delete(session_ids: tuple[str, ...], force: bool, yes: bool) -> None:
    """Erase sessions, with their tasks, drafts and search entries. The workspace, memory and the audit log stay."""
    async with opened_store(config := load()) as store:
        chosen = [await _find(store, session_id) for session_id in session_ids]
        doomed = with_children(chosen, await store.sessions(limit=ALL))
        print_rows(await _rows(config, store, doomed, as_json=False), as_json=False)
        on_disk = sum(map(contents, draft_folders(config.home, doomed)), Counter[str]())
        if on_disk:
            click.echo(f"These go too ({', '.join(f'{kind}: {count}' for kind, count in on_disk.items())}).")
        click.echo("The audit log keeps each call, the agent's words on its card, and the start of results and diffs.")
        confirm(f"Erase {'this session' if len(doomed) == 1 else f'these {len(doomed)} sessions'} for good?", yes)
        if not yes and with_children(chosen, await store.sessions(limit=ALL)) != doomed:
            raise click.ClickException("They have been used meanwhile, so nothing was erased.")
        for session in doomed:
            if job := await job_behind(store, session.id):
                remedy = f"Run `sayso schedule remove {job.id}` first."
                raise click.ClickException(f"{session.id} belongs to a job. {remedy}")
            if not force and await has_waiting_draft(config.home, session):
                raise click.ClickException(
                    f"{session.id} has a waiting draft. Send /draft in its chat, or use --force."
                )
            if not force and (work := await under_way(store, session)):
                raise click.ClickException(f"{session.id} has {work}. Send /stop in its chat, or use --force.")
        async with erasing_drafts(config, doomed):
            await store.commit([op for session in doomed for op in await erasure(store, session)])
        leave_no_trace(config)
        click.echo(f"Erased {', '.join(session.id for session in doomed)}.")
        await finish_erasing(config, store)


@command.command()
@asynchronous
async def prune() -> None:
    """Remove now what `[retention]` no longer keeps, as the daemon does every hour."""
    async with opened_store(config := load()) as store:
        removed = await sweep(config, store)
        click.echo(f"Removed {removed}." if removed else "Nothing is old enough to remove.")
        await finish_erasing(config, store)


async def _find(store: Store, start: str) -> Session:
    if session := await store.session(start):
        return session
    found = [session for session in await store.sessions(limit=ALL) if start and session.id.startswith(start)]
    if len(found) != 1:
        raise click.ClickException(f"{len(found) or 'No'} sessions start with {start!r}. See `sayso sessions list`.")
    return found[0]


def _echo(text: str) -> None:
    """What strangers and models wrote must not drive the terminal."""
    if sys.stdout.isatty():
        text = printable(text, keeping="\n\t\u200c\u200d")
    click.echo(text.rstrip("\n"), color=True)
