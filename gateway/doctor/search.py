"""Checks the search engine, with one query."""

from ...channels.protocol import Finding
from ...config.load import Config
from ...core.contracts.tools import ToolError
from ...core.web.search import search


async def check_search(config: Config) -> list[Finding]:
    web = config.settings.web
    try:
        results = await search("weather", web, config.env.get(web.search_key_env, ""), config.network)
    except ToolError as error:
        needed = web.search_key_env if web.search == "brave" else "web.search_url"
        return [Finding(False, str(error), f"Check {needed}. `sayso setup` sets it.")]
    if not results.urls:
        return [Finding(False, f"{web.search} found nothing for a common word.", "Check that its engines work.")]
    return [Finding(True, f"{web.search} answered a search.")]
