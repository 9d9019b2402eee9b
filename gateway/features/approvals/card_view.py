"""Draws a card from its stored state, the same on every channel."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import get_args

from ....channels.document import CARD_MARK, Block, Span, bold, code_block, paragraph
from ....channels.protocol import Limits, Part
from ....core.clock.zone import local_time
from ....core.contracts.cards import Card, Choice, Need, Verdict, offer_in_words
from ....core.contracts.listing import BETWEEN_PIECES
from ....core.contracts.outgoing import Button
from ....core.contracts.people import Address, is_errand, reader_of
from ....core.loop.engine import Engine
from ....core.text.invisible import visible
from ....core.text.markup import clip
from ...outbound.abridging import DETAILS, FULL, Attached, Detail, attached, outline, warning_lines
from .card_background import Background

_START = 300
_ROOM_FOR_VERDICT = 500
_NAMES = 200
_RULES = 300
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


async def readers_zone(engine: Engine, card: Card, address: Address) -> str:
    """The zone for the card in this chat: that of the person whose private chat it is, else the requester's."""
    reader = reader_of(address) or card.requester
    return engine.zone_of(await engine.directory.current(reader))


def review_link(card: Card, console: str) -> str:
    """The address of the page that reviews the card's draft, if it has one. Within the console, `console` is empty."""
    return f"{console}#/review/{card.id}" if card.listing else ""


def fits(card: Card, background: Background, limits: Limits, review: str) -> bool:
    """Whether the whole call fits one message. The answer is the same in every state of the card."""
    if len(card.preview.body) > limits.text:
        return False
    blank = draw(replace(card, state="waiting", votes=(), counts=()), deciding=True, zone="UTC", review=review)
    return _size(blank, limits) + background.least_size(limits) + _ROOM_FOR_VERDICT <= limits.text


def draw(card: Card, *, deciding: bool, zone: str, review: str) -> Part:
    """The card with the whole call on it, and no background yet. `deciding` adds the buttons, and `review` a link."""
    call = code_block(visible(card.preview.body) or "(empty)", card.preview.language)
    return _draw(card, [*_link(card, review), call], FULL, deciding, zone)


def draw_in_outline(card: Card, *, deciding: bool, zone: str, review: str) -> Part:
    """A draft's card with only the start of each list, for where its review is a click away."""
    pointer = paragraph(bold("The diff is too long to show here. Read it in the review."))
    call = [*_link(card, review), *_follower(card), code_block(_own_outline(card)), pointer]
    return _draw(card, call, FULL, deciding, zone)


def draw_above_review(card: Card, *, deciding: bool, zone: str) -> Part:
    """A draft's card without its lists and its diff, which the page has below it."""
    return _draw(card, _follower(card), FULL, deciding, zone)


def draw_with_file(
    card: Card, background: Background, limits: Limits, *, deciding: bool, zone: str, review: str
) -> tuple[Part, Attached]:
    """The card in as much detail as one message has room for, and the file that has the rest."""
    preview, warnings = card.preview, card.verdict.assessment.warnings
    name = f"draft-{card.short_id}.diff" if preview.outline else f"{card.short_id}.txt"
    # A draft can be larger than any upload. A single call that is, can't be delivered, and so is refused.
    most = limits.file_out if preview.outline else None
    file = attached(name, preview, warnings if preview.outline else (), most)
    kept_free = background.least_size(limits)
    for detail in DETAILS:
        start = outline(preview, detail) or visible(preview.body[:_START]) + "\n…"
        call = [code_block(start, "" if preview.outline else preview.language), paragraph(bold(_pointer(card, file)))]
        part = _draw(card, [*_link(card, review), *call], detail, deciding, zone)
        if _size(part, limits) + kept_free <= limits.text:
            break
    if detail is not FULL and not preview.outline:
        file = attached(name, preview, warnings, most)
    return part, file


def with_background(part: Part, background: Background, limits: Limits | None = None) -> Part:
    """The drawn card with as much of its background as there is room for, between who asked and what for."""
    blocks = background.fitted(limits, limits.text - _size(part, limits)) if limits else background.whole()
    if not blocks:
        return part
    title, asked, following, *rest = part.blocks
    return replace(part, blocks=(title, asked, *blocks, replace(following, tight=False), *rest))


def _draw(card: Card, call: Sequence[Block], detail: Detail, deciding: bool, zone: str) -> Part:
    verdict = card.verdict
    title = "Approval needed" if card.state == "waiting" else "Approval request"
    blocks = [
        paragraph(f"{CARD_MARK} ", bold(f"{title}: {_subject(card)}"), f" · {card.short_id}"),
        paragraph(_asked(card), tight=True),
        *(paragraph(line, tight=True) for line in _why(verdict, detail)),
        *(paragraph("⚠️ ", bold(line), tight=True) for line in warning_lines(verdict.assessment.warnings, detail)),
        *call,
        *([paragraph(f"With a picture: {_line(card.preview.picture.path, 80)}")] if card.preview.picture else []),
        *(_waiting(card, deciding, detail, zone) if card.state == "waiting" else _outcome(card, detail)),
    ]
    return Part(tuple(blocks), _buttons(card) if deciding and card.state == "waiting" else (), card.id)


