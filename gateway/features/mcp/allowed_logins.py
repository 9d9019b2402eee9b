"""People's logins to MCP servers, as the console lists and ends them."""

from dataclasses import dataclass

from ....core.contracts.tools import ToolError
from ....core.mcp.logins.logins import Logins
from ....core.mcp.logins.records import Login
from ....core.mcp.servers import McpServers
from ...access.allowances import Allowance, Refused, Section

_LEFT_OVER = "It is not used, since the config no longer has the address at which it was made."


@dataclass(frozen=True, slots=True)
class AllowedLogins:
    """The `Allowances` of MCP. A server's address may hold a key, so only its name is shown."""

    servers: McpServers
    logins: Logins
    sections: tuple[Section, ...] = ("logins",)

    async def listed(self) -> list[Allowance]:
        return [
            Allowance(
                id=login.id,
                section="logins",
                what=login.server,
                kind="MCP login",
                holder=login.person,
                origin="Logged in by",
                givers=(login.person,),
                given_at=login.at,
                last_used=login.last_used,
                note="" if self.logins.is_current(login.server, login.url) else _LEFT_OVER,
                action="Log out",
                question="This ends all their logins to that server. Only they can log in again, with /mcp login.",
            )
            for login in await self.logins.records.all(Login)
        ]

    async def revoke(self, allowance_id: str) -> str:
        login = next((login for login in await self.logins.records.all(Login) if login.id == allowance_id), None)
        if login is None:
            raise Refused("That login has already ended.")
        try:
            ended = await self.logins.log_out(login.person, login.server)
        except ToolError as error:
            raise Refused(f"The login to {login.server} can't be ended: {str(error).rstrip('.')}.") from None
        await self.servers.end_sessions(login.server, ended.ids)
        if ended.revoked == len(ended.ids):
            return f"They are logged out of {login.server}, and it has revoked the login."
        return (
            f"They are logged out of {login.server}. It didn't confirm that it has revoked the login, "
            "so they should remove Sayso in their account's settings there too."
        )
