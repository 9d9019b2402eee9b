"""Questions as people and programs meet them: in chats and over HTTP. `core/questions/` asks and settles them."""

from collections.abc import Iterable

from ....core.contracts.questions import QUESTION_EXPIRY
from ....core.contracts.tools import Tool
from ....core.loop.engine import Run
from ....core.questions import for_code
from ....core.questions.table import ANSWER_ARRIVED
from ....core.questions.tools import codes_tool, models_tool, someone_can_answer
from ...daemon.app import App


def install(app: App) -> None:
    questions, hooks = app.questions, app.hooks
    ask_user = models_tool(questions)

    async def where_someone_can_answer(run: Run) -> Iterable[Tool]:
        has_its_own = ask_user.name in run.agent.tools
        return [ask_user] if someone_can_answer(run.turn) and not has_its_own else []

    hooks.tool_sources.add(where_someone_can_answer)
    hooks.tools.add(codes_tool(questions))
    hooks.drivers.add(for_code.DRIVER, for_code.report_answer)
    hooks.alarms.add(QUESTION_EXPIRY, questions.expire)
    hooks.alarms.add(ANSWER_ARRIVED, questions.finish_answer)
    hooks.on_stop.add(questions.cancel)
    hooks.on_turn_end.add(questions.cancel_abandoned)
    hooks.on_clock_check.add(questions.set_timers_right)
