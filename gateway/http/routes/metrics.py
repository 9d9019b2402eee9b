"""`GET /metrics`, for Prometheus."""

from functools import cache

from aiohttp import web

from ...daemon.app import App
from ...health.metrics import Metrics


def routes(app: App) -> list[web.RouteDef]:
    @cache
    def metrics() -> Metrics:
        """Counting begins at the first scrape, so a daemon that nobody scrapes pays nothing."""
        return Metrics(app)

    async def scrape(request: web.Request) -> web.Response:
        return web.Response(body=await metrics().page(), headers={"Content-Type": metrics().content_type})

    return [web.get("/metrics", scrape)]
