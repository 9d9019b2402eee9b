"""What `sayso doctor` looks at. It takes no lock and wakes no session, so a daemon may be running."""

import asyncio
import contextlib
import shlex
import shutil
import time
from collections.abc import AsyncIterator, Awaitable
from typing import get_args

import httpx

from ...channels.platforms import PLATFORMS
from ...channels.protocol import Finding
from ...config.load import Config, ConfigError, load, overridden
from ...core.clock.zone import local_time
from ...core.contracts.store import Store, StoreError
from ...core.sandbox.protection.guard import close_left_open
from ...core.store.integrity import Damaged
from ...core.store.mounts import network_file_system
from ...core.text.markup import clip
from ..access.people import People, terminals_zone
from ..daemon.lock import HomeBusy, lock_home
from ..daemon.service_file import System, service_file
from ..daemon.storage import NOTHING_LASTS, open_store
from ..daemon.throwaway import throwaway_app
from ..daemon.wiring import known_secrets
from ..data import sqlite_file
from ..health.faults import FIXES
from ..health.verdict import unreadable_rows
from ..http.endpoint import find_daemon
from ..inbound.intake import IGNORED
from .browser import check_browser
from .drafts import check_drafts
from .mcp import check_mcp
from .memory import check_memory
from .model_check import check_model
from .network import check_network
from .plugins import check_index, require_plugins
from .sandbox import check_sandbox
from .search import check_search
from .unused import check_unused
from .webhooks import check_webhooks

_LOW_DISK = 200_000_000
_SCAN_SECONDS = 120
_SENDS_NAMED = 3
_RECENT = 7 * 86400


async def checkup() -> AsyncIterator[tuple[str, Finding]]:
    """Each finding with its subject, secrets masked."""
    try:
        config = load()
        require_plugins(config)
    except ConfigError as error:
        for line in str(error).splitlines():
            yield "config", Finding(False, line, "Mend the file, and run this again: the other checks need it.")
        return
    secrets = known_secrets(config)
    secrets.add("PGPASSWORD", config.settings.store.password)
    slow: dict[str, Awaitable[list[Finding]]] = {"model": asyncio.create_task(check_model(config))}
    slow |= {p.name: asyncio.create_task(p.check(config)) for p in PLATFORMS.values() if p.is_set(config)}
    if config.settings.web.search:
        slow["search"] = asyncio.create_task(check_search(config))
    if config.settings.store.is_postgres or config.settings.runtime.temporal:
        from ..cluster.checks import findings as cluster_findings

        slow["cluster"] = asyncio.create_task(cluster_findings(config))
    if not config.settings.runtime.temporal:
        slow["daemon"] = asyncio.create_task(_daemon(config))
    found = {
        "config": _config(config),
        "network": await asyncio.to_thread(check_network, config),
        **await _stored(config),
        "sandbox": await asyncio.to_thread(check_sandbox, config),
        "drafts": await asyncio.to_thread(check_drafts, config),
        "browser": await asyncio.to_thread(check_browser, config),
        "mcp": await asyncio.to_thread(check_mcp, config),
        "service": _stale_services(config),
    }
    for subject, findings in found.items():
        for finding in findings:
            yield subject, secrets.scrub(finding)
    for subject, pending in slow.items():
        for finding in await pending:
            yield subject, secrets.scrub(finding)


def _config(config: Config) -> list[Finding]:
    path, env = config.home / "config.toml", config.home / ".env"
    findings = [Finding(True, f"{path} is valid." if path.exists() else f"There is no {path}, so the defaults hold.")]
    if env.exists() and env.stat().st_mode & 0o077:
        findings.append(Finding(False, "Other users may read .env.", f"Run: chmod 600 {shlex.quote(str(env))}"))
    for name in overridden(config.home):
        findings.append(Finding(True, f"{name} in the environment wins over .env.", "Unset it, if .env is right."))
    if not (config.settings.channels or any(platform.is_set(config) for platform in PLATFORMS.values())):
        findings.append(Finding(True, "No chat platform has a token.", "`sayso setup` adds one."))
    return findings


async def _stored(config: Config) -> dict[str, list[Finding]]:
    path, local = config.home / sqlite_file.NAME, not config.settings.store.url
    try:
        config.home.mkdir(0o700, parents=True, exist_ok=True)
        if local and path.exists():
            await asyncio.to_thread(sqlite_file.verify, path)
        store = await open_store(config)
        try:
            found = {
                "database": [*_database(config), *await _failed_sends(store)],
                "index": await check_index(config, store),
                **await _agents(config, store),
                "memory": await check_memory(config, store),
                "access": await _access(config, store),
                "ignored": await _ignored(config, store),
            }
            if config.settings.store.in_memory:  # This one is empty, and says nothing of the daemon's.
                del found["ignored"]
            found["database"] += [Finding(False, fault.problem, fault.fix) for fault in unreadable_rows(store)]
            return found
        finally:
            await store.close()
    except Damaged as error:
        return {"database": [Finding(False, error.problem, FIXES["damage"])]}
    except (StoreError, ConfigError, OSError) as error:
        fix = "Check the disk and the permissions."
        return {"database": [Finding(False, str(error), fix if local else "Check store.url and the server.")]}


