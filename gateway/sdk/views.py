"""Requests as JSON, the same over HTTP and from `sayso ask`."""

from typing import Any

from ...core.contracts.events import Working, Wrote
from ...core.text.markup import unescape
from ..features.approvals.as_json import card_json
from ..features.questions.as_json import question_json
from .requests import RequestStatus
from .results import CallMade, calls_made


def status_json(request: RequestStatus) -> dict[str, Any]:
    """A request's status, as `/requests/{id}` shows it."""
    head = {"id": request.ticket, "session": request.session}
    outcome = request.outcome
    if outcome is None:
        status = "waiting" if request.is_asking else "running"
        asked = {"approvals": [*map(card_json, request.cards)], "questions": [*map(question_json, request.questions)]}
        answered = {} if request.answer is None else {"output": request.answer}
        return {**head, "status": status, "url": f"/requests/{request.ticket}", **asked, **answered}
    calls = [_call_json(call) for call in calls_made(outcome)]
    body = {"status": outcome.ending, "output": outcome.output, "iterations": outcome.iterations, "tool_calls": calls}
    if outcome.ending == "failed":
        body["error"] = plain_error(outcome.output)
    if request.data is not None:
        body["data"] = request.data
    return head | body


def _call_json(call: CallMade) -> dict[str, Any]:
    """One of a result's `tool_calls`."""
    shown = {"name": call.name, "arguments": call.arguments, "status": call.status, "result": call.result}
    if call.full_result_in:
        shown["full_result_in"] = call.full_result_in
    return shown


def plain_error(markdown: str) -> str:
    """Sayso's account of a failure, as plain text with no warning sign."""
    return unescape(markdown.removeprefix("⚠️ "))


def event_json(update: RequestStatus | Working | Wrote) -> tuple[str, dict[str, Any]]:
    """A streamed event's name and data."""
    if isinstance(update, Wrote):
        return "text", {"text": update.text}
    if isinstance(update, Working):
        return "step", {"activity": update.activity}
    name = "result" if update.outcome else "status"
    return name, status_json(update)
