"""The chaos checker on two gateways and two workers: `python -m tests.gateway.cluster.chaos SEED ROUNDS`."""

import asyncio
import contextlib
import sys
import tempfile
from functools import partial
from pathlib import Path

from deploy.cluster import servers
from tests.chaos.driver import final_verdict, staged
from tests.chaos.fleet import configured
from tests.gateway.cluster.fleet import Cluster
from tests.standins.server import until

NAMES = ("gateway1", "gateway2", "worker1", "worker2")


class Fleet:
    """Its faults are played in turn, so that even a short run has each of them."""

    faults = {}
    drafts = False

    def __init__(self, postgres, database, temporal, folder, model, platforms):
        daemon, self.workspace = configured(folder, model, platforms)
        self.cluster = Cluster(daemon, postgres, database, temporal)
        self.close, self._victims = self.cluster.close, ("worker", "gateway") * 1000

    @property
    def log(self):
        return self.cluster.log

    async def start(self):
        self.cluster.launch(*NAMES)

    async def kill(self, rng):
        role, *self._victims = self._victims
        await (await self._one(role, rng)).kill()

    async def freeze(self, role, rng):
        with (await self._one(role, rng)).frozen():
            await asyncio.sleep(rng.uniform(7, 10))

    async def _one(self, role, rng):
        """A worker that holds a session, or a gateway that is active. Any will do if none turns up."""
        nodes = [node for node in self.cluster.nodes.values() if node.role == role]

        def active():
            return [node for node in nodes if any(map(node.active, ("telegram", "slack", "discord")))]

        with contextlib.suppress(AssertionError):
            nodes = await until(self.cluster.working if role == "worker" else active, timeout=10)
        return rng.choice(nodes)


async def play(folder, postgres, database, temporal, *, seed, rounds):
    """Each round has every fault once, in an order that the seed gives. Returns the checker's verdict."""
    async with staged(folder, partial(Fleet, postgres, database, temporal), seed) as stage:
        fleet, rng = stage.fleet, stage.rng
        faults = {
            "kills of a worker and then a gateway": partial(stage.kills, 2),
            "frozen workers": partial(fleet.freeze, "worker", rng),
            "frozen gateways": partial(fleet.freeze, "gateway", rng),
            "restarts of Temporal": partial(fleet.cluster.restart, temporal),
            "restarts of PostgreSQL": partial(fleet.cluster.restart, postgres),
        }

        async def trouble():
            for _ in range(rounds):
                for name in rng.sample(list(faults), len(faults)):
                    await fleet.cluster.start(*NAMES)
                    await asyncio.sleep(rng.uniform(1, 4))
                    with stage.story.cutting():
                        await faults[name]()
                    stage.story.faults[name] += 1

        await stage.storm(trouble())
        return await final_verdict(stage, folder)


@contextlib.asynccontextmanager
async def own_servers():
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as other:
        postgres, temporal = servers.Postgres(Path(one)), servers.Temporal(Path(other))
        try:
            yield await asyncio.gather(postgres.start(), temporal.start())
        finally:
            postgres.stop()
            temporal.stop(crash=True)


async def main(seed, rounds):
    folder = Path(tempfile.mkdtemp(prefix="sayso-chaos-"))
    async with own_servers() as (postgres, temporal):
        verdict = await play(folder, postgres, postgres.url(), temporal, seed=seed, rounds=rounds)
    print(dict(verdict.counts), *verdict.violations, f"Logs and transcripts are in {folder}", sep="\n")
    return bool(verdict.violations)


if __name__ == "__main__":
    sys.exit(asyncio.run(main(*map(int, sys.argv[1:]))))
