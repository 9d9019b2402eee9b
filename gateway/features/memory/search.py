"""Lets the agent search its instance's earlier conversations."""

from functools import cache

from ....core.contracts.tools import Tool
from ....core.loop.engine import Run
from ....core.memory.embedders import embedder
from ....core.memory.outside_index import outside_index
from ....core.memory.recall import Recall
from ....core.memory.session_search import search_tool
from ...daemon.app import App


def install(app: App) -> None:
    settings = app.settings.recall
    outside = outside_index(app.config, app.store)
    if outside:
        app.hooks.on_close.add(outside.aclose)

    @cache
    def recall() -> Recall | None:
        if not (chosen := embedder(app.config)):
            return None
        made = Recall(app.store, chosen, settings.min_similarity, outside)
        app.hooks.on_close.add(made.close)
        return made

    tool = search_tool(app.engine, recall)

    async def tools(run: Run) -> list[Tool]:
        return [tool] if run.agent.memory else []

    app.hooks.tool_sources.add(tools)
