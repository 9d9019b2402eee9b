"""MCP servers: their tools, and people's logins."""

from functools import partial

from ....core.mcp.logins.logins import Logins
from ....core.mcp.remote import RemoteServer
from ....core.mcp.servers import McpServers
from ...daemon.app import App
from . import loading
from .allowed_logins import AllowedLogins
from .command import USAGE, McpCommand
from .pasting import Pasting
from .reminding import remind
from .waiting import LateAnswers


def install(app: App) -> None:
    logins, late = Logins(app.config, app.people, app.engine.secrets), LateAnswers(app.engine)
    remote = partial(RemoteServer, config=app.config, logins=logins, tell_person=partial(remind, app))
    servers = McpServers(app.config, remote, app.cards.waiting)
    app.hooks.on_start.add(logins.masks.catch_up)
    app.hooks.on_close.add(servers.close, late.close)
    loading.install(app, servers)
    app.allowances["mcp"] = AllowedLogins(servers, logins)
    command = McpCommand(app, servers, logins, late)
    app.commands.add("mcp", "List MCP servers, or log in to one or out", USAGE)(command.answer)
    if any(map(logins.takes_logins, servers.by_name)):
        app.secret_readers.append(Pasting(logins, late).read)
        app.hooks.before_tool.add(lambda run, context: logins.masks.catch_up())
