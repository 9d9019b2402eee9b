"""Joins a forward and its comment, which Telegram and Discord deliver as two messages."""

from dataclasses import dataclass, field

from ...channels.protocol import Inbound, IncomingFile
from ...core.contracts.people import Address

TOGETHER = 3.0
"""The most seconds between a forward and its comment. A client sends both at one press."""
_KEPT = 200


@dataclass(frozen=True, slots=True)
class _Latest:
    sent: float
    went_to: Address | None
    """Where a request was taken up. None for a forward that was only overheard."""
    forwarded: bool
    files: tuple[IncomingFile, ...] = ()


@dataclass(slots=True)
class Forwards:
    """Each sender's latest request or forward in each place. A restart between the two leaves them two messages."""

    _latest: dict[tuple[Address, str], _Latest] = field(default_factory=dict)

    def after_request(self, message: Inbound) -> Address | None:
        """Where the request went that this forward, or this comment on a forward, belongs to. None if there is none.

        In a group, a comment is for the bot only if it says so itself.
        """
        latest = self._just_before(message)
        belongs = latest and (message.forwarded or (latest.forwarded and message.address.private))
        return latest.went_to if latest and belongs else None

    def overheard_files(self, message: Inbound) -> tuple[IncomingFile, ...]:
        """The files of the forwards that were overheard just before this message."""
        latest = self._just_before(message)
        return latest.files if latest else ()

    def note_request(self, message: Inbound, went_to: Address) -> None:
        self._note(message, _Latest(message.sent, went_to, message.forwarded))

    def note_overheard(self, message: Inbound) -> None:
        if message.forwarded:
            self._note(message, _Latest(message.sent, None, True, (*self.overheard_files(message), *message.files)))

    def _just_before(self, message: Inbound) -> _Latest | None:
        latest = self._latest.get((message.address, message.sender.id))
        return latest if latest and abs(message.sent - latest.sent) <= TOGETHER else None

    def _note(self, message: Inbound, latest: _Latest) -> None:
        self._latest.pop(key := (message.address, message.sender.id), None)
        self._latest[key] = latest
        if len(self._latest) > _KEPT:
            del self._latest[next(iter(self._latest))]
