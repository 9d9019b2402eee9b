"""Draws a card from its stored state, the same on every channel."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import get_args

from ....channels.document import CARD_MARK, Block, Span, bold, code_block, paragraph
from ....channels.protocol import Limits, Part
from ....core.contracts.cards import Card, Choice, Need
from ....core.contracts.outgoing import Button
from ....core.text.invisible import visible
from ....core.text.markup import clip

_ROOM_FOR_VERDICT = 500
_NAMES = 200
_GRANTING: dict[Choice, str] = {"session": "Allow for session", "always": "Always allow"}
_ENDINGS = {
    "expired": "⌛ Expired before it was decided.",
    "cancelled": "🚫 Cancelled.",
    "undeliverable": "📭 Undeliverable: nobody who may decide could be reached.",
}


def read_click(data: str) -> tuple[str, Choice] | None:
    """The card and the choice that a button's data names."""
    choice, _, card_id = data.partition(":")
    return next(((card_id, known) for known in get_args(Choice) if known == choice), None)


def fits(card: Card, limits: Limits) -> bool:
    """Whether the whole call fits one message. The answer is the same in every state of the card."""
    if len(card.preview.body) > limits.text:
        return False
    blank = draw(replace(card, state="waiting", votes=(), counts=()), deciding=True)
    return sum(map(limits.measure, blank.blocks)) + _ROOM_FOR_VERDICT <= limits.text


def draw(card: Card, *, deciding: bool, attached: str = "") -> Part:
    """`deciding` adds the buttons. With `attached`, the call is in a file of that name."""
    verdict, body = card.verdict, visible(card.preview.body)
    title = "Approval needed" if card.state == "waiting" else "Approval request"
    blocks = [
        paragraph(f"{CARD_MARK} ", bold(f"{title}: {_tools(card)}"), f" · {card.short_id}"),
        paragraph(_asked(card), tight=True),
        *([paragraph(f"Why: {_line(verdict.reason, 200)}", tight=True)] if verdict.rule else []),
        *(paragraph("⚠️ ", bold(_line(warning, 600)), tight=True) for warning in verdict.assessment.warnings),
        code_block((_start(card) if attached else body) or "(empty)", card.preview.language),
    ]
    if attached:
        blocks.append(paragraph(bold(f"This is only the start. Read all of it in {attached}.")))
    blocks += _waiting(card, deciding) if card.state == "waiting" else _outcome(card)
    return Part(tuple(blocks), _buttons(card) if deciding and card.state == "waiting" else (), card.id)


def _tools(card: Card) -> str:
    """The tools that the card asks about, each named once."""
    following = (follower.call.name for follower in card.wait.followers if follower.digest)
    return ", ".join(dict.fromkeys([card.wait.call.name, *following]))


def _start(card: Card) -> str:
    """What is shown of a call that is too long for the message."""
    return visible(card.preview.summary) or visible(card.preview.body)[:300] + "\n…"


def _line(text: str, length: int) -> str:
    return clip(visible(text), length)


def _asked(card: Card) -> str:
    name, label = _line(card.requester.name, 60), _line(card.wait.turn.label, 80)
    asked = f"Asked by {name} ({card.requester.id})" if name else f"Asked by {card.requester.id}"
    if label:
        asked += f", through {label}"
    return f"{asked}, in {_line(card.instance, 80)}" if card.origin and card.addresses != (card.origin,) else asked


def _buttons(card: Card) -> tuple[Button, ...]:
    granting = [Button(label, f"{choice}:{card.id}") for choice, label in _GRANTING.items() if card.verdict.grants]
    return (Button("Approve", f"approve:{card.id}", "primary"), Button("Deny", f"deny:{card.id}", "danger"), *granting)


def _patterns(card: Card) -> Span:
    return Span(", ".join(map(str, card.verdict.grants)), frozenset({"code"}))


def _approvers(card: Card) -> str:
    return _line(", ".join(vote.person.label for vote in card.votes if vote.choice != "deny"), _NAMES)


def approvals_so_far(card: Card) -> str:
    """Whose approval it needs and how much it has. Empty where any one owner will do."""
    needs = card.verdict.needs
    if needs == (Need(),):
        return ""
    counted = (
        f"{min(count, need.quorum)} of {need.quorum} from "
        + ("the owners" if need.approvers is None else _line(", ".join(need.approvers), _NAMES // len(needs)))
        + ("" if need.self_approve else " (not the requester)")
        for need, count in zip(needs, card.counts or (0,) * len(needs), strict=True)
    )
    return f"Approvals: {'; '.join(counted)}."


def _waiting(card: Card, deciding: bool) -> Iterator[Block]:
    if deciding and card.verdict.grants:
        yield paragraph("The Allow buttons grant the requester: ", _patterns(card))
    if counted := approvals_so_far(card):
        yield paragraph(counted + (f" So far: {_approvers(card)}." if card.votes else ""))
    expires = f"Expires {datetime.fromtimestamp(card.expires, UTC):%d %b %H:%M} UTC."
    yield paragraph(expires if deciding else f"Sent for approval. {expires}")


def _outcome(card: Card) -> Iterator[Block]:
    if card.state == "approved":
        yield paragraph(f"✅ Approved by {_approvers(card)}")
        if label := _GRANTING.get(card.votes[-1].choice):
            yield paragraph(f"{label}: ", _patterns(card), tight=True)
    elif card.state == "denied":
        reason = f": {_line(card.note, 200)}" if card.note else ""
        yield paragraph(f"❌ Denied by {_line(card.votes[-1].person.label, 80)}{reason}")
    elif card.state == "cancelled" and card.note:
        yield paragraph(f"🚫 {_line(card.note, 200)}")
    else:
        yield paragraph(_ENDINGS[card.state])
