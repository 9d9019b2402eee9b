"""A question as JSON, the same over HTTP and from `sayso ask`."""

from datetime import UTC, datetime
from typing import Any

from ....core.contracts.questions import PosedQuestion


def question_json(question: PosedQuestion) -> dict[str, Any]:
    """A question, as `/questions` shows it."""
    return {
        "id": question.id,
        "state": question.state,
        "text": question.text,
        "options": list(question.options),
        "person": question.person.id,
        "through": question.wait.turn.label,
        "chat": question.address.key if question.address else None,
        "session": question.root,
        "answer": question.answer if question.state == "answered" else None,
        "created": datetime.fromtimestamp(question.created, UTC).isoformat(timespec="seconds"),
        "expires": datetime.fromtimestamp(question.expires, UTC).isoformat(timespec="seconds"),
    }
