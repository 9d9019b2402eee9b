"""`sayso people`: owners and members."""

from functools import partial

import click

from ...config.fields import qualified_id
from ...config.load import load
from ...core.contracts.people import Person
from ...core.contracts.store import Conflict
from ..access.people import ADMITTED, AdmittedBy, People
from ..access.roster import Roster
from ..data.person import trace
from ._erasing import finish_erasing
from ._shared import asynchronous, confirm, json_option, opened_store, print_rows, yes_option


@click.group("people")
def command() -> None:
    """List, add, remove and erase owners and members. A running daemon sees changes at once."""


@command.command("list")
@json_option
@asynchronous
async def list_(as_json: bool) -> None:
    """Show everyone who has access."""
    config = load()
    access = config.settings.access
    rows = [
        {"id": person, "role": role, "name": "", "source": "config"}
        for role, listed in (("owner", access.owners), ("member", access.members), ("member in DM", access.dm_only))
        for person in listed
    ]
    async with opened_store(config) as store:
        rows += [
            {"id": p.id, "role": p.role, "name": p.name, "source": "added"}
            for p in (await ADMITTED.find(store)).values()
        ]
    print_rows(rows, as_json=as_json, empty="Nobody has access yet.")


@command.command()
@click.argument("person", type=qualified_id)
@click.option("--owner", is_flag=True, help="Make them an owner, not a member.")
@asynchronous
async def add(person: str, owner: bool) -> None:
    """Give PERSON, such as telegram:1001, access."""
    config = load()
    if not owner and person in config.settings.access.owners:
        raise click.ClickException(f"{person} is an owner in {config.home / 'config.toml'}; change it there.")
    async with opened_store(config) as store:
        known = await ADMITTED.get(store, person) or Person(person)
        people = People(config.settings.access, store, ())
        await store.commit(people.admit(known, "owner" if owner else "member", AdmittedBy("command")))
    click.echo(f"{person} is now {'an owner' if owner else 'a member'}.")


@command.command()
@click.argument("person", type=qualified_id)
@asynchronous
async def remove(person: str) -> None:
    """Take PERSON's access away."""
    config = load()
    async with opened_store(config) as store:
        roster = await Roster.read(People(config.settings.access, store, ()))
        await store.commit(roster.removal(person))
    if person in config.settings.access.named:
        raise click.ClickException(f"{person} is named in {config.home / 'config.toml'}; remove them there.")
    if person not in roster.admitted:
        raise click.ClickException(" ".join([f"{person} has no access to remove.", *roster.other_ways(person)]))
    click.echo(roster.after_removal(person, person))


@command.command()
@click.argument("person", type=qualified_id)
@click.option("--shared", is_flag=True, help="Also erase, whole, the sessions that they share with others.")
@click.option("--keep-audit", is_flag=True, help="Keep the audit records of their calls.")
@click.option("--dry-run", is_flag=True, help="Only show what would go.")
@yes_option
@asynchronous
async def erase(person: str, shared: bool, keep_audit: bool, dry_run: bool, yes: bool) -> None:
    """Erase PERSON's data, under every id that `access.people` links to them, and take their access away."""
    async with opened_store(config := load()) as store:
        look = partial(trace, config, store, person, shared=shared, audit=not keep_audit)
        found = await look()
        while True:
            counts = [{"what": kind, "count": count} for kind, count in found.counts.items()]
            print_rows(counts, as_json=False, empty=f"Nothing of {person} alone is stored.")
            if dry_run or not found.counts:
                break
            confirm("Erase all of this for good?", yes)
            shown, found = found, found if yes else await look()
            if found.counts == shown.counts:
                try:
                    await found.erase(config, store)
                except Conflict:
                    found = await look()
                else:
                    click.echo("Erased.")
                    break
            click.echo("That has changed meanwhile.")
        click.echo("\n".join(["\nWhat remains:", *(f"- {line}" for line in found.remains)]))
        if not dry_run:
            await finish_erasing(config, store)
