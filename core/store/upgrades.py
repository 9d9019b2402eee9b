"""Brings JSON that an earlier release stored into today's shape, as it is read.

Rows are not rewritten, so this also serves a store that another package brings. Each upgrade has a numbered step in
`migrations/` that names the types it covers, and that keeps an earlier release from misreading what is written now.
"""

import json
import re
from collections.abc import Callable
from typing import Any

from ..contracts.sessions import Session, SessionKind

_Fields = dict[str, Any]

_LEAD_TO_TURNS = ("turn", "tally", "wait", "joined", "report_to")
"""The fields through which a stored value holds turns. No other is entered, since it may hold anyone's JSON."""
_SOURCE_LABELS = {
    "task": "the task “(.*)”",
    "job": "the scheduled job (.*)",
    "workflow": "the workflow (.*)",
    "webhook": "the webhook (.*)",
    "review": "background review()",
}
_LINEAGE_OPTIONS = {
    "metadata": "metadata",
    "unattended": "unattended",
    "job": "job",
    "code": "coding",
    "depth": "task_depth",
    "origin": "first_turn",
    "nesting": "prompt_depth",
    "on_behalf": "prompted_by",
}
_TURN_OPTIONS = {
    "joinable": "joinable",
    "typed": "typed_call",
    "role": "role",
    "occurrence": "occurrence",
    "deliver": "deliver",
    "workflow": "workflow_run",
    "focus": "focus",
}


def upgraded(shape: Any, text: str) -> str:
    """`text`, a stored value of that shape, as today's Sayso would have stored it."""
    if shape is Session and '"kind":' not in text:
        return _rewritten(text, _give_session_a_kind)
    if '"options":' in text:
        return _rewritten(text, _give_turns_typed_fields)
    return text


def _rewritten(text: str, upgrade: Callable[[Any], None]) -> str:
    try:
        value = json.loads(text)
        upgrade(value)
    except (ValueError, TypeError, KeyError, AttributeError):
        return text  # No release wrote this. Reading it will say what is wrong.
    return json.dumps(value)


def _give_session_a_kind(session: _Fields) -> None:
    """Up to format 4, a session's kind showed only in its id, its root and its title."""
    session["kind"] = _kind_of(session)


def _kind_of(session: _Fields) -> SessionKind:
    session_id, title = session["id"], session.get("title", "")
    if session_id.startswith("review-"):
        return "review"
    if session.get("root"):
        return "handler" if title == "handler" else "task"
    if session_id.startswith("job-"):
        return "job"
    if session_id.startswith("workflow-"):
        return "workflow"
    if session_id.startswith("held-"):
        return "held"
    if session["instance_id"] == "sayso:access" and not session.get("address"):
        return "admission"
    if re.fullmatch(r"webhook [\w-]+ [0-9a-f]{20,32}", title) and not session.get("address"):
        return "webhook"
    return "conversation"


def _give_turns_typed_fields(value: Any) -> None:
    """Up to format 4, a turn had a `label` and a dictionary of `options`."""
    if isinstance(value, list):
        for item in value:
            _give_turns_typed_fields(item)
    elif isinstance(value, dict):
        turn = value.get("turn")
        if isinstance(turn, dict) and "options" in turn:
            _unpack_options(turn)
        for name in _LEAD_TO_TURNS:
            _give_turns_typed_fields(value.get(name))


def _unpack_options(turn: _Fields) -> None:
    options, label = turn.pop("options"), turn.pop("label", "")
    turn["source"] = _source_of(label) if label else None
    turn["lineage"] = {new: options[old] for old, new in _LINEAGE_OPTIONS.items() if old in options}
    turn.update({new: options[old] for old, new in _TURN_OPTIONS.items() if old in options})
    turn["forgets_history"] = not options.get("history", True)
    if "payload" in options:
        turn["handler"] = {"payload": options["payload"], "session": options["session"]}


def _source_of(label: str) -> _Fields:
    for kind, pattern in _SOURCE_LABELS.items():
        if found := re.fullmatch(pattern, label, re.DOTALL):
            return {"kind": kind, "name": found[1]}
    return {"kind": "task", "name": label}  # A mask hid its words. It still was no turn that the person watched.
