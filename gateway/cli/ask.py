"""`sayso ask`: one question and one answer, for scripts."""

import asyncio
import contextlib
import json
import sys
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from ...config.decoding import NotText, decode
from ...core.contracts.cards import APPLY_DRAFT
from ...core.contracts.ids import new_id
from ...core.contracts.sessions import Session
from ..inbound.routing import local_place
from ._cards import CardPrompter, note
from ._daemon import Api, api
from ._keys import can_ask, harmless
from ._shared import asynchronous, json_option, load_with_flags, max_iterations_option, yolo_option

MAX_STDIN = 1_000_000
_EXIT = {"done": 0, "failed": 1, "waiting": 3, "capped": 4, "stopped": 130}


@click.command("ask")
@click.argument("text", nargs=-1)
@click.option("--agent", help="Ask this agent, in its own workspace.")
@click.option("--id", "instance_id", help="Use this instance's files, and go on with its history.")
@click.option("--session", help="Go on with the session of this name or id.")
@click.option("--payload", is_flag=True, help="Give the input, as JSON, to the agent's handler.")
@click.option("--wait", is_flag=True, help="With no terminal, wait for a card to be decided in chat or over HTTP.")
@json_option
@yolo_option
@max_iterations_option
@asynchronous
async def command(
    text: tuple[str, ...],
    agent: str | None,
    instance_id: str | None,
    session: str | None,
    payload: bool,
    wait: bool,
    as_json: bool,
    yolo: bool,
    max_iterations: int | None,
) -> None:
    """Ask once and print the answer. Piped input is added to TEXT.

    It works in the current folder unless --agent or --id is given, and starts afresh unless --session or --id is.
    Exit codes: 0 answered, 1 failed, 2 bad usage, 3 a call needs approval, 4 a limit was reached, 130 stopped.
    """
    config, place = load_with_flags(yolo=yolo), local_place(agent, instance_id, Path.cwd())
    body = _input(" ".join(text), payload) | {
        "session": session or ("" if instance_id else f"ask {new_id()}"),
        "workspace": place.workspace,
        "max_iterations": max_iterations,
        "questions": can_ask(),
    }
    try:
        async with api(config, model=True) as call:
            if yolo and call.lasting:
                raise click.UsageError("--yolo can't change the policy of the daemon that is running.")
            last, shown = await _answer(call, place, body, wait, shows_answer=sys.stdout.isatty() and not as_json)
    except asyncio.CancelledError:  # Ctrl-C
        sys.exit(_EXIT["stopped"])
    if as_json:
        click.echo(json.dumps(last, ensure_ascii=False, indent=2))
    elif "error" in last:
        note(f"Error: {last['error']}")
    elif "data" in last:
        _print(json.dumps(last["data"], ensure_ascii=False, indent=2))
    elif last.get("output") and last["output"] != shown:
        _print(last["output"])
    if not as_json:
        _tell_of_the_draft(last, alone=not call.lasting)
    sys.exit(_EXIT[last["status"]])


def _print(output: str) -> None:
    print(harmless(output) if sys.stdout.isatty() else output, flush=True)


def _tell_of_the_draft(last: dict[str, Any], *, alone: bool) -> None:
    """The answer was written before its draft was decided, so it can't say what became of that.

    `alone` says that no daemon runs, in which a card could go on waiting.
    """
    way_back = f"To go on in the draft and be asked about it again, add --session {last['session']} to the command."
    tries = [call for call in last.get("tool_calls", []) if call["name"] == APPLY_DRAFT]
    if not tries:
        if alone and any(card["tool"] == APPLY_DRAFT for card in last.get("approvals", [])):
            note(f"The draft is kept. {way_back}")
    elif tries[-1]["status"] == "ok":
        note(tries[-1]["result"])
    else:
        note(f"The draft was not applied. {tries[-1]['result']}")
        if last["status"] == "stopped" or tries[-1]["status"] in ("expired", "undeliverable", "blocked", "error"):
            note(way_back)


def _input(text: str, is_payload: bool) -> dict[str, Any]:
    piped = b"" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.buffer.read(MAX_STDIN + 1)
    if len(piped) > MAX_STDIN:
        raise click.UsageError(f"The piped input is over the limit of {MAX_STDIN:,} bytes; name the file instead.")
    try:
        parts = [part for part in (text, decode(piped).plain.rstrip()) if part.strip()]
        message = "\n\n".join(part for part in parts if part != "-").encode().decode()
        if message:
            return {"payload": json.loads(message)} if is_payload else {"message": message}
    except NotText as problem:
        raise click.UsageError(f"The piped input {problem}.") from None
    except UnicodeError:
        raise click.UsageError("The input is not UTF-8 text.") from None
    except ValueError as error:
        raise click.UsageError(f"The payload is not valid JSON: {error}.") from None
    raise click.UsageError("Give some TEXT, or pipe it in.")


async def _answer(
    call: Api, place: Session, body: dict[str, Any], wait: bool, *, shows_answer: bool
) -> tuple[dict[str, Any], str]:
    """The request's result, or its state once a card holds it up that can't be decided here.

    With `shows_answer`, an answer that comes before its draft's card is printed at once, and is given too.
    """
    shown = ""
    path = f"/agents/{quote(place.agent, safe='')}/{quote(place.instance_id, safe='').replace('.', '%2E')}"
    asker = CardPrompter(call, wait)
    try:
        async with contextlib.aclosing(call.events(path, body)) as events:
            async for name, data in events:
                asker.stop = f"/requests/{data['id']}/stop" if "id" in data else asker.stop
                if shows_answer and name == "status" and data.get("output", shown) != shown:
                    shown = data["output"]
                    _print(shown)
                if name == "step" and data["activity"] and sys.stderr.isatty():
                    note(f"· {data['activity']}")
                if name == "result":
                    break
                if name == "status" and not await asker.goes_on(data["approvals"], data["questions"]):
                    break
        return data, shown
    except asyncio.CancelledError:
        if asker.stop:
            _tell_of_the_draft(await call("POST", asker.stop), alone=False)
        raise
    finally:
        await asker.close()
