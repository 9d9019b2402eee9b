"""The `web_fetch` and `web_search` tools."""

from typing import Annotated

from pydantic import Field

from ...core.contracts.tools import Assessment, Context, Output
from ...core.tools.declare import tool
from ...core.web.fetch import parse_url
from ...core.web.reading import WebReader
from ...core.web.search import search
from ...core.web.sources import UrlSources, note_results
from ...core.workspace.documents.excerpt import PartArgument, Wanted
from ..daemon.app import App


def install(app: App) -> None:
    settings, sources = app.settings.web, UrlSources(app.engine)
    reader = WebReader(app.engine, settings, app.config.network, sources, app.documents)

    async def assess(context: Context, url: str, part: str, line: int, look: bool) -> Assessment:
        return await reader.assess(context, parse_url(url), Wanted(part, line, look=look))

    @tool("conditional", inspect=assess)
    async def web_fetch(
        context: Context, url: str, part: PartArgument = "", line: Annotated[int, Field(ge=1)] = 1, look: bool = False
    ) -> Output:
        """A web page's main text, or a file as in read_file."""
        return await reader.read(context, parse_url(url), Wanted(part, line, look=look))

    @tool("safe", read_only=True)
    async def web_search(context: Context, query: Annotated[str, Field(min_length=1, max_length=400)]) -> Output:
        """Search the web."""
        results = await search(query, settings, app.config.env.get(settings.search_key_env, ""), app.config.network)
        return Output(results.text, ops=note_results(context, results.urls))

    app.hooks.on_step.add(sources.count_link)
    app.hooks.tools.add(web_fetch)
    if settings.search:
        app.hooks.tools.add(web_search)
