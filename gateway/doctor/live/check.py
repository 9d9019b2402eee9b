"""The whole live check. It runs in whichever process has the platforms' connections."""

import asyncio
import platform
from collections.abc import Awaitable
from dataclasses import replace

from ....channels.platforms import PLATFORMS
from ....config.network.programs import PROXY_VARIABLES
from ....core.contracts.people import Address
from ...access.people import ADMITTED
from ...daemon.app import App
from ...daemon.version import version
from ...health.verdict import platform_links
from .chat import ChatCheck
from .model import ModelCheck
from .redacting import Redactor
from .results import CantCheck, Report, Request, Result, Tell


async def run_check(app: App, request: Request, tell: Tell, stop: asyncio.Event) -> Report:
    """Check every platform and the model, side by side. Setting `stop` ends that early, but still cleans up."""
    chats, redact, links = await _owners_chats(app, request), await _redactor(app), platform_links(app)
    checks: list[Awaitable[list[Result]]] = []
    for name in dict.fromkeys((*request.platforms, *links)):
        if name in links:
            checks.append(ChatCheck(app, links[name], chats.get(name), request.wait, tell).run(stop))
        else:
            checks.append(_not_running(app, name))
    results = (
        [] if checks else [Result("chats", "connect", "skipped", "No platform has a token.", "Run `sayso setup`.")]
    )
    model = ModelCheck(app.config, tell)
    results += [result for found in await asyncio.gather(*checks, model.run(stop)) for result in found]
    return Report(
        {name: redact(fact) for name, fact in _facts(app, model.label).items()},
        tuple(replace(result, text=redact(result.text), fix=redact(result.fix)) for result in results),
        interrupted=stop.is_set(),
    )


async def _owners_chats(app: App, request: Request) -> dict[str, Address]:
    """The private chat to use, by platform."""
    chats = {address.room: address for address in await app.people.owners_chats()}
    if unknown := [owner for owner in request.owners if owner not in chats]:
        known = f"Those are {', '.join(chats)}." if chats else "There is none."
        raise CantCheck(f"{unknown[0]} is not an owner on a platform that is set up. {known}")
    chosen: dict[str, Address] = {}
    for room in (*request.owners, *chats):
        chosen.setdefault(chats[room].platform, chats[room])
    return chosen


async def _not_running(app: App, name: str) -> list[Result]:
    if name in app.links:
        return [Result(name, "connect", "skipped", "Another gateway has this platform.", "Name that one in --gateway.")]
    known = PLATFORMS.get(name)
    if known and known.is_set(app.config) and (lacking := known.lacks(app.config)):
        return [Result(name, "connect", "failed", lacking[0].text, lacking[0].fix)]
    fix = "See that its tokens are in .env, and run `sayso service reload`."
    return [Result(name, "connect", "failed", "It is set up, but the running daemon does not have it.", fix)]


async def _redactor(app: App) -> Redactor:
    access, admitted = app.settings.access, await ADMITTED.find(app.store)
    ids = [*access.named, *admitted, *(alias for aliases in access.people.values() for alias in aliases)]
    names = [*access.people, *(person.name for person in admitted.values())]
    return Redactor(app.engine.secrets, app.config.env, [*ids, *(id.partition(":")[2] for id in ids), *names], app.home)


def _facts(app: App, model: str) -> dict[str, str]:
    """Of a proxy, only which variables are set. Its address says where someone works."""
    proxies = sorted({name.upper() for name in PROXY_VARIABLES if app.config.env.get(name)})
    return {
        "sayso": version(),
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "model": model,
        "proxy": ", ".join(proxies) or "none",
    }
