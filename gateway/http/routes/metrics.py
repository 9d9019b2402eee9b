"""`GET /metrics`, for Prometheus."""

from functools import cache
from typing import TYPE_CHECKING

from aiohttp import web

from ...daemon.app import App

if TYPE_CHECKING:
    from ...health.metrics import Metrics


def routes(app: App) -> list[web.RouteDef]:
    @cache
    def metrics() -> "Metrics":
        """Counting begins at the first scrape, so a daemon that nobody scrapes pays nothing."""
        from ...health.metrics import Metrics

        return Metrics(app)

    async def scrape(request: web.Request) -> web.Response:
        return web.Response(body=await metrics().page(), headers={"Content-Type": metrics().content_type})

    return [web.get("/metrics", scrape)]
