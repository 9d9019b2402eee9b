"""What happened in one round, as far as people, platforms and the model could see it."""

import contextlib
import math
import re
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.standins.platform import Place, Platform


@dataclass
class Request:
    id: str
    kind: str
    """plain, slow, long, file, card, draft, task, job, reminder or stranger."""
    platform: Platform
    place: Place
    user: str
    choice: str
    """The button that an owner will press, if it raises a card."""
    sent_before: frozenset = frozenset()
    """The ids of the bot's messages that were already in its place."""
    channel: Place | None = None
    """Where it was written, if that was to open a thread."""
    approved: bool = False
    """An owner has pressed Approve."""
    runs: list = field(default_factory=list)
    """For each time that its command ran, whether it had been approved by then.

    In a story of drafts: for each time that its files reached the workspace, whether an approved card had shown them.
    """
    drafted: dict = field(default_factory=dict)
    """The texts of the files that have reached the workspace from its draft, by name."""
    is_half_applied: bool = False
    """The workspace has some of the files that its card showed, but not all."""

    def __str__(self):
        return f"{self.id} ({self.kind}, {self.platform.name} {self.place.chat}/{self.place.thread})"


@dataclass
class Story:
    platforms: list
    drafts: bool = False
    """Whether commands run in drafts. Otherwise the mode is `ask`."""
    draft_cards: dict = field(default_factory=dict)
    """By a card's id: the button that an owner pressed, and the names of the files that the card showed."""
    requests: dict = field(default_factory=dict)
    """By id."""
    page: list = field(default_factory=list)
    """The requests that are still to be judged."""
    prompts: set = field(default_factory=set)
    """For each model call, the ids of the requests that it was shown."""
    faults: Counter = field(default_factory=Counter)
    cuts: list = field(default_factory=list)
    """The start and end of each fault that could leave a Telegram send in doubt."""

    @contextlib.contextmanager
    def cutting(self):
        self.cuts.append(cut := [time.monotonic(), math.inf])
        try:
            yield
        finally:
            cut[1] = time.monotonic()

    def shown(self, request, button):
        """For each draft's card on which this button was pressed: the request's files on it, if there were any."""
        cards = (names for pressed, names in self.draft_cards.values() if pressed == button)
        own = ({name for name in names if name.startswith(f"ran.{request.id}.")} for names in cards)
        return [names for names in own if names]

    def cut_between(self, first, second):
        # A request that left just before the fault may be read just after it.
        return any(began <= second.at and first.at <= ended + 1 for began, ended in self.cuts)

    def turn_page(self):
        """Forget what has been judged, so that a long story costs no more to check than a short one."""
        for record in (self.page, self.prompts, self.faults, self.cuts, *(each.sent for each in self.platforms)):
            record.clear()


def id_on(card):
    return re.search(r" · (\w+)", card.text)[1]


def listing(request):
    """A reply that needs more than one message on its platform."""
    return [f"{request.id} line {n:04} of a listing that is long" for n in range(request.platform.text_limit // 25)]
