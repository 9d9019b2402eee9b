"""`sayso schedule`: jobs that run at set times."""

from typing import Any
from urllib.parse import quote

import click

from ._daemon import api
from ._shared import asynchronous, json_option, metadata_option, print_rows


@click.group("schedule")
def command() -> None:
    """List, add, pause, resume, run and remove scheduled jobs."""


@command.command("list")
@json_option
@asynchronous
async def list_(as_json: bool) -> None:
    """List the jobs, each with its last run."""
    async with api() as call:
        jobs = (await call("GET", "/schedules"))["schedules"]
    print_rows(jobs if as_json else [_row(job) for job in jobs], as_json=as_json, empty="Nothing is scheduled.")


def _row(job: dict[str, Any]) -> dict[str, Any]:
    last_run = ""
    if job["runs"]:
        run = job["runs"][-1]
        late = ", late" if run["late"] else ""
        last_run = f"{run['status']}{late}; {run['delivery']}"
    return {key: job[key] for key in ("id", "instance", "when", "state", "title")} | {"last run": last_run}


@command.command()
@click.argument("when")
@click.argument("text")
@click.option("--kind", type=click.Choice(["prompt", "reminder", "workflow"]), default="prompt", show_default=True)
@click.option("--agent", default="main", help="The agent that does it.")
@click.option("--id", "instance_id", default="", help="The instance. By default, that of the chat.")
@click.option("--deliver", metavar="CHAT", help="Where the answer goes, such as telegram:1001.")
@metadata_option
@asynchronous
async def add(
    when: str, text: str, kind: str, agent: str, instance_id: str, deliver: str | None, metadata: dict[str, Any]
) -> None:
    """Schedule TEXT. WHEN is like "in 20m", "Friday at 5pm", "every 2h" or a cron line, then perhaps a zone."""
    body = {"when": when, "text": text, "kind": kind, "agent": agent, "id": instance_id, "deliver": deliver}
    async with api() as call:
        job = await call("POST", "/schedules", body | {"metadata": metadata})
    click.echo(
        f"Scheduled {job['id']}: {job['state']}." + ("" if call.lasting else " Jobs run while `sayso run` does.")
    )


def _change(verb: str, summary: str) -> None:
    @command.command(verb, help=summary)
    @click.argument("job_id", metavar="ID")
    @asynchronous
    async def change(job_id: str) -> None:
        path = f"/schedules/{quote(job_id, safe='')}"
        async with api() as call:
            if verb == "run" and not call.lasting:
                raise click.ClickException("Jobs run in the daemon. Start `sayso run` first.")
            job = await (call("DELETE", path) if verb == "remove" else call("POST", f"{path}/{verb}"))
        if "skipped" in job:
            click.echo(f"{job['id']}: skipped. {job['skipped']}")
        else:
            click.echo(f"{job['id']}: {'started' if verb == 'run' else job['state']}.")


_change("pause", "Stop a job from running until it is resumed.")
_change("resume", "Let a paused job run again, from its next time.")
_change("run", "Run a job now, besides its usual times.")
_change("remove", "Remove a job, and stop its run if it has one.")
