"""Nothing but `config/network/` makes an HTTP client, since any other would know neither `.env` nor SOCKS."""

import ast

from tests.daemon import ROOT

REQUESTS = ("Client", "AsyncClient", "request", "stream", "get", "head", "post", "put", "patch", "delete")
MAKERS = {
    *(f"{library}.{name}" for library in ("httpx", "httpx2") for name in REQUESTS),
    *("aiohttp.ClientSession", "aiohttp.TCPConnector", "aiohttp.request", "ssl.create_default_context"),
    *("urllib.request.urlopen", "http.client.HTTPConnection", "http.client.HTTPSConnection"),
}
OF_THE_DAEMONS_OWN_SERVER = {
    "gateway/cli/_daemon.py",
    "gateway/cli/chat.py",
    "gateway/doctor/checkup.py",
    "gateway/doctor/live/reaching.py",
}
"""They carry its token, so they take no proxy from anywhere, at whatever address it listens."""


def makes_a_client(source):
    nodes, imported = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            imported |= {alias.asname: alias.name for alias in node.names if alias.asname}
        elif isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}
    called = (ast.unparse(node.func).partition(".") for node in nodes if isinstance(node, ast.Call))
    return any(imported.get(first, first) + dot + rest in MAKERS for first, dot, rest in called)


def test_only_the_network_makes_clients():
    paths = (path for folder in ("channels", "config", "core", "gateway") for path in (ROOT / folder).rglob("*.py"))
    sources = {str(path.relative_to(ROOT)): path.read_text() for path in paths}
    makers = {
        name
        for name, source in sources.items()
        if any(word in source for word in ("http", "urllib", "ssl")) and makes_a_client(source)
    }
    assert {name for name in makers if not name.startswith("config/network/")} == OF_THE_DAEMONS_OWN_SERVER
