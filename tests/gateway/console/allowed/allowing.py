"""Has cards approved, and reads and revokes what the console lists as allowed."""

import itertools

from tests.standins.model import do
from tests.standins.server import until


class Allowing:
    """The owner of a daemon, on Telegram and in the console. `where` arguments are those of the platform's `say`."""

    def __init__(self, daemon, telegram, ask_link, visit):
        self.daemon, self.telegram, self._ask_link, self._visit = daemon, telegram, ask_link, visit
        self.console = None
        self._numbers = itertools.count(1)

    async def start(self, **tables):
        await self.daemon.start(**tables)
        self.console = await self.sign_in()

    async def restart(self, **tables):
        await self.daemon.restart(**tables)
        self.console = await self.sign_in()

    async def sign_in(self, user=None):
        return await self._visit(await self._ask_link(user)).sign_in()

    async def call(self, tool, tap=None, *, by=None, where=None, **arguments):
        """The call must raise a card exactly if `tap` names the button to press. Gives that card's text."""
        telegram = self.telegram
        earlier = {message.id for message in telegram.sent}

        def news():
            new = [message for message in telegram.sent if message.id not in earlier and not message.is_preview]
            cards = [message for message in new if message.buttons and message.place == telegram.dm(by)]
            return cards or [message for message in new if "Result:" in message.text]

        await telegram.say(do(tool, **arguments), **where or {})
        first, *_ = await until(news, lambda: str([message.text for message in telegram.sent]))
        text = first.text
        assert first.is_card == bool(tap), text
        if tap:
            await telegram.click(first, tap, user=by)
        await self.daemon.settled()
        return text

    async def run(self, command, tap=None, *, user=None, by=None, **options):
        """`{n}` in the command stands for a number that differs each time."""
        command = command.replace("{n}", str(next(self._numbers)))
        return await self.call("shell", tap, by=by, where={"user": user}, command=command, **options)

    async def rows(self, section, query=""):
        (listed,) = (await self.console(f"allowed?show={section}&{query}"))["sections"]
        return listed["rows"]

    async def row(self, section, what):
        """The one row that is about this, or about the person with this id."""
        (row,) = (row for row in await self.rows(section) if what in (row["what"], row["id"]))
        return row

    async def revoke(self, row, console=None):
        """The status, and what the console says."""
        status, said = await (console or self.console).call(
            "allowed/revoke", {key: row[key] for key in ("subject", "id")}
        )
        return status, said.get("answer") or said["error"]

    async def repeats(self, console=None):
        return (await (console or self.console)("repeats"))["repeats"]


def names(people):
    return [person["name"] for person in people]


def database_of(daemon):
    return daemon.home / "sayso.db"
