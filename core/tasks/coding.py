"""A coding turn's prompt, and its report, which is drawn from the journal and not from what the model says."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path

from ..contracts.calls import Status, ToolCall
from ..contracts.ids import new_id
from ..contracts.inbox import Stop
from ..contracts.journal import Began, Direct, Entry, Reply, Result
from ..contracts.people import Person
from ..contracts.store import Op
from ..contracts.tools import ToolError
from ..contracts.turns import Coding, Lineage, Turn, Wait
from ..loop.engine import Run
from ..loop.hooks import TurnEnd
from ..loop.inputs import stops
from ..loop.journals import entries
from ..sandbox.view import real
from ..text.markup import clip, code
from ..tools.names import CHANGING_TOOLS, EDITING_TOOLS
from ..workspace.undo import remains
from ..workspace.undo.changes import Changes
from ..workspace.undo.recorder import Recorder
from ..workspace.undo.trees import is_folder
from .children import TASKS

ROLE = """\
This is a coding task. Work in this order:
1. Read. Find the code that matters, its conventions and how it is tested, before you change anything.
2. Plan. Say in a few lines what you will change.
3. Edit. Make the smallest change that does the whole job, in the code's own style. Prefer patch_file.
4. Verify. Run the tests or the program, and mend what fails. Never weaken a test to make it pass.
Don't commit or push unless asked. End with what you did, and what you could not verify. \
Sayso lists the files and commands itself."""

_SHOWN = 30
_NEVER_RAN = ("blocked", "denied", "expired", "cancelled", "undeliverable", "skipped")
_REMARKS = {"ok": "", "error": " (failed)", "unknown": " (cut off, outcome unknown)"}

Done = tuple[ToolCall, Status]
Drafted = Callable[[Run], dict[str, tuple[str | None, str | None]]]
"""Gives the entries before and after for each file that the session's draft has changed. It blocks."""


def coding_turn(person: Person, cap: int, since: int) -> Turn:
    """`since` is a number in the journal that is no later than the turn's start."""
    lineage = Lineage(coding=Coding(new_id(), since))
    return Turn(person, lineage=lineage, max_iterations=cap, role=ROLE, joinable=True)


def _own_coding(turn: Turn) -> Coding | None:
    """The `/code` request that this turn reports on. A prompt from a tool's code reports on none."""
    return None if turn.lineage.prompted_by else turn.lineage.coding


async def report(recorder: Recorder, drafted: Drafted, run: Run, turn_end: TurnEnd) -> list[Op]:
    """Report when a coding turn ends. The report covers its tasks, and the turns before a late approval."""
    coding = _own_coding(run.turn)
    if coding is None or run.session.root or turn_end.ending == "waiting":
        return []
    return await _post(recorder, drafted, run, coding, turn_end.entries)


async def stop(
    recorder: Recorder, drafted: Drafted, waits_for_people: Callable[[str], Awaitable[list[Wait]]], run: Run, stop: Stop
) -> list[Op]:
    """Report on work that is stopped while it waits, after the chat has gone on to other turns."""
    if run.session.root:
        return []
    tasks = await TASKS.find(run.engine.store, scope=run.session.id, tag="running")
    turns = [wait.turn for wait in await waits_for_people(run.session.id)] + [t.wait.turn for t in tasks.values()]
    stopped = dict.fromkeys(_own_coding(turn) for turn in turns if stops(stop.person, turn))
    reported_anyway = _own_coding(run.turn) if run.state.tally else None
    ops: list[Op] = []
    for coding in stopped:
        if coding and coding != reported_anyway:
            ops += await _post(recorder, drafted, run, coding, ())
    return ops


