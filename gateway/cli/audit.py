"""`sayso audit`: who asked for what, who approved it, and what came of it."""

import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, get_args

import click

from ...config.fields import qualified_id, seconds
from ...config.hosts import Host
from ...config.load import load
from ...core.clock.zone import on_the_clock
from ...core.contracts.calls import Status, ToolCall
from ...core.contracts.tools import Action
from ...core.contracts.traffic import HostTraffic
from ...core.loop.endings import describe
from ...core.policy.audit import Audited, is_with, read_audit
from ..access.people import terminals_zone
from ._shared import asynchronous, opened_store, print_rows

_TABLE_ROWS = 50
_HOSTS_IN_A_ROW = 3


def moment(text: str) -> float:
    try:
        when = datetime.fromisoformat(text.strip())
    except ValueError:
        try:
            return time.time() - float(seconds(text))
        except ValueError:
            raise ValueError(f"{text!r} is not a time; write it like 24h, 7d, 2031-04-30 or 2031-04-30T09:00") from None
    return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()


@click.command("audit")
@click.option("--person", type=qualified_id, metavar="ID", help="Only calls that this person asked for.")
@click.option("--approver", type=qualified_id, metavar="ID", help="Only calls that this person approved or denied.")
@click.option("--tool", default="*", metavar="NAME", help="Only this tool. `*` stands for any text.")
@click.option("--verdict", type=click.Choice(get_args(Action)), help="Only this answer of the gate.")
@click.option(
    "--result", type=click.Choice([*get_args(Status), "approved", "running", "superseded"]), help="Only this outcome."
)
@click.option("--instance", metavar="AGENT/ID", help="Only this instance, such as main/telegram:1001.")
@click.option("--session", metavar="ID", help="Only this session.")
@click.option(
    "--host",
    type=Host.parse,
    metavar="HOST",
    help="Only commands that tried to reach this host, such as *.example.org.",
)
@click.option("--since", type=moment, metavar="TIME", help="From this UTC time, or this long ago, such as 7d.")
@click.option("--until", type=moment, metavar="TIME", help="Before this UTC time, or this long ago.")
@click.option(
    "--limit", type=click.IntRange(1), help=f"The newest this many. By default {_TABLE_ROWS}; with --json, all."
)
@click.option("--json", "--jsonl", "as_json", is_flag=True, help="Print whole records as JSON Lines.")
@asynchronous
async def command(limit: int | None, as_json: bool, **filters: Any) -> None:
    """List the calls that reached the gate, newest first."""
    rows, count = [], 0
    async with opened_store(config := load()) as store:
        zone = await terminals_zone(config, store)
        async for record in read_audit(store, **filters):
            if count == (limit or (None if as_json else _TABLE_ROWS)):
                click.echo(f"These are the newest {count}. --limit shows more.", err=True)
                break
            count += 1
            if as_json:
                click.echo(json.dumps(_exported(record)))
            else:
                rows.append(_row(record, filters["host"], zone))
    if not as_json:
        print_rows(rows, as_json=False, empty="No call matches.")
    if any(row["call"].endswith("…") for row in rows):
        click.echo("A call that ends in … is shortened. --json shows it whole.", err=True)


def _time(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")


def _exported(record: Audited) -> dict[str, Any]:
    fields = asdict(record)
    times = {name: _time(fields[name]) for name in ("at", "decided", "started", "finished")}
    votes = [vote | {"at": _time(vote["at"])} for vote in fields["votes"]]
    return fields | times | {"arguments": record.parsed_arguments, "votes": votes}


def _row(record: Audited, wanted: Host | None, zone: str) -> dict[str, str]:
    return {
        f"time ({zone})": f"{on_the_clock(record.at, zone):%Y-%m-%d %H:%M:%S}",
        "requester": record.requester,
        "call": describe(ToolCall(record.id, record.tool, record.arguments), 50),
        "verdict": f"{record.verdict} ({record.rule})" if record.rule else record.verdict,
        "decided by": ", ".join(vote.person for vote in record.votes) or "-",
        "result": record.result,
        "hosts": _hosts(record.traffic, wanted),
    }


def _hosts(traffic: Sequence[HostTraffic], wanted: Host | None) -> str:
    """The host that was asked for comes first, and then those that were sent most."""
    ordered = sorted(traffic, key=lambda each: (not (wanted and is_with(wanted, each)), -each.sent))
    named = [_with_host(each) for each in ordered[:_HOSTS_IN_A_ROW]]
    if len(ordered) > len(named):
        named.append(f"and {len(ordered) - len(named)} more in --json")
    return ", ".join(named) or "-"


def _with_host(traffic: HostTraffic) -> str:
    facts = [f"{traffic.sent:,} bytes sent"] if traffic.connections else []
    if traffic.refused:
        facts.append("refused")
    if traffic.failed:
        facts.append("failed")
    return f"{Host(traffic.host, None if traffic.port == 443 else traffic.port)} ({', '.join(facts)})"
