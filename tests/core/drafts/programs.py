"""What the tests of drafts for programs share."""

from tests.standins.model import Answer

ASYNC = {"Prefer": "respond-async"}


def run(command):
    """A model's reply that runs this command."""
    return Answer(calls=[("shell", {"command": command})])


def last_call(request):
    call = request["tool_calls"][-1]
    return call["name"], call["status"]


class Program:
    """A client of the HTTP API that decides cards."""

    def __init__(self, http, daemon):
        self.http, self.daemon = http, daemon

    async def ask(self, session, **body):
        """Make a request, and give how it stands once the daemon has done all that it can."""
        body = body or {"message": "Go on."}
        accepted = await self.http.post("/agents/main/one", json={"session": session, **body}, headers=ASYNC)
        return await self.look(accepted.json())

    async def look(self, request):
        await self.daemon.settled()
        return (await self.http.get(f"/requests/{request['id']}")).json()

    async def decide(self, request, decision="approve"):
        (card,) = request["approvals"]
        assert (await self.http.post(f"/approvals/{card['id']}", json={"decision": decision})).status_code == 200
        return await self.look(request)
