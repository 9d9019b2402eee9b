"""A call's audit record has the hosts that its command reached or was refused, and the bytes, however it ends."""

import asyncio
import contextlib
import json
import sqlite3

import pytest
from aiohttp import web

from sayso.core.sandbox.proxy.traffic import MAX_REACHED, MAX_REFUSED
from tests.auditing import audited, traffic_of
from tests.drafting import make_repository
from tests.standins.model import Answer, do
from tests.standins.server import until
from tests.standins.upstream import know_only
from tests.workbench import backend_works

STORED = "SELECT data, version FROM records WHERE kind = 'audit_traffic' ORDER BY at"


@pytest.fixture
async def site(daemon, sites, needs):
    needs(backend_works("bubblewrap"), "bubblewrap")
    sites.introduce(daemon)
    know_only(daemon, {})
    return await sites.start()


def upload(site, size):
    return f"head -c {size} /dev/zero | curl -sS -o /dev/null --data-binary @- {site.url}/hello"


async def test_the_record_has_the_hosts_and_the_bytes(bench, daemon, telegram, sites, site):
    other = await sites.start("127.0.0.2")
    await daemon.start()
    await bench.shell("echo offline")
    command = f"{upload(site, 50_000)}; {upload(site, 50_000)}; curl {other.url} {other.url} http://gone.example.org"
    await bench.shell(command, hosts=[site.host, "gone.example.org"], approve=True)

    online, offline = await audited(daemon)
    assert offline["traffic"] == [] and online["result"] == "ok" and online["votes"]
    reached, refused, failed = online["traffic"]
    assert (reached["host"], reached["port"], reached["connections"]) == ("localhost", site.port, 2)
    assert 100_000 < reached["sent"] < 110_000 and 0 < reached["received"] < 10_000
    nothing = {"connections": 0, "sent": 0, "received": 0}
    assert refused == {"host": "127.0.0.2", "port": other.port, **nothing, "refused": 2, "failed": 0}
    assert failed == {"host": "gone.example.org", "port": 80, **nothing, "refused": 0, "failed": 1}

    table = (await daemon.cli("audit", "--host", "localhost")).out
    hosts = f"{site.host} ({reached['sent']:,} bytes sent), {other.host} (refused), gone.example.org:80 (failed)"
    assert hosts in table and "offline" not in table
    for host, found in ((other.host, [online]), ("*.example.org", [online]), ("localhost:1", [])):
        assert await audited(daemon, "--host", host) == found
    assert "is not a host" in (await daemon.cli("audit", "--host", "https://example.org/")).err

    drip = f"curl -sS {site.url}/drip"
    assert "stopped after 2 seconds" in await bench.shell(drip, hosts=[site.host], timeout=2, approve=True)
    assert traffic_of((await audited(daemon))[0], site)["sent"] > 0

    await until(lambda: not site.dripping)
    bench.model.play(Answer(calls=[("shell", {"command": f"{upload(site, 70_000)}; {drip}", "hosts": [site.host]})]))
    await telegram.say("Once more.")
    await telegram.click(await telegram.card("70000"), "Approve")
    await until(lambda: site.dripping)
    await bench.command("/stop", settled=False)
    await daemon.settled()
    stopped = (await audited(daemon))[0]
    assert stopped["result"] != "running" and traffic_of(stopped, site)["connections"] == 2
    assert traffic_of(stopped, site)["sent"] > 70_000


async def test_a_background_process_adds_to_its_record_and_a_kill_hides_no_host(bench, daemon, telegram, sites, site):
    last = await sites.start("127.0.0.2", tls=False)

    async def kill_the_daemon(request):
        await daemon.kill()
        return web.Response()

    last.routes["/kill"] = kill_the_daemon
    await daemon.start(sandbox={"hosts": [site.host, last.host]})
    command = f"until [ -e go ]; do sleep 0.05; done; {upload(site, 90_000)}; sleep 600"
    await bench.call("process", action="start", command=command, approve=True)
    await daemon.settled()
    (before,) = await audited(daemon)
    assert (before["result"], before["traffic"]) == ("ok", [])
    (daemon.workspace() / "go").touch()
    await until(lambda: any(json.loads(data)["hosts"][0]["sent"] > 90_000 for data, _ in daemon.query(STORED)))

    bench.model.play(Answer(calls=[("shell", {"command": f"curl {last.url}/kill"})]))
    await telegram.say("Go on.")
    await telegram.click(await telegram.card("/kill"), "Approve")
    await until(lambda: daemon.process.returncode is not None)
    killed, background = await audited(daemon)
    assert killed["result"] == "running" and traffic_of(killed, last)["connections"] == 1
    assert traffic_of(background, site)["sent"] > 90_000 and background | {"traffic": []} == before


