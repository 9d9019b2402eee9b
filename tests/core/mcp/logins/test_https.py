"""A login as it is in real use: all over HTTPS, with the provider on another host than the server."""

import io
import ssl
import tarfile

import httpx
import trustme

from sayso.gateway.http.endpoint import find_daemon
from tests.core.mcp.logins.accounts import Accounts
from tests.standins.abroad import TlsFront
from tests.standins.mcp_oauth import OAuthServer
from tests.standins.server import until


async def test_two_people_log_in_over_https_and_nothing_leaks(daemon, telegram, model, tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    daemon.env["SSL_CERT_FILE"] = str(tmp_path / "authority.pem")
    member, group = telegram.member, telegram.group()
    async with (
        TlsFront(authority, "127.0.0.1") as server,
        TlsFront(authority, "localhost") as provider,
        TlsFront(authority, "localhost") as sayso,
        OAuthServer(front={"origin": server.url, "issuer": provider.url}) as acme,
        httpx.AsyncClient(trust_env=False, verify=trusting, timeout=60) as browser,
    ):
        server.to = provider.to = acme.port
        acme.verify = trusting
        accounts = Accounts(daemon, telegram, acme)
        daemon.configure(mcpServers={"acme": {"oauth": {"issuer": provider.url}}})
        await daemon.start(http={"public_url": sayso.url}, logs={"level": "debug"})
        sayso.to = httpx.URL((await until(lambda: find_daemon(daemon.home), "the daemon to listen")).url).port

        first = await browser.get(address := await accounts.address("ada"))
        assert "Secure" in first.headers["Set-Cookie"]
        await accounts.send(address, "You are logged in to acme.")
        assert "You are logged in" in (await browser.get(await accounts.address("ada"))).text
        await accounts.log_in("bo", user=member)
        acme.access_tokens.clear()
        for user, account in ((member, "bo"), (telegram.owner, "ada")):
            assert await accounts.call(user=user, place=group, mention=True) == f"Result: account {account}"
        assert "Bearer [secret:MCP_LOGIN]" in await accounts.call("blab", place=group, mention=True)
        assert {host for host, path in acme.asked if path in ("/token", "/register")} == {provider.host}
        assert {host for host, path in acme.asked if path == "/mcp"} == {server.host}

        await daemon.settled()
        assert (await daemon.cli("backup", str(tmp_path / "backup.tar.gz"))).code == 0
        with tarfile.open(tmp_path / "backup.tar.gz") as archive:
            copies = [(archive.extractfile(entry) or io.BytesIO()).read() for entry in archive if entry.isfile()]
        for (session,) in daemon.query("SELECT id FROM sessions"):
            exported = await daemon.cli("sessions", "export", session)
            assert exported.code == 0, exported.err
            copies.append(exported.out.encode())
        assert not [secret for secret in acme.secrets if secret.encode() in b"".join(copies)]
        assert not accounts.leaks(model)
        await daemon.kill()
