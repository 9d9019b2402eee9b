"""`sayso doctor`."""

import logging
from dataclasses import asdict

import click

from ...core.secrets.masking import Secrets
from ..daemon.logs import start_logging
from ..doctor.checkup import checkup
from ._findings import print_finding
from ._shared import asynchronous, json_option, print_rows


@click.command("doctor")
@json_option
@asynchronous
async def command(as_json: bool) -> None:
    """Check the config, database, sandbox, model and tokens, and say why messages were ignored. Exits 1 on a fault."""
    start_logging(Secrets(), logging.CRITICAL)  # The findings say it all.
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
