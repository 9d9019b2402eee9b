"""`sayso doctor`."""

import logging
from dataclasses import asdict

import click

from ...core.secrets.masking import Secrets
from ..daemon.logs import start_logging
from ..doctor.checkup import checkup
from ..doctor.live.results import LONGEST_WAIT, USUAL_WAIT
from ._findings import print_finding
from ._live import check_live
from ._shared import asynchronous, json_option, print_rows


@click.command("doctor")
@click.option(
    "--live",
    is_flag=True,
    help="Instead, prove each platform in an owner's DM, and the model, with real messages and calls. You tap a card.",
)
@click.option(
    "--owner", "owners", metavar="ID", multiple=True, help="With --live, whose DM to use. Left out, the first owner's."
)
@click.option(
    "--wait",
    metavar="SECONDS",
    type=click.IntRange(1, LONGEST_WAIT),
    help=f"With --live, how long the card waits for its tap. Left out, {USUAL_WAIT}.",
)
@click.option("--gateway", metavar="URL", help="With --live in a cluster, the gateway that has the platforms.")
@json_option
@asynchronous
async def command(live: bool, owners: tuple[str, ...], wait: int | None, gateway: str | None, as_json: bool) -> None:
    """Check the config, database, sandbox, model and tokens, and say why messages were ignored. Exits 1 on a fault."""
    start_logging(Secrets(), logging.CRITICAL)  # The findings say it all.
    if live:
        raise SystemExit(await check_live(owners, wait or USUAL_WAIT, gateway, as_json=as_json))
    if owners or wait or gateway:
        raise click.UsageError("--owner, --wait and --gateway need --live.")
    rows, last = [], ""
    async for subject, finding in checkup():
        rows.append({"subject": subject} | asdict(finding))
        if not as_json:
            print_finding(finding, ("" if subject == last else subject).ljust(10))
        last = subject
    failed = sum(not row["ok"] for row in rows)
    if as_json:
        print_rows(rows, as_json=True)
    else:
        click.secho(f"\n{failed} of {len(rows)} checks failed." if failed else "\nNo check failed.", bold=True)
    raise SystemExit(bool(failed))
