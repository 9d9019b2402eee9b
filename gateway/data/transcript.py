"""A whole session, compacted parts included, as Markdown or JSON."""

import json
from dataclasses import replace
from typing import Literal

from ...core.clock.zone import local_time
from ...core.contracts.calls import ToolCall
from ...core.contracts.journal import Direct, Ended, Entry, Notice, Reply, Result, Said, Snapshot, Summary
from ...core.contracts.sessions import Session
from ...core.contracts.store import Store
from ...core.loop.journals import entries
from ...core.store.codec import ENTRY, SESSION
from ...core.text.markup import code, escape, fence, portable, quote

Format = Literal["md", "json"]


async def export(store: Store, session: Session, form: Format, zone: str) -> str:
    """Without the system prompt and the model's reasoning, so that it is fit to post in the session's chat."""
    if form == "json":
        rows = [
            {"seq": seq, **json.loads(ENTRY.dump(_exported(e)))}
            async for seq, e in entries(store, session.id)
            if not isinstance(e, Snapshot)
        ]
        return json.dumps({"session": json.loads(SESSION.dump(session)), "entries": rows}, ensure_ascii=False, indent=1)
    blocks = [f"# Session {session.id} of {escape(session.instance)}"]
    blocks += [block async for _, entry in entries(store, session.id) if (block := _markdown(entry, zone))]
    return portable("\n\n".join(blocks)) + "\n"


def _exported(entry: Entry) -> Entry:
    match entry:
        case Reply():
            return replace(entry, opaque={})
        case Ended():
            return replace(entry, output=portable(entry.output))
    return entry


def _markdown(entry: Entry, zone: str) -> str:
    when = local_time(entry.at, zone)
    match entry:
        case Said():
            files = (f"Attached: {code(file.path)}" for file in entry.attachments)
            return "\n\n".join([f"## {escape(entry.person.label)}, {when}", quote(entry.text), *files])
        case Reply() if entry.text or entry.calls:
            said = [quote(entry.text)] if entry.text else []
            return "\n\n".join([f"## Assistant, {when}", *said, *map(_call, entry.calls)])
        case Direct(call):
            return _call(call)
        case Result():
            return f"Result ({entry.status}):\n\n{fence(entry.content)}"
        case Notice(text) | Ended("failed" | "capped", text) if text:
            return f"## Sayso, {when}\n\n{quote(text)}"
        case Ended("stopped"):
            return "*Stopped.*"
        case Summary(text) if text:
            return f"## Summary of the above, {when}\n\n{quote(text)}"
    return ""


def _call(call: ToolCall) -> str:
    return f"Call to {code(call.name)}:\n\n{fence(call.arguments, 'json')}"
