"""Whether an owner may comment on a draft, and with which rights the agent then revises it."""

from dataclasses import dataclass, replace

from .....core.contracts.cards import Card
from .....core.contracts.people import Person, reader_of
from .....core.contracts.turns import Turn
from .....core.drafts.drafts import AGENTS_OWN
from .....core.loop.engine import Run
from .....core.tools.names import EDITING_TOOLS
from ....daemon.app import App

_FOR_ANOTHERS_DRAFT = (
    *EDITING_TOOLS,
    "list_files",
    "read_file",
    "search_files",
    "send_file",
    "shell",
    "skill_view",
    "task",
    "web_fetch",
    "web_search",
)
"""The tools that use no login of their person's, and leave nothing that later acts in that person's name."""


@dataclass(frozen=True, slots=True)
class Terms:
    """What one owner's comments on one card would mean."""

    closed: str = ""
    """A sentence, if the card takes none."""
    is_anothers: bool = False
    """A member or an errand has worked on the draft, or it is in a member's private chat."""
    makes_an_author: bool = False
    """Only someone else could approve the revised draft."""


async def terms_for(app: App, card: Card, run: Run, owner: Person) -> Terms:
    if card.state != "waiting":
        return Terms("This card no longer waits, so it takes no comments.")
    if _outermost_turn(card).driver not in AGENTS_OWN:
        return Terms(
            "A workflow or a program waits for this card, and it can't take comments. Deny the card with a reason."
        )
    is_anothers = await _is_anothers(app, card, run)
    needs = app.cards.needs_once_revised(card, protected=is_anothers)
    makes_an_author = not all(need.self_approve for need in needs)
    if makes_an_author and not await app.cards.can_reach(run.session, card, owner, needs):
        return Terms(
            "A comment would make you an author, and nobody else could approve the draft then. Approve it as it is, "
            "or deny it with a reason."
        )
    return Terms(is_anothers=is_anothers, makes_an_author=makes_an_author)


def revising_turn(card: Card, owner: Person, terms: Terms) -> Turn:
    """The owner's own turn, since the words are theirs. It keeps the narrower terms of the work that left the draft.

    So a webhook's revision can schedule nothing, and is told in the webhook's thread.
    """
    work = _outermost_turn(card)
    is_unattended = work.source is not None and work.source.kind not in ("task", "process")
    lineage = replace(work.lineage, first_turn="", task_depth=0, coding=None, revises_anothers_draft=terms.is_anothers)
    return replace(
        work.child(),
        person=owner,
        source=work.source if is_unattended else None,
        lineage=lineage,
        tools=tuple(filter(work.may_use, _FOR_ANOTHERS_DRAFT)) if terms.is_anothers else work.tools,
        quiet=work.quiet,
        role=work.role,
    )


def _outermost_turn(card: Card) -> Turn:
    """A task's card is part of the work that started the task."""
    turn = card.wait.turn
    while turn.report_to:
        turn = turn.report_to.turn
    return turn


async def _is_anothers(app: App, card: Card, run: Run) -> bool:
    """The card's requester alone doesn't tell, since an owner can ask for a card about anyone's draft."""
    work, chat = _outermost_turn(card), run.session.address
    if work.lineage.revises_anothers_draft or work.sender:
        return True
    authors = (await app.drafts.draft_for(run).state()).authors
    people = filter(None, (work.person, *authors, reader_of(chat) if chat else None))
    roles = {(await app.people.current(person)).role for person in people}
    return roles != {"owner"}
