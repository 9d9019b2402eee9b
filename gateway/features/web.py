"""The `web_fetch` and `web_search` tools."""

import asyncio
from typing import Annotated

from pydantic import Field

from core.contracts.messages import Said
from core.contracts.store import Op
from core.contracts.tools import Assessment, CommandPart, Context, Preview, ToolError
from core.engine import Run, Step
from core.store.table import Table
from core.tools.declare import tool
from core.web.addresses import named_sites, site
from core.web.fetch import addresses, fetch, parse_url
from core.web.search import search
from gateway.app import App

MAX_REDIRECTS = 10
_MAX_NAMED = 100  # In one message.

NAMED = Table("named_site", bool)
"""By instance and host. Scoped to the session in which it was named."""


async def _note_sites(run: Run, step: Step) -> list[Op]:
    """A task's prompt is a model's words and a webhook's are anyone's, so neither names a host."""
    session = run.session
    people = (e for e in step.entries if isinstance(e, Said) and not e.person.id.startswith("sayso:"))
    sites = [name for said in people if not session.root for name in sorted(named_sites(said.text))[:_MAX_NAMED]]
    return [NAMED.put(f"{session.instance} {name}", True, scope=session.id) for name in sites]


def install(app: App) -> None:
    settings = app.settings.web

    async def named(context: Context, host: str) -> bool:
        return bool(await NAMED.get(app.store, f"{context.session.instance} {site(host)}"))

    async def assess(context: Context, url: str) -> Assessment:
        # No lookup yet: even that would tell the name's owner whatever the name spells.
        parsed = parse_url(url)
        return Assessment(
            "allow" if await named(context, parsed.host) else "ask",
            f"nobody in this chat has named {parsed.raw_host.decode()}, and a URL can carry data out",
            Preview(str(parsed)),
            read_only=True,
            parts=(CommandPart((site(parsed.raw_host.decode()),), read_only=False),),  # So a grant covers one host.
        )

    @tool("conditional", inspect=assess)
    async def web_fetch(context: Context, url: str) -> str:
        """A web page's main text, as Markdown."""
        target = first = parse_url(url)
        try:
            async with asyncio.timeout(settings.timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    if (page := await fetch(target, settings)).moved_to is None:
                        return page.text
                    target = page.moved_to
                    if site(target.host) != site(first.host) and not await named(context, target.host):
                        await addresses(target, settings)
                        return f"The page redirects to another site. To read it, fetch {target}"
        except TimeoutError:
            raise ToolError(f"{target.host} took over {settings.timeout:g} seconds.") from None
        raise ToolError(f"The page redirects over {MAX_REDIRECTS} times.")

    @tool("safe", read_only=True)
    async def web_search(query: Annotated[str, Field(min_length=1, max_length=400)]) -> str:
        """Search the web."""
        return await search(query, settings, app.config.env.get(settings.search_key_env, ""))

    app.engine.observers.append(_note_sites)
    app.engine.tools["web_fetch"] = web_fetch
    if settings.search:
        app.engine.tools["web_search"] = web_search
