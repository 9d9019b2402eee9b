"""A worker puts a command's hosts on record in PostgreSQL."""

from aiohttp import web

from tests.auditing import audited, traffic_of
from tests.standins.model import do
from tests.standins.server import until
from tests.workbench import backend_works


async def test_a_killed_worker_hides_no_host(cluster, daemon, telegram, sites, needs):
    needs(backend_works("bubblewrap"), "bubblewrap")
    site, last = await sites.start(), await sites.start("127.0.0.2")
    sites.introduce(daemon)
    _, worker = await cluster.start("gateway", "worker")

    async def kill_the_worker(request):
        await worker.kill()
        return web.Response()

    last.routes["/kill"] = kill_the_worker
    await telegram.say(do("shell", command=f"curl -sS {site.url}/hello", hosts=[site.host]))
    await telegram.click(await telegram.card("/hello"), "Approve")
    await telegram.reply("Hello from")
    await telegram.say(do("shell", command=f"curl -sS {last.url}/kill", hosts=[last.host]))
    await telegram.click(await telegram.card("/kill"), "Approve")
    await until(lambda: worker.process.returncode is not None)

    killed, finished = await audited(daemon)
    assert traffic_of(killed, last)["connections"] == 1 and traffic_of(finished, site)["sent"] > 0
    assert await audited(daemon, "--host", site.host, "--person", "telegram:1001") == [finished]
    assert (await daemon.cli("people", "erase", "telegram:1001", "--yes")).code == 0
    assert await audited(daemon) == []
