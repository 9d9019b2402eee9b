"""The chat command `/mcp`: the servers, and a person's own logins to them."""

from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import urlsplit

from ....config.http import HttpSettings, host_and_port
from ....config.mcp_names import short_name
from ....core.contracts.outgoing import Text
from ....core.contracts.people import Address
from ....core.contracts.store import Send
from ....core.contracts.tools import ToolError
from ....core.mcp.logins.logins import Logins
from ....core.mcp.logins.records import LINK_SECONDS
from ....core.mcp.servers import McpServers, Server
from ....core.text.markup import clip, code, escape
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from .finishing import login_command
from .waiting import LateAnswers

USAGE = "[login SERVER | logout SERVER]"
MAX_LINK = 1800
"""The most characters of a provider's link. A longer one would be split on some platforms."""
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True, slots=True)
class McpCommand:
    """Answers `/mcp`, for anyone who has access. Nobody sees or ends another's login."""

    app: App
    servers: McpServers
    logins: Logins
    late: LateAnswers

    async def answer(self, call: Invocation) -> Answer:
        verb, name = [*call.text.strip().split(maxsplit=1), "", ""][:2]
        usable = self.servers.usable_by(call.session.agent)
        match verb.lower():
            case "" | "list":
                return Answer(await self._listing(call, usable))
            case "login":
                return await self._login(call, name, usable)
            case "logout":
                return await self._logout(call, name, usable)
        return Answer("Write `/mcp` for the servers, `/mcp login SERVER` or `/mcp logout SERVER`.")

    async def _listing(self, call: Invocation, usable: dict[str, Server]) -> str:
        lines = []
        for name, server in usable.items():
            about = clip(server.settings.description, 100)
            parts = (escape(about.rstrip(".")), await self._standing(call, server))
            lines.append(f"- {code(name)}: {'. '.join(filter(None, parts))}.")
        paragraphs = ["\n".join(lines) or "This agent has no MCP servers. An owner adds them in the config."]
        if any(map(self.logins.takes_logins, usable)):
            paragraphs.append("`/mcp login SERVER` logs you in to one that needs it, and `/mcp logout SERVER` out.")
        if left_over := await self.logins.left_over(call.person):
            paragraphs.append(
                f"You have logins that are not used, since the config no longer has their servers' addresses: "
                f"{', '.join(map(code, left_over))}. `/mcp logout SERVER` removes one."
            )
        return "\n\n".join(paragraphs)

    async def _standing(self, call: Invocation, server: Server) -> str:
        if not server.settings.url:
            return "Runs on Sayso's machine"
        if not self.logins.takes_logins(server.name):
            return "Uses a key from the config"
        try:
            standing = await self.logins.standing(call.person, server.name)
        except ToolError as error:
            return f"It can't be used: {escape(str(error).rstrip('.'))}"
        return {
            "none": "You have no login",
            "works": "You are logged in",
            "ended": f"Your login has ended, so send {login_command(server.name)}",
        }[standing]

    async def _login(self, call: Invocation, given: str, usable: dict[str, Server]) -> Answer:
        remote = [name for name in usable if self.logins.takes_logins(name)]
        name = _meant(given, usable) if given else _only(remote)
        if name in usable and name not in remote:
            how = "uses a key from the config" if usable[name].settings.url else "runs on Sayso's machine"
            return Answer(f"{escape(name)} {how}, so it takes no login.")
        if not name:
            return Answer(_which("login", remote) if remote else "This agent has no MCP server that takes a login.")
        return await self.late.answer(self._link(call, name), call.address, f"Asking {escape(name)} for a link…")

    async def _link(self, call: Invocation, name: str) -> Answer:
        platform, _, user = call.person.id.partition(":")
        chat = call.address if call.address.private else Address(platform, user, private=True)
        returns_to = _returns_to(self.app.settings.http)
        try:
            link = await self.logins.begin(call.person, name, chat, returns_to)
            if len(link) > MAX_LINK:
                raise ToolError(
                    f"its link is over the limit of {MAX_LINK:,} characters. "
                    "An owner can ask for less in its oauth.scopes"
                )
        except ToolError as error:
            return Answer(escape(f"I can't log you in to {name}: {str(error).rstrip('.')}."))
        invitation = _invitation(name, link, returns_to)
        if call.address.private:
            return Answer(invitation)
        told = (
            f"The link is only for you, {escape(call.person.name or call.person.id)}, so I'm sending it privately. "
            "If it doesn't come, I may not write to you yet: open a private chat with me and send anything, or allow "
            f"direct messages, and then send {login_command(name)} again."
        )
        return Answer(told, [Send(chat, Text(invitation))])

    async def _logout(self, call: Invocation, given: str, usable: dict[str, Server]) -> Answer:
        theirs = await self.logins.servers_of(call.person)
        name = _meant(given, [*theirs, *usable]) if given else _only(theirs)
        if not name:
            return Answer(_which("logout", theirs) if theirs else "You have no login to any MCP server.")
        return await self.late.answer(self._end(call, name), call.address, f"Waiting for {escape(name)} to answer…")

    async def _end(self, call: Invocation, name: str) -> Answer:
        ended = await self.logins.log_out(call.person, name)
        await self.servers.end_sessions(name, ended.ids)
        if not ended.ids:
            return Answer(f"You have no login to {escape(name)}.")
        if ended.revoked == len(ended.ids):
            return Answer(f"You are logged out of {escape(name)}, and it has revoked the login.")
        return Answer(
            f"You are logged out of {escape(name)}. It didn't confirm that it has revoked the login, "
            "so remove Sayso in your account's settings there too."
        )


def _meant(given: str, names: Collection[str]) -> str:
    """It may be written as in its tools' names, or with a capital that a phone gave it. Empty if it is none of them."""
    if given in names:
        return given
    return _only({name for name in names if given.lower() in (name.lower(), short_name(name).lower())})


def _only(names: Collection[str]) -> str:
    return next(iter(names)) if len(names) == 1 else ""


def _which(verb: str, names: Collection[str]) -> str:
    return f"Write `/mcp {verb} SERVER`, with one of these: {', '.join(map(code, names))}."


def _returns_to(settings: HttpSettings) -> str:
    """Where the provider sends the browser back to. The browser shows that address even if nothing answers there.

    Providers accept plain HTTP only on loopback.
    """
    public = urlsplit(settings.public_url)
    if public.scheme == "https" or public.hostname in _LOOPBACK:
        return settings.public_url
    port = host_and_port(settings.listen)[1] or host_and_port(HttpSettings().listen)[1]
    return f"http://127.0.0.1:{port}"


def _invitation(server: str, link: str, returns_to: str) -> str:
    return (
        f"Open this link to log in to {escape(server)}:\n\n<{link}>\n\n"
        f"Your browser then goes to a page at {code(urlsplit(returns_to).hostname or '')}, which may not load. Unless "
        "it says that you are logged in, copy its whole address from the address bar, and paste it here.\n\n"
        f"It works once, within {LINK_SECONDS // 60} minutes. Don't pass the link or that address on."
    )
