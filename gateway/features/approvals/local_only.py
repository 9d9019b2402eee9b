"""Cards in an app that has no chat and no HTTP, where nobody but the local owner can ever vote."""

from ....core.contracts.people import LOCAL_OWNER, Address
from ....core.policy.cards import Unreachable
from ....core.policy.quorum import Approvers
from ...daemon.app import App


def refuse_cards_for_others(app: App) -> None:
    """Has a call that the local owner can't approve alone end as undeliverable. Its card would only wait to expire."""
    usual_route = app.cards.route

    async def route(origin: Address | None, approvers: Approvers) -> list[Address]:
        chats = await usual_route(origin, approvers)
        if not approvers.satisfied([LOCAL_OWNER]):
            raise Unreachable(f"it needs the approval of someone other than {LOCAL_OWNER.id}, and nobody else is here")
        return chats

    app.cards.route = route
