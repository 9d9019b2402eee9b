"""Lets sessions work in drafts: the hooks that ask about them, and `/draft`."""

from ...core.contracts.turns import Turn
from ...core.drafts.aftermath import DROP, Aftermath
from ...core.drafts.asking import Asking
from ...core.drafts.cut_off import CutOff
from ...core.drafts.draft_cards import DraftCards
from ...core.drafts.drafts import DRIVER
from ...core.drafts.telling import Telling
from ...core.drafts.tools import DraftTools
from ...core.loop.drivers import direct
from ...core.text.markup import escape
from ..daemon.app import App
from ..inbound.commands import Answer, Invocation
from .unattended_drafts import ask_again


def install(app: App) -> None:
    drafts, hooks = app.drafts, app.hooks
    draft_cards = DraftCards(drafts, app.cards)
    asking, aftermath, telling = Asking(drafts, draft_cards), Aftermath(drafts, draft_cards), Telling(drafts)
    hooks.tools.add(*DraftTools(drafts).tools())
    hooks.drivers.add(DRIVER, asking.drive)
    hooks.alarms.add(DROP, aftermath.drop)
    hooks.needed_first.add(asking.needed_first)
    hooks.on_step.add(draft_cards.retract_outdated, aftermath.after_step, telling.obstacle)
    hooks.on_turn_end.add(asking.after_turn)
    hooks.on_stop.add(aftermath.stop)
    hooks.prompt_layers.add("draft", telling.prompt_layer)
    hooks.before_model.add(telling.news)
    cut_off = CutOff(drafts)
    hooks.after_cut_off.add(cut_off.outcome)
    hooks.on_stop.add(cut_off.stop)

    @app.commands.add("draft", "Show the changes that wait for approval, or drop them", "[discard]")
    async def draft(call: Invocation) -> Answer:
        option = call.text.strip().lower()
        if option == "discard":
            return Answer(ops=[call.ask(Turn(call.person, driver="call"), direct("discard_draft", "{}"))])
        if option.startswith("apply "):
            return await ask_again(app, call, call.text.split()[1].strip("`"))
        if option and option != "apply":
            return Answer("Send /draft to see the draft, or /draft discard to drop it.")
        workspace = app.engine.agents[call.session.agent].workspace_of(call.session)
        standing = await drafts.draft_of(call.session, workspace).standing()
        if standing.has_changes or standing.is_stale:
            cards = await draft_cards.waiting(call.session.id)
            retracted = [op for card in cards for op in await app.cards.retract(card.id, "It is shown again below.")]
            return Answer(ops=[*retracted, call.ask(Turn(call.person, driver=DRIVER))])
        why = await drafts.obstacle(workspace)
        return Answer(f"There are no drafts here: {escape(why)}." if why else "The draft has no changes.")
