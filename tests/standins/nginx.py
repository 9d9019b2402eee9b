"""A real nginx that ends TLS before the console, set up with the lines that the manual gives."""

import asyncio
import contextlib
import re
import shutil
import socket
from pathlib import Path

import trustme

from deploy.cluster.servers import reserve_port
from tests.standins.server import until

NGINX = shutil.which("nginx")
_MANUAL = Path(__file__).parents[2] / "docs" / "console.md"
_TEMPORARY = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.asynccontextmanager
async def tls_proxy(folder):
    """Gives the `[http]` settings of a daemon behind it."""
    outer, inner = reserve_port(), reserve_port()
    location = re.search(r"```nginx\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[1].replace(":8642", f":{inner}")
    folder.mkdir()
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(pem := folder / "site.pem")
    temporary = " ".join(f"{kind}_temp_path {folder / kind};" for kind in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; user {folder.owner()} {folder.group()}; pid {folder / 'pid'};"
        f"events {{}} http {{ access_log off; {temporary}"
        f"server {{ listen 127.0.0.1:{outer} ssl; ssl_certificate {pem}; ssl_certificate_key {pem}; {location} }} }}"
    )
    process = await asyncio.create_subprocess_exec(NGINX, "-e", "stderr", "-c", folder / "nginx.conf")
    try:
        await until(lambda: _listens(outer), "nginx to listen")
        yield {"listen": f"127.0.0.1:{inner}", "public_url": f"https://localhost:{outer}/sayso"}
    finally:
        process.kill()
        await process.wait()
