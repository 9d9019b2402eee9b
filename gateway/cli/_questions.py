"""Shows a question on the terminal and reads the answer, even while standard input is a pipe."""

from typing import Any

import click

from ...core.questions.wording import are_numbered
from ._keys import harmless, read_line


def question_text(question: dict[str, Any]) -> str:
    options = question["options"]
    marks = [f"{number}." if are_numbered(options) else "•" for number in range(1, len(options) + 1)]
    lines = ["Question:", *(f"  │ {line}" for line in question["text"].splitlines())]
    return harmless("\n".join([*lines, *(f"  {mark} {option}" for mark, option in zip(marks, options, strict=True))]))


async def answer_at_the_terminal(question: dict[str, Any]) -> str | None:
    """What the person types. None if they end the input in place of an answer."""
    click.echo(question_text(question), err=True)
    return await read_line("Your answer: ")
