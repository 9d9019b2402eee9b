"""`sayso memory`: shows and edits a chat's or a person's notes."""

import contextlib
import sys
from collections.abc import AsyncIterator, Callable
from dataclasses import replace
from functools import partial

import click

from ...config.load import load
from ...core.context.prompt import outdate
from ...core.contracts.store import Store
from ...core.contracts.tools import ToolError
from ...core.memory.authors import unsign
from ...core.memory.earlier import EarlierNotes
from ...core.memory.notes import Notes, bullet, combined, matching
from ..features.memory.catalogue import Catalogue, NamedNotes
from ._keys import harmless
from ._shared import asynchronous, confirm, json_option, opened_store, print_rows, yes_option

_IN_MEMORY = "Only the chats and people that the config names are known, and an open conversation needs /reload."

_whose = click.argument("whose")
_person = click.option("--person", is_flag=True, help="The notes on that person, not those of their chat.")


@click.group("memory")
def command() -> None:
    """Show and edit a chat's or a person's notes. A running daemon sees changes at once.

    WHOSE is a chat as /whoami shows it, an instance such as ops/team, a name from access.people, or a folder that
    `sayso chat` works in.
    """


@command.command("list")
@json_option
@asynchronous
async def list_(as_json: bool) -> None:
    """Show who has notes, how full they are, and where their files are."""
    async with opened_store(config := load(), if_in_memory=_IN_MEMORY) as store:
        catalogue = await Catalogue.read(config, store)
    rows: list[dict[str, object]] = [_row(named) for named in catalogue.known() if named.notes.path.exists()]
    rows += [{"whose": "?", "of": "?", "characters": None, "cap": None, "path": path} for path in catalogue.strays()]
    print_rows(rows, as_json=as_json, empty="There are no notes yet.")


def _row(named: NamedNotes) -> dict[str, object]:
    try:
        size = len(named.notes.read())
    except ToolError:  # `show` and `sayso doctor` say why.
        size = None
    kind, notes = "person" if named.is_personal else "chat", named.notes
    return {"whose": named.name, "of": kind, "characters": size, "cap": notes.cap, "path": notes.path}


@command.command()
@_whose
@_person
@asynchronous
async def show(whose: str, person: bool) -> None:
    """Print the notes. Their size and their file go to standard error."""
    async with _found(whose, person) as (named, _):
        if text := named.notes.read():
            click.echo(harmless(text))
        _tell_size(named)


@command.command()
@_whose
@_person
@asynchronous
async def edit(whose: str, person: bool) -> None:
    """Open the notes in your editor. What the agent saves meanwhile is kept."""
    async with _found(whose, person) as (named, catalogue):
        opened = named.notes.read()
        saved = click.edit(f"{opened}\n" if opened else "", extension=".md", require_save=False) or ""
        merged = partial(combined, opened.splitlines(), saved.splitlines())
        # The cap is lifted, since refusing would lose what was typed.
        try:
            await _change(catalogue.store, named, replace(named.notes, cap=sys.maxsize), merged)
        except ToolError:
            click.echo(f"Your text was not saved, so here it is:\n{harmless(saved)}", err=True)
            raise


@command.command()
@_whose
@click.argument("text")
@_person
@asynchronous
async def add(whose: str, text: str, person: bool) -> None:
    """Add TEXT as one note."""
    if not text.strip():
        raise click.ClickException("The note is empty.")
    line = bullet(text)
    async with _found(whose, person) as (named, catalogue):
        await _change(catalogue.store, named, named.notes, lambda lines: lines if line in lines else [*lines, line])


@command.command()
@_whose
@click.argument("text")
@_person
@yes_option
@asynchronous
async def remove(whose: str, text: str, person: bool, yes: bool) -> None:
    """Remove the note that is TEXT, or else those that hold it. Before several go, it asks."""
    async with _found(whose, person) as (named, catalogue):
        earlier = catalogue.earlier(named) | EarlierNotes.removed(catalogue.config.home, named.notes)
        picked = matching(list(dict.fromkeys([*named.notes.read().splitlines(), *earlier.lines()])), text)
        if not picked:
            raise click.ClickException(f"None of the {harmless(named.title)} holds that text.")
        click.echo(harmless("\n".join(picked)))
        if len(picked) > 1:
            confirm(f"Remove these {len(picked):,} notes?", yes)
        earlier.remove(picked, named.notes.lock)
        if set(picked).isdisjoint(named.notes.read().splitlines()):
            click.echo("Removed from the imported and removed files.", err=True)
        else:
            await _change(
                catalogue.store, named, named.notes, lambda lines: [line for line in lines if line not in picked]
            )


@contextlib.asynccontextmanager
async def _found(whose: str, person: bool) -> AsyncIterator[tuple[NamedNotes, Catalogue]]:
    async with opened_store(config := load(), if_in_memory=_IN_MEMORY) as store:
        catalogue = await Catalogue.read(config, store)
        try:
            is_person = person or whose in config.settings.access.people
            named = catalogue.person(whose) if is_person else await catalogue.instance(whose)
        except ValueError as error:
            raise click.ClickException(f"{error}. `sayso memory list` shows who has notes.") from None
        if named not in catalogue.known():
            click.echo(f"Sayso has no conversation of {harmless(named.name)}. Check the spelling.", err=True)
        try:
            yield named, catalogue
        except ToolError as error:
            raise click.ClickException(harmless(f"{error}\nThe file is {named.notes.path}.")) from None


async def _change(store: Store, named: NamedNotes, notes: Notes, edit: Callable[[list[str]], list[str]]) -> None:
    """Changes the file, and has the open conversations that hold it read it again."""
    before = notes.change(edit)
    after = notes.read().splitlines()
    if after != before:
        gone = () if named.is_personal else set(before) - set(after)
        await store.commit([*map(outdate, notes.readers), *(unsign(named.name, line) for line in gone)])
    click.echo("Saved." if after != before else "Nothing changed.", err=True)
    _tell_size(named)


def _tell_size(named: NamedNotes) -> None:
    notes, size = named.notes, len(named.notes.read())
    click.echo(harmless(f"The {named.title}: {size:,} of {notes.cap:,} characters, in {notes.path}"), err=True)
    if size > notes.cap:
        click.echo(f"That is over the cap, so the agent doesn't see the last {size - notes.cap:,}.", err=True)
