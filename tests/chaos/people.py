"""The people: they write, press buttons, and look at what the commands did."""

import asyncio
import copy
import itertools
import re
import time
from collections import defaultdict

from tests.chaos.story import Request, id_on

_KINDS = {"plain": 5, "slow": 3, "long": 1, "file": 1, "card": 5, "task": 2, "job": 1, "reminder": 1, "stranger": 0.5}
_IN_DRAFTS = {"card": "draft", "task": "drafttask"}
"""What is asked in place of these kinds in a story of drafts."""
_LISTED = re.compile(r"(ran\.m\d+\.[ab]) +\+\d")
_PRESS_AGAIN = 3.0
_THREADS = 3


class People:
    def __init__(self, story, workspace, rng):
        self._story, self._workspace, self._rng = story, workspace, rng
        self._ids = itertools.count(1)
        self._pressed = {}
        self._long = {}
        self._noticed = set()

    async def greet(self):
        """Discord tells a bot of no DM that began while it was down, so everyone writes once before the faults."""
        for platform in self._story.platforms:
            for user in (platform.owner, platform.member):
                await self.ask(platform, "plain", user, platform.dm(user))

    async def write(self, unanswered):
        rng = self._rng
        platform, (kind,) = rng.choice(self._story.platforms), rng.choices(list(_KINDS), _KINDS.values())
        user = platform.stranger if kind == "stranger" else rng.choice((platform.owner, platform.member))
        threads = list(dict.fromkeys(m.place for m in platform.sent if m.place.thread))[-_THREADS:]
        places = [platform.dm(user)] if kind in ("job", "reminder") else [platform.dm(user), platform.group(), *threads]
        if kind == "long" and self._long.get(platform) in unanswered:
            kind = "plain"  # Several of them in one answer would go as a file.
        request = await self.ask(platform, kind, user, rng.choice(places))
        if kind == "long":
            self._long[platform] = request.id

    async def ask_again(self, failed):
        """After a visible failure, write once more. The model then also answers what the failed turn was asked.

        With drafts they ask for a change, whose card also shows the work that the failure left in the draft.
        """
        kind = "card" if self._story.drafts else "plain"
        for notice, request in failed.items():
            if notice not in self._noticed:
                self._noticed.add(notice)
                await self.ask(request.platform, kind, request.user, request.place)

    async def ask(self, platform, kind, user, place):
        request_id = f"m{next(self._ids)}"
        words = _IN_DRAFTS if self._story.drafts else {}
        text = {
            "job": f"/schedule in 1s: ASK {request_id} {self._rng.choice(('plain', words.get('card', 'card')))}",
            "reminder": f"/schedule remind in 1s: DONE {request_id} said",
        }.get(kind, f"ASK {request_id} {words.get(kind, kind)}")
        if kind == "file":
            (self._workspace / f"{request_id}.txt").write_text(request_id)
        request = Request(request_id, kind, platform, place, user, self._rng.choice(("Approve", "Approve", "Deny")))
        request.sent_before = frozenset(message.id for message in platform.messages(place))
        self._story.requests[request_id] = request
        self._story.page.append(request)
        if text.startswith("/"):
            await platform.type_command(text, user=user)
        else:
            request.place = await platform.say(text, user=user, place=place, mention=place != platform.dm(user))
            request.channel = place if request.place != place else None
        return request

    def look(self):
        """Note each run of a command and clear away its mark, and see where each conversation went."""
        marks = defaultdict(list)
        for mark in self._workspace.glob("ran.*"):
            marks[mark.name.split(".")[1]].append(mark)
        for request_id, own in marks.items():
            request = self._story.requests[request_id]
            if self._story.drafts:
                self._note_draft(request, own)
            else:
                for mark in own:
                    request.runs.append(request.approved)
                    mark.unlink()
        for request in self._story.page:  # Where Discord fails to open a thread, the answer comes in the channel.
            if request.channel and request.platform.name == "discord":
                if request.platform.messages(request.place):
                    request.channel = None
                elif re.search(rf"\b{request.id}\b", " ".join(request.platform.texts(request.channel))):
                    request.place, request.channel = request.channel, None

    def _note_draft(self, request, marks):
        """Half of a draft is left lying, for the daemon to finish. A whole one is cleared, so that a repeat shows."""
        names, approved = {mark.name for mark in marks}, self._story.shown(request, "Approve")
        request.is_half_applied = any(names < shown for shown in approved)
        if not request.is_half_applied:
            request.runs.append(names in approved)
            for mark in marks:
                request.drafted[mark.name] = mark.read_text()
                mark.unlink()

    async def decide(self):
        """Press the buttons that are showing. A press that reaches no daemon is made again, as a person would."""
        for platform in self._story.platforms:
            for card in copy.deepcopy([message for message in platform.sent if message.is_card and message.buttons]):
                key = platform, card.id
                if platform.listening and self._pressed.get(key, 0) < time.monotonic() and self._rng.random() < 0.3:
                    self._pressed[key] = time.monotonic() + _PRESS_AGAIN
                    await self._press(platform, card)

    async def _press(self, platform, card):
        if " admit " in card.text:
            return await platform.tap(card, "Deny")
        request = self._story.requests[re.search(r"ran\.(m\d+)", card.text)[1]]
        if request.choice == "Deny" and card.place != platform.dm() and self._rng.random() < 0.5:
            self._story.faults["clicks by the unentitled"] += 1
            await platform.tap(card, "Approve", user=self._rng.choice((platform.member, platform.stranger)))
            await asyncio.sleep(0.05)
        self.look()
        request.approved = request.choice == "Approve"
        if self._story.drafts:  # The first request on the card decides for all of them.
            self._story.draft_cards[id_on(card)] = (request.choice, set(_LISTED.findall(card.text)))
        for _ in range(self._rng.choice((1, 1, 2))):
            await platform.tap(card, request.choice)
