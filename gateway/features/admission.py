"""Adds the hidden tool `admit`, whose card asks the owners to let a stranger in. `access/admission.py` calls it."""

from ...core.contracts.outgoing import Text
from ...core.contracts.people import Person
from ...core.contracts.store import Send
from ...core.contracts.tools import Assessment, Context, Output, Preview
from ...core.tools.declare import tool
from ..access.people import AdmittedBy
from ..daemon.app import App


def install(app: App) -> None:
    people = app.people

    def assess(person: str, name: str, wrote: str) -> Assessment:
        body = f"Admit {person} as a member?\nName: {name}\nWrote: {wrote}"
        return Assessment("ask", preview=Preview(body), insist=True, read_only=True)

    @tool("conditional", inspect=assess, hidden=True)
    async def admit(context: Context, person: str, name: str, wrote: str) -> Output:
        known = await people.current(Person(person, name))
        if known.role != "stranger":
            return Output("Admitted.")
        welcome = Text("An owner has let you in. Write to me, or see /help.")
        welcomes = [Send(chat, welcome) for chat in people.direct([person])]
        return Output("Admitted.", ops=[*people.admit(known, "member", AdmittedBy("card", context.card_id)), *welcomes])

    app.hooks.tools.add(admit)
