"""`sayso workflow`: start workflows and follow their runs."""

import asyncio
import json
import sys
from typing import Any
from urllib.parse import quote

import click

from ...config.load import load
from ...core.contracts.tools import ToolError
from ...core.text.markup import clip
from ...core.workflows.starting import read_input
from ._cards import CardPrompter, note
from ._daemon import Api, api
from ._keys import harmless
from ._shared import asynchronous, json_option, metadata_option, print_rows


@click.group("workflow")
def command() -> None:
    """Start workflows, and list, show or stop their runs."""


@command.command("list")
@json_option
@asynchronous
async def list_(as_json: bool) -> None:
    """List the workflows that the agents define."""
    async with api() as call:
        print_rows((await call("GET", "/workflows"))["workflows"], as_json=as_json, empty="No agent has a workflow.")


@command.command()
@click.option("--limit", type=click.IntRange(1), help="The newest this many.")
@json_option
@asynchronous
async def runs(limit: int | None, as_json: bool) -> None:
    """List the latest runs."""
    async with api() as call:
        listed = await call("GET", "/workflows/runs" + (f"?limit={limit}" if limit else ""))
    found = listed["runs"]
    rows = [{key: run[key] for key in ("id", "workflow", "instance", "by", "state")} for run in found]
    print_rows(found if as_json else rows, as_json=as_json)
    if listed["more"]:
        click.echo(f"These are the newest {len(found)}. --limit shows more.", err=True)


@command.command()
@click.argument("name")
@click.argument("text", metavar="[INPUT]", default="")
@click.option("--agent", default="main", help="The agent that defines it.")
@click.option("--id", "instance_id", default="", help="The instance. By default, that of the chat.")
@click.option("--deliver", metavar="CHAT", help="Where its cards and its answer go, such as telegram:1001.")
@metadata_option
@click.option("--wait", is_flag=True, help="Wait for its end. The exit code says whether it succeeded.")
@json_option
@asynchronous
async def start(
    name: str,
    text: str,
    agent: str,
    instance_id: str,
    deliver: str | None,
    metadata: dict[str, Any],
    wait: bool,
    as_json: bool,
) -> None:
    """Start the workflow NAME. INPUT is text, or a JSON object.

    With no daemon it runs here, up to its first sleep unless --wait is given. Exit code 3: a card went undecided.
    """
    try:
        body = {"workflow": name, "input": read_input(text), "agent": agent, "id": instance_id, "deliver": deliver}
    except ToolError as error:
        raise click.ClickException(str(error)) from None
    async with api(model=True) as call:
        if deliver and not call.lasting:
            raise click.ClickException("Only the daemon can post in a chat. Start `sayso run` first.")
        run = await call("POST", "/workflows/runs", body | {"metadata": metadata})
        if wait or not call.lasting:
            run = await _follow(call, run, through_sleeps=wait)
    _print(run, as_json)
    if run["status"] == "running" and not call.lasting:
        in_memory = load().settings.store.in_memory
        note("It ends here, because the store is in memory." if in_memory else "It goes on while `sayso run` does.")
    sys.exit(0 if run["status"] in ("running", "done") else 1)


@command.command()
@click.argument("run_id", metavar="ID")
@json_option
@asynchronous
async def show(run_id: str, as_json: bool) -> None:
    """Show a run's progress and its steps' results."""
    async with api() as call:
        _print(await call("GET", f"/workflows/runs/{quote(run_id, safe='')}"), as_json)


@command.command()
@click.argument("run_id", metavar="ID")
@asynchronous
async def stop(run_id: str) -> None:
    """Stop a run, and cancel its cards and questions."""
    async with api() as call:
        _print(await call("POST", f"/workflows/runs/{quote(run_id, safe='')}/stop"), False)


async def _follow(call: Api, run: dict[str, Any], *, through_sleeps: bool) -> dict[str, Any]:
    path = f"/workflows/runs/{run['id']}"
    asker = CardPrompter(call, wait=True, stop=f"{path}/stop")
    try:
        while run["status"] == "running" and (through_sleeps or run["waiting_for"] != "sleep"):
            if not await asker.goes_on(run["approvals"], run["questions"]):
                sys.exit(3)
            await asyncio.sleep(0.25)
            run = await call("GET", path)
        return run
    finally:
        await asker.close()


def _print(run: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return click.echo(json.dumps(run, ensure_ascii=False, indent=2))
    click.echo(f"Run {run['id']} of {run['workflow']}: {run['state']}.")
    rows = [{"step": step, "result": clip(str(result), 200)} for step, result in run["results"].items()]
    if rows:
        print_rows(rows, as_json=False)
    if any(row["result"].endswith("…") for row in rows):
        click.echo("A result that ends in … is shortened. --json shows it whole.", err=True)
    if run["output"]:
        click.echo(harmless(f"\n{run['error'] or run['output']}"))
