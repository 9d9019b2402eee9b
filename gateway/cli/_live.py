"""`sayso doctor --live`: runs the check until it ends or is interrupted, and prints what it found."""

import asyncio
import json
import signal
from dataclasses import asdict
from itertools import groupby

import click

from ...channels.protocol import Finding
from ...config.load import load
from ...core.text.invisible import printable
from ..doctor.live.reaching import live_check
from ..doctor.live.results import CantCheck, Report
from ._findings import print_finding

INTERRUPTED = 130
"""The exit code after Ctrl+C, as shells give it."""
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


async def check_live(owners: tuple[str, ...], wait: int, gateway: str | None, *, as_json: bool) -> int:
    """Returns the exit code."""
    try:
        report = await live_check(load(), owners, wait, gateway, _tell, _stop_on_signals())
    except CantCheck as error:
        raise click.ClickException(printable(str(error))) from None
    if as_json:
        click.echo(json.dumps({"ok": report.ok} | asdict(report), ensure_ascii=False, indent=2))
    else:
        _print_table(report)
        click.echo("\nFor a bug report. Secrets, people and home folders are left out:\n")
        click.echo(_to_paste(report))
    return INTERRUPTED if report.interrupted else int(not report.ok)


def _tell(line: str) -> None:
    """On standard error, so that standard output can be saved and shared as it is."""
    try:
        click.secho(printable(line), err=True, dim=True)
    except OSError:  # The terminal has closed, and the check must still clean up.
        return


def _stop_on_signals() -> asyncio.Event:
    """An event that the first signal sets. A second Ctrl+C ends the process, which is as safe as any crash."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()

    def stopped() -> None:
        stop.set()
        loop.remove_signal_handler(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        _tell("Stopping, and cleaning up. Ctrl+C again leaves that to Sayso.")

    for number in _SIGNALS:
        loop.add_signal_handler(number, stopped)
    return stop


def _print_table(report: Report) -> None:
    subjects = max(len(result.subject) for result in report.results) + 2
    steps = max(len(result.step) for result in report.results) + 2
    for subject, results in groupby(report.results, lambda result: result.subject):
        click.echo()
        for place, result in enumerate(results):
            lead = ("" if place else subject).ljust(subjects) + result.step.ljust(steps)
            finding = Finding(result.outcome != "failed", result.text, result.fix)
            print_finding(finding, lead, skipped=result.outcome == "skipped")
    tried = sum(result.outcome != "skipped" for result in report.results)
    verdict = f"{report.failures} of {tried} steps failed." if report.failures else "No step failed."
    click.secho(f"\n{'The check was stopped. ' if report.interrupted else ''}{verdict}", bold=True)


def _to_paste(report: Report) -> str:
    """A block of code in Markdown, so that nothing in an error's text is drawn or pings anyone."""
    lines = ["sayso doctor --live" + (" (stopped early)" if report.interrupted else "")]
    lines.append("; ".join(f"{name}: {fact}" for name, fact in report.facts.items()))
    for subject, group in groupby(report.results, lambda result: result.subject):
        results = list(group)
        passed = [f"{result.step} {result.seconds:g}s" for result in results if result.outcome == "ok"]
        lines += [f"{subject}: ok: {', '.join(passed)}"] if passed else []
        others = (result for result in results if result.outcome != "ok")
        for (outcome, text), alike in groupby(others, lambda result: (result.outcome, result.text)):
            lines.append(f"{subject}: {outcome}: {', '.join(result.step for result in alike)}: {text}")
    return "\n".join(["```text", *lines, "```"])
