"""The tools that ask: one for models, and a hidden one for code. Also the turns in which a model may ask."""

from collections.abc import Sequence

from ..contracts.people import Address, is_errand
from ..contracts.tools import Context, Output, Tool, ToolError
from ..contracts.turns import Turn
from ..tools.declare import tool
from .questions import Questions
from .wording import MAX_OPTIONS


def someone_can_answer(turn: Turn) -> bool:
    """Whether a person reads this turn in a chat, or its program has said that it answers.

    All the turns that people start in a chat agree on this, so the list of tools stays the same, and cached.
    """
    is_watched = turn.source is None or turn.source.kind == "process"
    if not is_watched or turn.lineage.unattended or is_errand(turn.person.id):
        return False
    return turn.lineage.program_answers or not turn.quiet


def models_tool(questions: Questions) -> Tool:
    async def ask_user(context: Context, question: str, options: tuple[str, ...] = ()) -> Output:
        if context.turn.lineage.program_answers:
            return await questions.ask(context, question, options, None)
        if context.session.address is None:
            raise ToolError("Nobody is here to answer. Use your own judgment.")
        return await questions.ask(context, question, options, context.session.address)

    ask_user.__doc__ = (
        "Ask the person what you need to go on, and wait. "
        f"Up to {MAX_OPTIONS} short options become buttons; they can also type. Not for approval."
    )
    return tool("safe", read_only=True)(ask_user)


def codes_tool(questions: Questions) -> Tool:
    @tool("safe", read_only=True, hidden=True)
    async def put_question(
        context: Context, question: str, options: Sequence[str], lifetime: float | None, chat: Address | None
    ) -> Output:
        address = chat or context.session.address
        return await questions.ask(context, question, options, address, for_code=True, lifetime=lifetime)

    return put_question