async def _post(
    recorder: Recorder, drafted: Drafted, run: Run, coding: Coding, uncommitted: Sequence[Entry]
) -> list[Op]:
    store = run.engine.store
    own = [entry async for _, entry in entries(store, run.session.id, coding.since)]
    done = list(_calls([*own, *uncommitted], coding))
    for task in (await TASKS.find(store, scope=run.session.id, since=own[0].at)).values():
        if task.wait.turn.lineage.coding == coding:
            done += _calls([entry async for _, entry in entries(store, task.id)], coding)
    # A task's changes are kept under the turn that it descends from.
    turns = [entry.turn.id for entry in own if isinstance(entry, Began) and entry.turn.lineage.coding == coding]
    history = recorder.history(workspace := real(run.workspace))
    try:
        records = await asyncio.to_thread(lambda: [history.of_turn(run.session.id, turn) for turn in turns])
        in_draft = await asyncio.to_thread(drafted, run)
    except (OSError, ValueError, ToolError):  # The turn must end even so.
        records, in_draft = [Changes("", gaps=True)], {}
    if in_draft:
        records.append(Changes("", paths=in_draft))
    heading = "Files changed in the draft" if in_draft else "Files changed"
    return run.say(_report(done, [record for record in records if record], workspace, heading))


def _calls(journal: Iterable[Entry], coding: Coding) -> Iterator[Done]:
    mine, calls = False, dict[str, ToolCall]()
    for entry in journal:
        match entry:
            case Began(turn):
                mine = turn.lineage.coding == coding
            case Reply() if mine:
                calls.update((call.id, call) for call in entry.calls)
            case Direct(call) if mine:
                calls[call.id] = call
            case Result(call_id) if call_id in calls:
                yield calls.pop(call_id), entry.status


def _report(done: Iterable[Done], records: Sequence[Changes], workspace: Path, heading: str) -> str:
    files, commands, refused = dict[Path, str](), list[str](), list[str]()
    for call, status in done:
        writes = call.name in EDITING_TOOLS
        if not (subject := _argument(call, "path" if writes else "command")):
            continue
        line = code(clip(subject, 200))
        if status in _NEVER_RAN:
            refused.append(f"{call.name} {line} ({status})")
        elif writes and status in ("ok", "unknown"):
            files[real(workspace / subject)] = _REMARKS[status]
        elif not writes and status in _REMARKS:
            commands.append(line + _REMARKS[status])
    # What the file tools wrote comes last, so that a build's many files can't push it off the list.
    recorded = _recorded(records)
    files = {path: remark for path, remark in recorded.items() if path not in files} | {
        path: remark or recorded.get(path, "") for path, remark in files.items()
    }
    names = [code(clip(str(path).removeprefix(f"{workspace}/"), 200)) + remark for path, remark in files.items()]
    sections = [_section(heading, names), _section("Commands run", commands)]
    if refused:
        sections.append(_section("Not run", refused))
    if any(record.gaps or record.open for record in records):
        sections.append("More files may have changed: /undo has no full record of this work.")
    if any(remains.BACKGROUND in record.remains for record in records):
        sections.append("What its background processes changed, or still change, is not listed.")
    return "\n\n".join(["📋 From the journal", *sections])


def _recorded(records: Iterable[Changes]) -> dict[Path, str]:
    """The files that the records of `/undo` show as changed, whatever changed them, each with a remark."""
    net: dict[str, tuple[str | None, str | None]] = {}
    doubtful: set[str] = set()
    for record in records:
        doubtful.update(record.doubtful)
        for path, (before, after) in record.paths.items():
            net[path] = net.get(path, (before, after))[0], after
    remarks = {}
    for path, (before, after) in sorted(net.items()):
        if before == after or is_folder(after or before):
            continue
        remark = ""
        if before is None:
            remark = " (new)"
        elif after is None:
            remark = " (deleted)"
        if path in doubtful:
            remark += " (perhaps by someone else)"
        remarks[Path(path)] = remark
    return remarks


def _argument(call: ToolCall, name: str) -> str:
    if call.name not in CHANGING_TOOLS:
        return ""
    try:
        return str(json.loads(call.arguments).get(name) or "")
    except (ValueError, AttributeError, RecursionError):
        return ""


def _section(title: str, lines: list[str]) -> str:
    if not lines:
        return f"**{title}:** none"
    more = [f"- and {len(lines) - _SHOWN} more"] if len(lines) > _SHOWN else []
    return "\n".join([f"**{title}**", *(f"- {line}" for line in lines[-_SHOWN:]), *more])
