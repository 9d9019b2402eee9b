"""Lets sessions work in drafts: the hooks that ask about them, and `/draft`."""

from ....core.drafts.asking.aftermath import DROP, Aftermath
from ....core.drafts.asking.cards import DraftCards
from ....core.drafts.asking.cut_off import CutOff
from ....core.drafts.asking.holding import HOLD_OVER, forget_hold
from ....core.drafts.asking.question import Asking
from ....core.drafts.asking.tools import DraftTools
from ....core.drafts.drafts import DRIVER
from ....core.drafts.notices import Telling
from ....core.tools.process import PROCESS_GONE
from ...daemon.app import App
from .command import DraftCommand


def install(app: App) -> None:
    drafts, hooks = app.drafts, app.hooks
    draft_cards = DraftCards(drafts, app.cards)
    asking, aftermath, telling = Asking(drafts, draft_cards), Aftermath(drafts, draft_cards), Telling(drafts)
    hooks.tools.add(*DraftTools(drafts).tools())
    hooks.drivers.add(DRIVER, asking.drive)
    hooks.alarms.add(DROP, aftermath.drop)
    hooks.alarms.add(HOLD_OVER, asking.after_hold)
    hooks.alarms.add(PROCESS_GONE, asking.after_process)
    hooks.needed_first.add(asking.needed_first)
    hooks.on_step.add(draft_cards.retract_outdated, aftermath.after_step, telling.obstacle)
    hooks.on_turn_end.add(asking.after_turn)
    hooks.on_stop.add(aftermath.stop, forget_hold)
    hooks.prompt_layers.add("draft", telling.prompt_layer)
    hooks.before_model.add(telling.news)
    cut_off = CutOff(drafts)
    hooks.after_cut_off.add(cut_off.outcome)
    hooks.on_turn_stop.add(cut_off.stop)

    command = DraftCommand(app)
    app.commands.add("draft", "Show the agent's draft, ask to apply it, or drop it", "[apply|discard]")(command.answer)
    hooks.on_close.add(command.close)
