"""The tables in which questions keep their records."""

from ....core.contracts.verbatim import Verbatim
from ....core.questions.table import QUESTIONS
from ....core.store.table import Table
from ....core.store.upkeep import PartOf

MESSAGES = Table(
    "question_message", Verbatim, kept=PartOf(QUESTIONS.kind), on_erase_person="nothing personal", on_restore="kept"
)
"""The id of the message that has a question's buttons. By the question's id, and scoped to it."""

TABLES = (QUESTIONS, MESSAGES)
