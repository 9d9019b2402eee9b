"""What the model and the chat are told of drafts."""

from dataclasses import dataclass

from ..contracts.calls import ToolCall
from ..contracts.inbox import Note
from ..contracts.journal import Mark, Notice, Parked
from ..contracts.outgoing import Text
from ..contracts.store import Ingest, Op, Send
from ..loop.engine import LoopStep, Run
from ..text.markup import escape
from ..tools.names import CHANGING_TOOLS
from .drafts import Drafts
from .workplace import InDraft

GUIDANCE = """\
You work in a private draft of the workspace: edit, run, test and commit freely. When you have answered, \
one card asks a person to apply all of it, so say that your changes wait for approval. \
/tmp lasts for this session and is never on a card: use it for files that you only need or send."""
NEWS_TOLD = "draft news"
"""The mark that has the time of the latest news which the model has heard."""
_OBSTACLE_TOLD = "no drafts"


@dataclass(frozen=True)
class Telling:
    """The hooks that keep the model and the chat informed."""

    drafts: Drafts

    async def prompt_layer(self, run: Run) -> str:
        context = await run.context(ToolCall("", "", ""))
        can_change_files = any(name in CHANGING_TOOLS for name in await run.tools())
        return GUIDANCE if can_change_files and isinstance(await self.drafts.of(context), InDraft) else ""

    async def news(self, run: Run) -> LoopStep | None:
        """For `Hooks.before_model`: what others have done to the draft since the model last heard."""
        state = await self.drafts.draft_for(run).state()
        session_began = run.state.history[0][1].at if run.state.history else 0.0
        heard = run.state.marks.get(NEWS_TOLD, session_began)
        unheard = [(at, text) for at, text in state.news if at > heard]
        if not unheard:
            return None
        ops: list[Op] = []
        if run.session.address and not run.session.root:
            displaced = (text for at, text in state.displaced if at > heard)
            ops += (Send(run.session.address, Text(f"⚠️ {escape(text)}"), run.session.id) for text in displaced)
        return LoopStep([Notice("\n".join(text for _, text in unheard)), Mark(NEWS_TOLD, unheard[-1][0])], ops)

    async def obstacle(self, run: Run, step: LoopStep) -> list[Op]:
        """For `Hooks.on_step`. With the first card that a draft would have spared, the chat hears why there is none."""
        asks = any(isinstance(entry, Parked) and entry.wait.call.name in CHANGING_TOOLS for entry in step.entries)
        if (
            not asks
            or run.session.kind != "conversation"
            or not run.session.address
            or _OBSTACLE_TOLD in run.state.marks
        ):
            return []
        wants_draft = (
            run.turn.driver == "model" and run.engine.gate.mode(await run.context(ToolCall("", "", ""))) == "draft"
        )
        why = await self.drafts.obstacle(run.workspace) if wants_draft else ""
        if not why:
            return []
        text = f"I can't work in a draft here, so I ask before each step: {escape(why)}."
        text += " `sayso doctor` says how to mend that."
        told = Ingest(run.session.id, Note((Mark(_OBSTACLE_TOLD, True),)))
        return [Send(run.session.address, Text(text), run.session.id), told]
