"""An answer as a model or an agent's code is given it."""

from collections.abc import Sequence

from ..contracts.journal import Notice, Said
from ..contracts.questions import PosedQuestion
from ..text.cuts import cut
from .wording import option_meant

_REPEATED = 500
"""The characters of a typed answer that the call's result repeats, so that it is clear which question it answers."""


def words_of(message: Sequence[Said | Notice]) -> str:
    """The text of a message, which may have come in several parts."""
    return "\n".join(part.text for part in message if isinstance(part, Said) and part.text.strip()).strip()


def result_of_choice(question: PosedQuestion, option: str) -> str:
    return option if question.for_code else f"They chose: {option}"


def result_of_message(question: PosedQuestion, message: Sequence[Said | Notice]) -> str:
    """A model reads the message itself after this result. Code gets only the result, so that names the files."""
    words = words_of(message)
    option = option_meant(words, question.options)
    if question.for_code:
        files = (file for part in message if isinstance(part, Said) for file in part.attachments if not file.voice)
        return "\n".join(filter(None, [option or words, *(f"[Attached file: {file.path}]" for file in files)]))
    if option:
        return result_of_choice(question, option)
    if not words:
        return "They answered with the message that follows."
    return f"They wrote: {cut(words, _REPEATED, 'Their whole message follows.')}"


def in_short(question: PosedQuestion, message: Sequence[Said | Notice]) -> str:
    """What the question's own message shows of a typed answer."""
    words = words_of(message)
    if words:
        return option_meant(words, question.options) or words
    return "a voice note" if has_voice(message) else "a file"


def has_voice(message: Sequence[Said | Notice]) -> bool:
    return any(file.voice for part in message if isinstance(part, Said) for file in part.attachments)
