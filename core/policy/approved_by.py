"""Who approved a card. Whatever a card has allowed keeps only the card's id, so it holds nothing of its approvers."""

from ..contracts.people import Person
from ..contracts.store import Store
from .audit.log import AUDIT


async def approved_by(store: Store, card_id: str) -> tuple[Person, ...]:
    """As the audit log has them. Empty once that no longer has the card."""
    record = await AUDIT.get(store, card_id)
    return tuple(Person(vote.person, vote.name) for vote in record.votes if vote.choice != "deny") if record else ()
