"""The `browser` tool, where this machine has what it needs, and `/browser`."""

import asyncio

from ....core.browser.acting import Acting
from ....core.browser.browsers import Browsers
from ....core.browser.downloads import Downloads
from ....core.browser.machine import Machine
from ....core.browser.opening import Opening
from ....core.browser.profiles import ProfileFile
from ....core.browser.revoking import Revoking
from ....core.browser.tool import LOADED, BrowserTool
from ....core.browser.visits import Visits
from ....core.contracts.sessions import Session
from ....core.contracts.store import Op, Send
from ....core.contracts.tools import Context, Tool, ToolError
from ....core.loop.engine import Run
from ....core.sandbox.proxy.proxies import Proxies
from ....core.text.markup import code
from ....core.tools.names import BROWSER
from ....core.web.sources import UrlSources
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from ...inbound.confirming import Erasure, confirming
from ...outbound.files import outgoing_file
from .allowed import AllowedInBrowser

_SITES_LISTED = 50


def install(app: App) -> None:
    async def has_card(session: Session) -> bool:
        waits = (card.wait for card in await app.cards.waiting(session.root_id))
        return any(wait.session == session.id and wait.call.name == BROWSER for wait in waits)

    async def to_chat(context: Context, name: str, data: bytes) -> Op:
        """It goes by no workspace, where anyone who shares that could read a page that is behind a login."""
        if context.session.address is None:
            raise ToolError("This session has no chat to send a screenshot to.")
        return Send(context.session.address, await outgoing_file(app.home, app.parsers, context, name, data))

    engine, machine = app.engine, Machine(app.sandbox)
    browsers = Browsers(engine, machine, Proxies(engine, app.sandbox, app.drafts.real_folder.recorder), has_card)
    visits = Visits(app.config, engine, browsers)
    opening, acting = Opening(visits, UrlSources(engine)), Acting(visits, app.pictures)
    browser = BrowserTool(browsers, visits, opening, acting, Downloads(app.drafts), app.pictures, to_chat)
    is_possible: bool | None = None

    async def source(run: Run) -> list[Tool]:
        nonlocal is_possible
        if is_possible is None:
            is_possible = await asyncio.to_thread(lambda: machine.can_browse)
        if not is_possible or BROWSER in run.agent.tools:  # An agent's own tool keeps its name.
            return []
        return [browser.whole if LOADED in run.state.marks else browser.brief]

    async def command(call: Invocation) -> Erasure | Answer:
        return await _list_or_clear(app, browsers, call)

    if app.settings.browser.enabled:
        app.hooks.tool_sources.add(source)
    app.hooks.on_stop.add(browsers.on_stop)
    app.hooks.on_close.add(browsers.stop)
    app.allowances["browser"] = AllowedInBrowser(app.home, app.settings.browser, browsers)
    register = app.commands.add("browser", "List or clear the browser's logins here", "[clear]", owners_only=True)
    register(confirming(app.store, "browser", command))


async def _list_or_clear(app: App, browsers: Browsers, call: Invocation) -> Erasure | Answer:
    session, option = call.session, call.text.strip().lower()
    if option not in ("", "clear"):
        return Answer("Send /browser to list the sites in the profile, or /browser clear to erase it.")
    file = ProfileFile.of(app.home, session.agent, session.instance_id)
    try:
        profile = await asyncio.to_thread(file.read)
    except ToolError:
        sites, listing = [], "The browser's profile is damaged."
    else:
        if profile is None:
            return Answer("The browser has no profile here, and so no logins.")
        sites = sorted({*profile.sites, *profile.hosts})
        lines = [
            f"- {code(site)} {'may have a login, and ' * (site in profile.sites)}"
            f"reaches {code(', '.join(sorted(profile.hosts.get(site, [site]))))}"
            for site in sites
        ]
        more = [f"- and {len(sites) - _SITES_LISTED:,} more"] if len(sites) > _SITES_LISTED else []
        listing = "\n".join(["The browser's profile has these sites:", *lines[:_SITES_LISTED], *more])
    if not option:
        return Answer(f"{listing}\n\n/browser clear erases the profile.")

    async def erase() -> Answer:
        await Revoking(browsers, file).erase()
        return Answer("The browser's profile is erased, with its logins and approved hosts.")

    return Erasure(listing, tuple(sites), erase)
