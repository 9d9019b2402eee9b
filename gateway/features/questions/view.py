"""Draws a question from its stored state, the same on every channel."""

from collections.abc import Iterator
from dataclasses import replace

from ....channels.document import CARD_MARK, Block, bold, paragraph
from ....channels.protocol import Limits, Part
from ....channels.split import split
from ....core.contracts.outgoing import Button
from ....core.contracts.questions import PosedQuestion
from ....core.questions.questions import is_for_owners
from ....core.questions.wording import are_numbered
from ....core.text.invisible import visible
from ....core.text.markup import clip

_BUTTON = "answer"
_ROOM_FOR_ENDING = 600
_ENDINGS = {
    "expired": "⌛ Expired before it was answered.",
    "cancelled": "🚫 Cancelled.",
    "undeliverable": "📭 This question could not be delivered, so it was closed.",
}


def read_click(data: str) -> tuple[str, int] | None:
    """The question and the place of the option that a button's data names."""
    match data.split(":"):
        case [kind, question_id, place] if kind == _BUTTON and place.isdecimal() and len(place) < 4:
            return question_id, int(place)
    return None


def is_quoted(question: PosedQuestion, quote: str) -> bool:
    """Whether a message that someone replied to is this question. A line that names its author may come first."""
    return any(f"· {question.short_id}" in line for line in quote.splitlines()[:2])


def draw(question: PosedQuestion, limits: Limits) -> list[Part]:
    """The question's messages, of which there is usually one. Only the last changes with the question's state."""
    room = min(_ROOM_FOR_ENDING, limits.text // 2)
    *earlier, last = split(_body(question), limits.text - room, limits.measure)
    ending = split([_ending(question)], room, limits.measure)[0]
    options = question.options if question.state == "waiting" else ()
    buttons = tuple(Button(_as_text(label), f"{_BUTTON}:{question.id}:{place}") for place, label in enumerate(options))
    return [*map(Part, earlier), Part((*last, *ending), buttons, question=question.id)]


def _body(question: PosedQuestion) -> Iterator[Block]:
    """What a model wrote is plain text, quoted under a heading that is Sayso's own."""
    whom = ""
    if question.address and not question.address.private:
        whom = (
            " for an owner" if is_for_owners(question) else f" for {_line(question.person.name or question.person.id)}"
        )
    source = question.wait.turn.source
    through = f", from {_line(source.label)}" if source else ""
    yield paragraph("❓ ", bold(f"Question{whom}{through}"), f" · {question.short_id}")
    lines = (line for line in _as_text(question.text).splitlines() if line.strip())
    yield replace(paragraph("\n".join(lines)), quoted=True)
    numbered = are_numbered(question.options)
    for number, option in enumerate(question.options, 1):
        yield replace(paragraph(_as_text(option), tight=number > 1), prefix=f"{number}. " if numbered else "• ")


def _ending(question: PosedQuestion) -> Block:
    is_private = question.address is None or question.address.private
    if question.state == "waiting":
        write = "write your answer" if is_private else "reply to this message"
        return paragraph(f"Choose one, or {write}." if question.options else f"{write.capitalize()}.")
    if question.state != "answered":
        return paragraph(_ENDINGS[question.state])
    person = question.answered_by
    by = f" by {_line(person.name or person.id)}" if person and not is_private else ""
    return paragraph(f"💬 Answered{by}" + (f": {_as_text(question.answer)}" if question.answer else "."))


def _line(text: str) -> str:
    return _as_text(clip(visible(text), 60))


def _as_text(text: str) -> str:
    """Only a card has its mark, as in any other message."""
    return text.replace(CARD_MARK, "🔒")
