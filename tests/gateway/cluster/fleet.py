"""Gateways and workers on one home, each a real `sayso run`."""

import asyncio
import contextlib
import re
import signal
import subprocess

from tests.daemon import SAYSO
from tests.standins.server import until

DEADLOCKS_STACK = re.compile(r"^  Traceback .*\n(?:    .*\n)*(?=  temporalio\S+DeadlockError)", re.MULTILINE)


class Node:
    def __init__(self, daemon, name):
        self.daemon, self.name, self.role = daemon, name, name.rstrip("0123456789")
        self.process, self._path, self._start = None, daemon.folder / f"{name}.log", 0
        self._was_frozen = False

    @property
    def log(self):
        return self._path.read_text() if self._path.exists() else ""

    @property
    def log_to_judge(self):
        """Temporal's library takes a freeze during a workflow's step for a deadlock, and tries the step again."""
        return DEADLOCKS_STACK.sub("", self.log) if self._was_frozen else self.log

    @property
    def alive(self):
        return self.process is not None and self.process.poll() is None

    @property
    def said(self):
        """The log since its last start."""
        return self.log[self._start :]

    def active(self, platform="telegram"):
        changes = re.findall(rf"is (no longer )?active for {platform}", self.said)
        return self.alive and changes[-1:] == [""]

    def launch(self):
        # Workers get no platform's token, as in a careful deployment.
        env = {k: v for k, v in self.daemon.env.items() if self.role != "worker" or not k.endswith("_TOKEN")}
        command = [*SAYSO, "run", *([] if self.role == "both" else ["--role", self.role])]
        self._start = len(self.log)
        with self._path.open("ab") as log:
            self.process = subprocess.Popen(
                command, env=env, cwd=self.daemon.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    async def up(self):
        await until(lambda: "Sayso is running" in self.said or not self.alive, lambda: self.log)
        assert self.alive, self.log
        return self

    async def kill(self, number=signal.SIGKILL):
        if self.alive:
            self.process.send_signal(number)
            await asyncio.to_thread(self.process.wait)

    @contextlib.contextmanager
    def frozen(self):
        process, self._was_frozen = self.process, True
        process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            process.send_signal(signal.SIGCONT)


class Cluster:
    """`daemon` gives the home, the config and the environment. It is never started itself."""

    def __init__(self, daemon, postgres, database, temporal):
        self.daemon, self.postgres, self.database, self.temporal = daemon, postgres, database, temporal
        self.queue, self.nodes = database.rpartition("/")[2], {}
        daemon.env["PGPASSWORD"] = postgres.password
        daemon.configure(store={"url": database}, runtime={"temporal": temporal.address, "task_queue": self.queue})

    @property
    def log(self):
        return "".join(f"--- {name}\n{node.log_to_judge}" for name, node in self.nodes.items())

    def launch(self, *names):
        nodes = [self.nodes.setdefault(name, Node(self.daemon, name)) for name in names]
        for node in nodes:
            if not node.alive:
                node.launch()
        return nodes

    async def start(self, *names):
        """A name is a role and a number, such as `worker1`."""
        return await asyncio.gather(*(node.up() for node in self.launch(*names)))

    async def query(self, sql, *values):
        import asyncpg

        connection = await asyncpg.connect(self.database, password=self.postgres.password)
        try:
            return [tuple(row) for row in await connection.fetch(sql, *values)]
        finally:
            await connection.close()

    async def settled(self):
        """Wait until all that was said is handled and every send is noted."""
        work = """SELECT 1 FROM outbox WHERE error = '' UNION SELECT 1 FROM sessions WHERE busy = 1
                  UNION SELECT 1 FROM inbox WHERE due <= extract(epoch FROM now()) + 1"""
        async with asyncio.timeout(60):
            while not self.daemon.has_heard_all or await self.query(work):
                await asyncio.sleep(0.1)

    async def holder(self, lock):
        """The node that holds this advisory lock."""
        from sayso.core.store.postgres_server import lock_key

        names = await self.query(
            "SELECT application_name FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE datname = $1 "
            "AND locktype = 'advisory' AND classid::BIGINT << 32 | objid::BIGINT = $2",
            *(self.queue, lock_key(lock)),
        )
        for node in self.nodes.values():
            if any(name.split()[-1] in node.said for (name,) in names):
                return node
        raise LookupError(f"No node holds the lock {lock!r}")

    async def busy_worker(self):
        ((session,),) = await self.query("SELECT id FROM sessions WHERE busy = 1")
        return await self.holder(f"session {session}")

    async def working(self):
        """The nodes that hold a session in the middle of a turn."""
        found = set()
        for (session,) in await self.query("SELECT id FROM sessions WHERE busy = 1"):
            with contextlib.suppress(LookupError):
                found.add(await self.holder(f"session {session}"))
        return [node for node in self.nodes.values() if node in found]

    async def restart(self, server):
        await asyncio.to_thread(server.stop, crash=True)
        await asyncio.shield(server.start())

    async def close(self):
        await asyncio.gather(*(node.kill() for node in self.nodes.values()))
