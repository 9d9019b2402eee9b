"""The `web_fetch` and `web_search` tools."""

import asyncio
from typing import Annotated

from pydantic import Field

from ...core.contracts.tools import Assessment, Context, Output, ToolError
from ...core.tools.declare import tool
from ...core.web.addresses import site
from ...core.web.fetch import fetch, parse_url
from ...core.web.search import search
from ...core.web.sources import UrlSource, UrlSources, note_links, note_results
from ..daemon.app import App

MAX_REDIRECTS = 10


def install(app: App) -> None:
    settings, sources = app.settings.web, UrlSources(app.engine)

    async def assess(context: Context, url: str) -> Assessment:
        return await sources.assess(context, parse_url(url))

    @tool("conditional", inspect=assess)
    async def web_fetch(context: Context, url: str) -> Output:
        """A web page's main text, as Markdown."""
        assert context.assessment is not None
        target = first = parse_url(url)
        composed = context.assessment.action != "allow"
        try:
            async with asyncio.timeout(settings.timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    if (page := await fetch(target, settings)).moved_to is None:
                        break
                    target = page.moved_to
                    # A granted host's open redirect would pass what the model wrote to any other, even by a lookup.
                    if composed and site(target.host) != site(first.host):
                        return Output(f"The page redirects to another site. To read it, fetch {target}")
                else:
                    raise ToolError(f"The page redirects over {MAX_REDIRECTS} times.")
        except TimeoutError:
            raise ToolError(f"{target.host} took over {settings.timeout:g} seconds.") from None
        if context.assessment.reason not in (UrlSource.WORDS, UrlSource.SEARCH):
            return Output(page.text)
        return Output(page.text, ops=[await asyncio.to_thread(note_links, context, target, page.text)])

    @tool("safe", read_only=True)
    async def web_search(context: Context, query: Annotated[str, Field(min_length=1, max_length=400)]) -> Output:
        """Search the web."""
        results = await search(query, settings, app.config.env.get(settings.search_key_env, ""))
        return Output(results.text, ops=note_results(context, results.urls))

    app.hooks.on_step.add(sources.count_link)
    app.hooks.tools.add(web_fetch)
    if settings.search:
        app.hooks.tools.add(web_search)
