"""The gateway's side of a terminal chat."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, replace
from pathlib import Path

from ...channels.terminal.adapter import Display, Terminal
from ...channels.terminal.frames import FromScreen, ToScreen
from ...config.fields import MAX_ID
from ...config.load import ConfigError
from ...core.clock.zone import is_known, machines_zone
from ...core.contracts.outgoing import ShowCard
from ...core.contracts.people import LOCAL_OWNER, Address
from ...core.contracts.sessions import Session
from ...core.contracts.store import Send
from ...core.store.codec import Codec
from ..access.zones import note_told
from ..daemon.app import App
from ..features.questions.in_chats import shown_again
from .routing import PINNED, conversation, local_place


@dataclass(frozen=True, slots=True)
class Seat:
    """What `sayso chat` was asked for."""

    folder: str
    agent: str | None = None
    instance_id: str | None = None
    session: str = ""
    zone: str = ""
    """That of the terminal's machine."""

    @property
    def place(self) -> Session:
        return local_place(self.agent, self.instance_id, Path(self.folder))


SEAT: Codec[Seat] = Codec(Seat)
TO_SCREEN: Codec[ToScreen] = Codec(ToScreen)
FROM_SCREEN: Codec[FromScreen] = Codec(FromScreen)


async def attend(app: App, seat: Seat, frames: AsyncIterator[FromScreen], display: Display) -> None:
    """Serve a screen until its frames end, going on from where that chat was left."""
    place = seat.place
    if len(place.instance_id.encode(errors="replace")) > MAX_ID:
        raise ConfigError(f"An instance id takes at most {MAX_ID:,} bytes.")
    if place.agent not in app.engine.agents:
        raise ConfigError(f"There is no agent named {place.agent!r}. The agents are: {', '.join(app.engine.agents)}.")
    address = Address("local", "owner", conversation(place.agent, place.instance_id, seat.session), private=True)
    place = replace(place, address=address)
    session = await app.router.current(place)
    cards = [Send(address, ShowCard(card.id)) for card in await app.cards.waiting(session.id)]
    # A terminal on the daemon's own machine may be a login from anywhere, so its zone says nothing about the person.
    elsewhere = is_known(seat.zone) and seat.zone != machines_zone(app.config)
    told = await note_told(app.store, LOCAL_OWNER.id, seat.zone if elsewhere else "")
    questions = await shown_again(app.questions, address)
    await app.engine.commit([PINNED.put(address.key, place), *cards, *questions, *told])
    await app.engine.runtime.wake(session.id)
    terminal = app.links["local"].channel
    assert isinstance(terminal, Terminal)
    await terminal.attend(address, frames, display)
