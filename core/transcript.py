"""A whole session, compacted parts included, as Markdown or JSON."""

import json
from collections.abc import AsyncIterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import Literal

from core.contracts import messages as m
from core.contracts.store import Store
from core.markup import code, escape, fence, portable, quote
from core.store.codec import ENTRY, SESSION

Format = Literal["md", "json"]
_PAGE = 500


def is_conversation(session: m.Session) -> bool:
    """Not a task or a review, which have a root, nor a job's or a workflow's session, whose ids have a prefix."""
    return not session.root and session.id.isalnum()


async def entries(store: Store, session_id: str, start: int = 0) -> AsyncIterator[tuple[int, m.Entry]]:
    """A page at a time, so that a long journal holds up no other session."""
    while page := await store.journal(session_id, start, _PAGE):
        for item in page:
            yield item
        start = page[-1][0] + 1


async def export(store: Store, session: m.Session, form: Format = "md") -> str:
    """Without the system prompt and the model's reasoning, so that it is fit to post in the session's chat."""
    if form == "json":
        rows = [
            {"seq": seq, **json.loads(ENTRY.dump(_exported(e)))}
            async for seq, e in entries(store, session.id)
            if not isinstance(e, m.Snapshot)
        ]
        return json.dumps({"session": json.loads(SESSION.dump(session)), "entries": rows}, ensure_ascii=False, indent=1)
    blocks = [f"# Session {session.id} of {escape(session.instance)}"]
    blocks += [block async for _, entry in entries(store, session.id) if (block := _markdown(entry))]
    return portable("\n\n".join(blocks)) + "\n"


def _exported(entry: m.Entry) -> m.Entry:
    match entry:
        case m.Reply():
            return replace(entry, opaque={})
        case m.Ended():
            return replace(entry, output=portable(entry.output))
    return entry


def _markdown(entry: m.Entry) -> str:
    when = f"{datetime.fromtimestamp(entry.at, UTC):%Y-%m-%d %H:%M} UTC"
    match entry:
        case m.Said():
            files = (f"Attached: {code(file.path)}" for file in entry.attachments)
            return "\n\n".join([f"## {escape(entry.person.label)}, {when}", quote(entry.text), *files])
        case m.Reply() if entry.text or entry.calls:
            said = [quote(entry.text)] if entry.text else []
            return "\n\n".join([f"## Assistant, {when}", *said, *map(_call, entry.calls)])
        case m.Direct(call):
            return _call(call)
        case m.Result():
            return f"Result ({entry.status}):\n\n{fence(entry.content)}"
        case m.Notice(text) | m.Ended("failed" | "capped", text) if text:
            return f"## Sayso, {when}\n\n{quote(text)}"
        case m.Ended("stopped"):
            return "*Stopped.*"
        case m.Summary(text) if text:
            return f"## Summary of the above, {when}\n\n{quote(text)}"
    return ""


def _call(call: m.ToolCall) -> str:
    return f"Call to {code(call.name)}:\n\n{fence(call.arguments, 'json')}"
