"""A browser lives on one worker, so its chat's turns must go there."""

import shutil

from aiohttp import web

from tests.standins.model import do
from tests.standins.upstream import know_only


async def test_a_chat_follows_its_browser(cluster, telegram, sites, needs):
    needs(shutil.which("chromium"), "chromium")

    async def page(request):
        return web.Response(text="<title>Plain</title><h1>Over HTTP</h1>", content_type="text/html")

    site = await sites.start("shop.example.org", tls=False)
    site.routes["/"] = page
    sites.introduce(cluster.daemon)
    know_only(cluster.daemon, {site.name: "127.0.0.1"})
    await cluster.start("gateway1", "worker1")
    await telegram.say(do("browser", url=site.url))
    await telegram.reply("Over HTTP")
    await cluster.start("worker2")
    for number in range(5):
        await telegram.say(do("browser", action="read"))
        await telegram.reply("Over HTTP", count=number + 2)