async def test_only_a_hosts_first_connection_waits_for_the_store(bench, daemon, telegram, site, sites):
    """Another program holds the database's lock, so that nothing can be written."""
    other, workspace = await sites.start("127.0.0.2", tls=False), daemon.workspace()
    await daemon.start(sandbox={"hosts": [site.host, other.host]})
    hello = f"curl -sS {site.url}/hello"
    wait = "touch waiting; until [ -e go ]; do sleep 0.05; done"
    await telegram.say(do("shell", command=f"{hello}; {wait}; curl -sS {other.url}/hello & {hello}; {hello}; wait"))
    await telegram.click(await telegram.card("curl"), "Approve")
    await until((workspace / "waiting").exists)
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db", check_same_thread=False)) as database:
        await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")
        (workspace / "go").touch()
        await until(lambda: len(site.requests) == 3)
        assert other.connections == 0
    await daemon.settled()
    (record,) = await audited(daemon)
    assert traffic_of(record, site)["connections"] == 3
    assert traffic_of(record, other)["connections"] == other.connections


@pytest.mark.slow
async def test_undo_names_the_network_only_if_a_free_host_was_sent_something(drafting, bench, daemon, site):
    await daemon.start(approvals={"mode": None}, sandbox={"hosts": [site.host]})
    await bench.shell(f"touch /tmp/a; {upload(site, 10)}")
    assert traffic_of((await audited(daemon))[0], site)["connections"] == 1
    assert "whatever a command sent over the network" in await bench.command("/undo")
    await bench.shell("touch /tmp/b")
    assert "network" not in await bench.command("/undo")


@pytest.mark.slow
async def test_a_call_that_follows_a_draft_on_its_card_has_its_own_traffic(drafting, daemon, site):
    make_repository(drafting.workspace, {"a.txt": "one\n"})
    await daemon.start(approvals={"mode": None})
    fronting = f"curl --connect-to other.example.org:443:{site.host} https://other.example.org"
    push = {"command": f"git push {site.add_repository()} main; {fronting}", "hosts": [site.host]}
    await drafting.turn("echo two > a.txt; git commit -qam Two", ("shell", push))
    await drafting.decide()
    records = await audited(daemon, "--verdict", "ask")
    (applied,), (pushed,) = ([each for each in records if each["tool"] == tool] for tool in ("apply_draft", "shell"))
    assert pushed["id"] == f"{applied['id']}-1" and applied["traffic"] == []
    assert [(each["host"], each["refused"]) for each in pushed["traffic"]] == [
        ("localhost", 0),
        ("other.example.org", 1),
    ]


@pytest.mark.slow
async def test_a_host_that_cant_be_put_on_record_is_refused(daemon, telegram, site):
    workspace = daemon.workspace()
    await daemon.start()
    command = f"touch waiting; until [ -e go ]; do sleep 0.05; done; curl -sS {site.url}/hello"
    await telegram.say(do("shell", command=command, hosts=[site.host]))
    await telegram.click(await telegram.card("curl"), "Approve")
    await until((workspace / "waiting").exists)
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db", check_same_thread=False)) as database:
        await asyncio.to_thread(database.execute, "BEGIN IMMEDIATE")
        (workspace / "go").touch()
        await until(lambda: "last traffic is not on record" in daemon.log, timeout=100)  # Each write waits 10 seconds.
    await telegram.reply("because the audit log can't be written")
    (record,) = await audited(daemon)
    assert site.connections == 0 and (traffic_of(record, site)["connections"], traffic_of(record, site)["refused"]) == (
        0,
        1,
    )


@pytest.mark.slow
async def test_a_command_cant_swell_its_record_or_crowd_out_a_host(bench, daemon, site):
    await daemon.start()
    refused = f"curl -s 'http://no[1-{MAX_REFUSED + 5}].example.com' >/dev/null"
    allowed = f"curl -s 'http://yes[1-{MAX_REACHED}].example.org' | tail -1"
    output = await bench.shell(
        f"{refused}; {upload(site, 10)}; {allowed}", hosts=[site.host, "*.example.org"], approve=True
    )
    assert f"at most {MAX_REACHED} hosts" in output
    (record,) = await audited(daemon)
    assert len(record["traffic"]) == MAX_REFUSED + 1 + MAX_REACHED and traffic_of(record, site)["sent"]
    assert [host["refused"] for host in record["traffic"] if host["host"] == "…"] == [6]


@pytest.mark.slow
async def test_a_process_that_outlasts_its_record_writes_nothing_back(bench, daemon, telegram, site):
    await daemon.start(sandbox={"hosts": [site.host]})
    await bench.call("process", action="start", command=f"curl -sS {site.url}/drip", approve=True)
    await until(lambda: daemon.query(STORED))
    await daemon.settled()
    daemon.configure(retention={"audit": "1h"})
    for days in (3, 11):  # A leap of the clock counts once it has stood for a week.
        daemon.move_clock(days * 86400)
        assert (await daemon.cli("sessions", "prune")).code == 0
    await bench.command("/stop")
    await telegram.reply("was stopped")
    assert await audited(daemon) == [] and daemon.query(STORED) == []
