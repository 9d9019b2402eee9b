"""Asks a daemon's `/healthz` for its faults."""

import asyncio

import httpx

from sayso.gateway.http.endpoint import find_daemon
from tests.standins.server import until


async def health(daemon, *kinds):
    """The faults, once `/healthz` has exactly these kinds of them."""
    endpoint, last = await until(lambda: find_daemon(daemon.home)), None

    async def agrees():
        nonlocal last
        last = await http.get("/healthz", headers=endpoint.headers)
        await asyncio.sleep(0.1)
        return {fault["kind"] for fault in last.json()["faults"]} == set(kinds)

    async with httpx.AsyncClient(base_url=endpoint.url, trust_env=False, timeout=30) as http:
        await until(agrees, lambda: f"{kinds} in {last.text}")
    assert (last.status_code, last.json()["status"] == "failing") == ((503, True) if kinds else (200, False))
    return last.json()["faults"]