def _database(config: Config) -> list[Finding]:
    path, free = config.home / sqlite_file.NAME, shutil.disk_usage(config.home).free
    if config.settings.store.in_memory:
        findings = [Finding(True, NOTHING_LASTS, "To keep them, remove [store] url. These checks can't see into it.")]
        if path.exists():
            findings.append(Finding(True, f"{path.name} is from before, and is not used."))
    elif config.settings.store.url:
        findings = [Finding(True, "The store at store.url answers.")]
    elif share := network_file_system(path):
        findings = [Finding(False, f"{path} is on a network share ({share}).", "Move Sayso's home to a local disk.")]
    else:
        findings = [Finding(True, f"{path.name} is sound ({path.stat().st_size / 1e6:,.1f} MB).")]
    if free < _LOW_DISK:
        findings.append(Finding(False, f"The disk has {free / 1e6:,.0f} MB left.", "Make room, or set [retention]."))
    return findings


async def _failed_sends(store: Store) -> list[Finding]:
    fix = "The console lists failed sends, and can try them again."
    rows = await store.failed_sends(_SENDS_NAMED + 1)
    findings = [
        Finding(True, f"A message to {row.send.address.key} was not delivered: {clip(row.error, 200)}", fix)
        for row in rows[:_SENDS_NAMED]
    ]
    return [*findings, Finding(True, "Older messages failed too.", fix)] if len(rows) > _SENDS_NAMED else findings


async def _agents(config: Config, store: Store) -> dict[str, list[Finding]]:
    if not find_daemon(config.home):
        with contextlib.suppress(HomeBusy), lock_home(config.home):
            close_left_open(config.home)  # As at any start, before an agent.py is loaded.
    async with throwaway_app(config, store) as app:
        agents, webhooks = app.engine.agents, app.engine.secrets.scrub(await check_webhooks(app))
        unused = await asyncio.to_thread(check_unused, config, agents, app.sandbox.private, app.commands.commands)
    broken = [Finding(False, agent.broken, "Mend it, and reload.") for agent in agents.values() if agent.broken]
    loaded = Finding(True, f"These load: {', '.join(agents)}.")
    return {"agents": broken or [loaded], "webhooks": webhooks, "unused": unused}


async def _access(config: Config, store: Store) -> list[Finding]:
    if owners := await People(config.settings.access, store, ()).owners():
        return [Finding(True, f"Owners: {', '.join(owners)}.")]
    return [Finding(True, "No chat account is an owner yet.", "`sayso setup` or `sayso run` gives a pairing code.")]


async def _ignored(config: Config, store: Store) -> list[Finding]:
    findings, zone = [], await terminals_zone(config, store)
    for note in reversed((await IGNORED.find(store, since=time.time() - _RECENT, limit=10)).values()):
        fix = (
            "`sayso people add ID` lets them in." if "no access" in note.reason else "Mention the bot, or reply to it."
        )
        when = local_time(note.at, zone)
        findings.append(
            Finding(True, f"{when}, {clip(note.sender, 100)} in {note.where}: {note.reason}.", note.fix or fix)
        )
    return findings or [Finding(True, "No message was ignored in the last 7 days.")]


def _stale_services(config: Config) -> list[Finding]:
    findings = []
    for system in get_args(System):
        file = service_file(system, config.home, config.env)
        if file.is_stale():
            problem = f"{file.path} runs `-m gateway.cli`, which no longer exists, so the service can't start."
            fix = f"Run `sayso service install --system {system}`, and then the commands that it prints."
            findings.append(Finding(False, problem, fix))
    return findings


async def _daemon(config: Config) -> list[Finding]:
    if not (endpoint := find_daemon(config.home)):
        return [Finding(True, "It is not running.", "Start it with `sayso run`, or see `sayso service install`.")]
    try:
        # No proxy may see the token.
        async with httpx.AsyncClient(base_url=endpoint.url, headers=endpoint.headers, trust_env=False) as http:
            health = (await http.get("/healthz?scan", timeout=_SCAN_SECONDS)).json()
        channels = health["channels"]
    except (httpx.HTTPError, ValueError, KeyError) as error:
        return [Finding(False, f"Process {endpoint.pid} is not well: {error!r}", "See `sayso logs`, and restart it.")]
    findings = [Finding(True, f"Process {endpoint.pid} answers on {endpoint.url}.")]
    findings += [Finding(False, fault["problem"], fault["fix"]) for fault in health.get("faults", ())]
    for name, state in channels.items():
        if state["ok"]:
            findings.append(Finding(True, f"It last heard from {name} {state['seconds_ago']:.0f} s ago."))
        else:
            text = f"It is not connected to {name}. {state['error']}".strip()
            findings.append(Finding(False, text, FIXES["channel"]))
    for platform in PLATFORMS.values():
        if platform.is_set(config) and platform.name not in channels:
            findings.append(Finding(True, f"It does not run {platform.name}.", "Run `sayso service reload`."))
    return findings
