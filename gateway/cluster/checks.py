"""What `sayso doctor` says about PostgreSQL, Temporal and the shared volume."""

import os
from collections.abc import Iterator

from ...channels.protocol import Finding
from ...config.load import Config, ConfigError
from ...core.contracts.store import StoreError
from ...core.store.sql import SqlStore
from ..daemon.storage import open_store, require_cluster_extra
from .volume import fault

_SHARE = "Mount one volume, with working file locks, at the same path on every machine."


async def findings(config: Config) -> list[Finding]:
    settings = config.settings
    if not settings.store.is_postgres:
        return [Finding(False, "[runtime] temporal needs a PostgreSQL store.", "Run `sayso migrate --to URL`.")]
    try:
        require_cluster_extra("asyncpg", *(["temporalio"] if settings.runtime.temporal else []))
    except ConfigError as error:
        return [Finding(False, str(error))]
    found, running = await _postgres(config)
    if settings.runtime.temporal:
        found.append(await _temporal(config))
        if running is not None:
            found += [*_processes(running), *_volume(config, running)]
    return found


async def _postgres(config: Config) -> tuple[list[Finding], list[str] | None]:
    from ...core.cluster.lease import nodes

    sql = "SELECT current_setting('server_version'), current_setting('synchronous_commit'), current_setting('fsync')"
    try:
        store = await open_store(config)
        assert isinstance(store, SqlStore)
        try:
            ((version, *durability),), running = await store.database.read(sql), await nodes(store.database)
        finally:
            await store.close()
    except StoreError as error:
        return [Finding(False, str(error), "Check [store] url and PGPASSWORD, and that the server runs.")], None
    found = [Finding(True, f"PostgreSQL {version.split()[0]} answers.")]
    if "off" in durability:
        found.append(Finding(False, "PostgreSQL can lose commits in a crash.", "Turn fsync and synchronous_commit on."))
    return found, [node for node in running if not node.startswith("command@")]


async def _temporal(config: Config) -> Finding:
    from ...core.cluster.temporal import connect

    try:
        await connect(settings := config.settings.runtime, config.env, "doctor")
    except ConfigError as error:
        return Finding(False, str(error), "Check [runtime], and that the server runs.")
    return Finding(True, f"Temporal answers at {settings.temporal}.")


def _processes(running: list[str]) -> Iterator[Finding]:
    for role in ("gateway", "worker"):
        count = sum(node.startswith((f"{role}@", "both@")) for node in running)
        fix = "" if count > 1 else f"To outlast a machine's loss, have two: `sayso run --role {role}`."
        # With nothing running, the cluster is merely stopped.
        yield Finding(bool(count) or not running, f"Running as a {role}: {count}.", fix)


def _volume(config: Config, running: list[str]) -> Iterator[Finding]:
    if faults := [text for node in running if (text := fault(config.home, node))]:
        yield Finding(False, f"{config.home} is not shared: {'; '.join(faults)}.", _SHARE)
    elif running:
        yield Finding(True, f"{config.home} is shared with every running process.")
    else:
        yield Finding(True, f"No process is running, so it is unknown whether {config.home} is shared.", _SHARE)
    for name, agent in config.settings.agents.items():
        for folder in filter(None, (agent.dir, agent.workspace)):
            if folder.exists() and os.stat(folder).st_dev != os.stat(config.home).st_dev:
                yield Finding(True, f"{folder}, of the agent {name}, is not on the home's volume.", _SHARE)
