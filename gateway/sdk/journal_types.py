"""`sayso.journal_types`: the entries, inputs and sessions that a store keeps, gathered for a store's author."""

from ...core.contracts.attachments import Attachment
from ...core.contracts.calls import Status, ToolCall, ToolSpec
from ...core.contracts.ids import new_id
from ...core.contracts.inbox import Alarm, Ask, Input, Note, Settled, Stop
from ...core.contracts.journal import (
    Began,
    Cleared,
    Direct,
    Ended,
    Entry,
    Mark,
    Notice,
    Parked,
    Reply,
    Result,
    Resumed,
    Said,
    Snapshot,
    Stamped,
    Started,
    Summary,
)
from ...core.contracts.people import Address, Person
from ...core.contracts.sessions import Session
from ...core.contracts.turns import Coding, Ending, HandlerCall, KeptResult, Lineage, Outcome, Source, Tally, Turn, Wait
from ...core.contracts.usage import Usage

__all__ = [
    "Address",
    "Alarm",
    "Ask",
    "Attachment",
    "Began",
    "Cleared",
    "Coding",
    "Direct",
    "Ended",
    "Ending",
    "Entry",
    "HandlerCall",
    "Input",
    "KeptResult",
    "Lineage",
    "Mark",
    "Note",
    "Notice",
    "Outcome",
    "Parked",
    "Person",
    "Reply",
    "Result",
    "Resumed",
    "Said",
    "Session",
    "Settled",
    "Snapshot",
    "Source",
    "Stamped",
    "Started",
    "Status",
    "Stop",
    "Summary",
    "Tally",
    "ToolCall",
    "ToolSpec",
    "Turn",
    "Usage",
    "Wait",
    "new_id",
]
