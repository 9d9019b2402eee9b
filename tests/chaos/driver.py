"""One round: new servers and a new home, a storm, and then calm in which everything must come right."""

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass

from tests.chaos.checker import check
from tests.chaos.fleet import Fleet
from tests.chaos.people import People
from tests.chaos.story import Story
from tests.chaos.weather import Weather
from tests.standins.discord import Discord
from tests.standins.matrix import Matrix
from tests.standins.model import Model
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram

PLATFORMS = {kind.name: kind for kind in (Telegram, Slack, Discord, Matrix)}
_TICK = 0.1
_BACKLOG = 12
"""People stop writing while this many requests are open, so the load follows the machine's speed."""
_LONGEST_LIFE = 15.0
_QUIET = 2.0


@dataclass
class Round:
    """The seed fixes every choice. What a fault strikes still depends on timing."""

    story: Story
    fleet: Fleet
    people: People
    weather: Weather
    model: Model
    rng: random.Random

    async def live(self, *, writing):
        """One tick of the people's time. Returns the verdict so far."""
        self.people.look()
        verdict = check(self.story)
        for _ in range(min(2, _BACKLOG - len(verdict.open)) if writing else 0):
            await self.people.write(verdict.open)
        await self.people.ask_again(verdict.failed)
        await self.people.decide()
        self.model.requests.clear()
        self.model.bodies.clear()
        await asyncio.sleep(_TICK)
        return verdict

    async def storm(self, during):
        """People and faults, for as long as the coroutine `during` runs."""
        self.weather.stormy = True
        async with asyncio.TaskGroup() as group:
            ending = group.create_task(during)
            group.create_task(self._fleet_faults(ending))
            while not ending.done():
                await self.live(writing=True)
                if self.rng.random() < 0.08:
                    await self.weather.gust()
        self.weather.stormy = False

    async def _fleet_faults(self, ending):
        while self.fleet.faults and not (await asyncio.wait([ending], timeout=self.rng.uniform(3, 30)))[0]:
            name = self.rng.choice(list(self.fleet.faults))
            self.story.faults[name] += 1
            await self.fleet.faults[name](self.rng)

    async def kills(self, count):
        """Half strike while a call to a server is in flight, and half at some moment shortly after one.

        Applying a draft is over too soon for that, so with drafts every third kill lies in wait for it.
        """
        for number in range(count):
            due, dead = asyncio.Event(), asyncio.Event()
            delay = self.rng.choice((0, self.rng.uniform(0, 0.15)))

            async def strike(due=due, dead=dead, delay=delay):
                due.set()
                if not delay:
                    await dead.wait()

            if self.story.drafts and number % 3 == 2:
                await self._next_applying()
            else:
                self.weather.after(self.rng.randint(1, 160), strike)
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(due.wait(), _LONGEST_LIFE)
                await asyncio.sleep(delay)
            with self.story.cutting():
                await self.fleet.kill(self.rng)
            dead.set()
            self.story.faults["kills"] += 1
            if self.story.drafts and self.fleet.is_applying:
                self.story.faults["kills while a draft was being applied"] += 1
            await self.fleet.start()

    async def _next_applying(self):
        """Wait until some moment in the applying of a draft, other than one that the last kill cut off."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_LIFE):
                for wanted in (False, True):
                    while self.fleet.is_applying != wanted:
                        await asyncio.sleep(0.001)
                await asyncio.sleep(self.rng.uniform(0, 0.01))

    async def calm(self, patience):
        """The verdict once it has been clean for a while, or has not changed for `patience` seconds."""
        last, since = None, 0.0
        while True:
            await self.fleet.start()  # It refuses to start on a full disk.
            verdict = await self.live(writing=False)
            if (state := (verdict.violations, verdict.counts)) != last:
                last, since = state, time.monotonic()
            if time.monotonic() - since > (patience if verdict.violations else _QUIET):
                return verdict


@contextlib.asynccontextmanager
async def staged(folder, make_fleet, seed, on=("telegram", "slack", "discord")):
    """A `Round` whose fleet is up and has answered everyone once."""
    async with contextlib.AsyncExitStack() as stack:
        model = await stack.enter_async_context(Model())
        platforms = [await stack.enter_async_context(PLATFORMS[name]()) for name in on]
        fleet = make_fleet(folder, model, platforms)
        story = Story(platforms, fleet.drafts)
        stack.push_async_callback(fleet.close)
        people = People(story, fleet.workspace, random.Random(f"people {seed}"))
        weather = Weather(story, model, random.Random(f"weather {seed}"))
        stage = Round(story, fleet, people, weather, model, random.Random(seed))
        await fleet.start()
        await until(lambda: all(platform.listening for platform in platforms), lambda: fleet.log)
        await people.greet()
        assert not (greeted := await stage.calm(60)).violations, f"{greeted.violations}\n{fleet.log}"
        yield stage


async def final_verdict(stage, folder, patience=60):
    """Also writes the transcripts into the folder."""
    verdict = await stage.calm(patience)
    verdict.counts += stage.story.faults
    for refusal in stage.model.refused:
        verdict.broke("refused", f"model: {refusal}")
    if "Traceback" in stage.fleet.log:
        verdict.broke("traceback", "see the daemon's log")
    lines = (
        f"{platform.name} {m.place.chat}/{m.place.thread} {m.id} {m.text[:300]!r} {list(m.files)}\n"
        for platform in stage.story.platforms
        for m in platform.sent
    )
    (folder / "transcripts.txt").write_text("".join(lines))
    return verdict


async def play(folder, make_fleet, *, seed, kills, on, patience=60):
    """Returns the checker's `Verdict`."""
    async with staged(folder, make_fleet, seed, on) as stage:
        await stage.storm(stage.kills(kills))
        return await final_verdict(stage, folder, patience)