def _link(card: Card, review: str) -> list[Block]:
    """In a chat the link goes once the card is decided. On Slack, that edit would give it a preview."""
    is_shown = review.startswith("#") or (review and card.state == "waiting")
    return [paragraph(Span("Review the draft", url=review), tight=True)] if is_shown else []


def _follower(card: Card) -> list[Block]:
    """All of the call that is to follow a draft."""
    return [code_block(visible(card.preview.body.partition(BETWEEN_PIECES)[0]))] if card.has_follower else []


def _own_outline(card: Card) -> str:
    """The outline of a draft, without the call that is to follow it."""
    sections = card.preview.outline[1:] if card.has_follower else card.preview.outline
    return outline(replace(card.preview, outline=sections), FULL)


def _why(verdict: Verdict, detail: Detail) -> Iterator[str]:
    """The rules' reasons, and the names of the rules that these have no room for."""
    if not verdict.rule:
        return
    reasons = _line(verdict.reason, min(200, detail.words))
    yield f"Why: {reasons}"
    names = (f"“{ground.name}”" for ground in verdict.grounds if ground.action == "ask" and ground.name)
    if left_out := ", ".join(name for name in names if name not in reasons):
        yield f"Other rules that ask: {_line(left_out, min(_RULES, detail.words))}"


def _size(part: Part, limits: Limits) -> int:
    return sum(map(limits.measure, part.blocks))


def _subject(card: Card) -> str:
    """What the card asks about, with each tool named once."""
    following = list(dict.fromkeys(follower.call.name for follower in card.wait.followers if follower.digest))
    if card.preview.title:
        return ", then ".join([card.preview.title, *following])
    return ", ".join(dict.fromkeys([card.wait.call.name, *following]))


def _pointer(card: Card, file: Attached) -> str:
    if file.shortfall:
        return f"⚠️ {file.shortfall} The rest is unreviewed, unless you read the card in the web console."
    if card.preview.outline:
        return f"Read all of it, with the diff, in {file.name}."
    return f"This is only the start. Read all of it in {file.name}."


def _line(text: str, length: int) -> str:
    return clip(visible(text), length)


def _asked(card: Card) -> str:
    turn, name = card.wait.turn, _line(card.requester.name, 60)
    asked = f"Asked by {name} ({card.requester.id})" if name else f"Asked by {card.requester.id}"
    sender = turn.sender if is_errand(card.requester.id) else None
    if sender:  # Its id says nothing more.
        asked = f"Asked by {_line(sender.label, 80)}"
    if turn.source and turn.source != sender:
        asked += f", through {_line(turn.label, 80)}"
    return f"{asked}, in {_line(card.instance, 80)}" if card.origin and card.addresses != (card.origin,) else asked


def _buttons(card: Card) -> tuple[Button, ...]:
    granting = [Button(label, f"{choice}:{card.id}") for choice, label in _GRANTING.items() if card.verdict.grants]
    return (Button("Approve", f"approve:{card.id}", "primary"), Button("Deny", f"deny:{card.id}", "danger"), *granting)


def _patterns(card: Card, detail: Detail) -> Span:
    patterns = offer_in_words(card.verdict.grants)
    return Span(patterns if detail is FULL else clip(patterns, detail.words), frozenset({"code"}))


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


def _waiting(card: Card, deciding: bool, detail: Detail, zone: str) -> Iterator[Block]:
    if deciding and card.verdict.grants:
        yield paragraph("The Allow buttons grant the requester: ", _patterns(card, detail))
    if counted := approvals_so_far(card):
        yield paragraph(counted + (f" So far: {_approvers(card)}." if card.votes else ""))
    expires = f"Expires {local_time(card.expires, zone)}."
    yield paragraph(expires if deciding else f"Sent for approval. {expires}")


def _outcome(card: Card, detail: Detail) -> Iterator[Block]:
    if card.state == "approved":
        yield paragraph(f"✅ Approved by {_approvers(card)}")
        if label := _GRANTING.get(card.votes[-1].choice):
            yield paragraph(f"{label}: ", _patterns(card, detail), tight=True)
    elif card.state == "denied":
        reason = f": {_line(card.note, min(200, detail.words))}" if card.note else ""
        yield paragraph(f"❌ Denied by {_line(card.votes[-1].person.label, 80)}{reason}")
    elif card.state == "cancelled" and card.note:
        yield paragraph(f"🚫 {_line(card.note, 200)}")
    else:
        yield paragraph(_ENDINGS[card.state])
