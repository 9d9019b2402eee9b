"""/grants: lists and revokes what "Allow for session" and "Always allow" gave."""

from functools import partial

from ....core.contracts.outgoing import Button
from ....core.policy.grants import GRANTS, Grant, in_force, revoke
from ....core.text.markup import code, escape
from ...daemon.app import App
from ...inbound.commands import Answer, Invocation
from ...inbound.confirming import Erasure, confirming

_BUTTONS = 5


def install(app: App) -> None:
    async def reachable(call: Invocation) -> list[Grant]:
        """A member's own in this session. An owner sees everyone's, and in private those of every chat."""
        if call.person.role == "owner" and call.address.private:
            return list((await GRANTS.find(app.store)).values())
        grants = await in_force(app.store, call.session.instance, call.session.id)
        own = app.people.aliases(call.person.id)
        return [grant for grant in grants if call.person.role == "owner" or grant.holder.id in own]

    async def grants(call: Invocation) -> Erasure | Answer:
        found = await reachable(call)
        match call.text.lower().split():
            case [] | ["list"] if found:
                buttons = (Button(f"Revoke {g.id[:6]}", f"/grants revoke {g.id[:20]}") for g in found[-_BUTTONS:])
                return Answer("\n".join(_line(grant, call) for grant in found), buttons=tuple(buttons))
            case [] | ["list"]:
                return Answer("There are no grants.")
            case ["revoke", name]:
                chosen = [grant for grant in found if name == "all" or (len(name) >= 6 and grant.id.startswith(name))]
                if not chosen:
                    return Answer("There is no such grant. /grants lists them.")
                revoke_them = partial(_revoke, chosen, call)
                if len(chosen) == 1:
                    return await revoke_them()
                shown = "\n".join([f"This revokes {len(chosen)} grants:", *(_line(grant, call) for grant in chosen)])
                return Erasure(shown, tuple(grant.id for grant in chosen), revoke_them, "Revoke")
        return Answer("Write /grants, `/grants revoke ID` or `/grants revoke all`.")

    handler = confirming(app.store, "grants", grants)
    app.commands.add("grants", "List or revoke standing permissions", "[revoke ID|all]")(handler)


async def _revoke(chosen: list[Grant], call: Invocation) -> Answer:
    lines = ["Revoked:", *(_line(grant, call) for grant in chosen)]
    return Answer("\n".join(lines), [op for grant in chosen for op in revoke(grant)])


def _line(grant: Grant, call: Invocation) -> str:
    span = {"": "always", call.session.id: "this session"}.get(grant.session, "another session")
    where = "" if grant.instance == call.session.instance else f" in {grant.instance}"
    terms = f"for {grant.holder.label}{where}, {span}, given by {grant.by.label}"
    return f"- {grant.id[:6]}: {code(str(grant.pattern))} {escape(terms)}"
