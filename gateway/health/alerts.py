"""Tells the owners once when something lastingly fails, and once when it works again."""

import asyncio
import contextlib
import logging
import os
import time
from collections import defaultdict
from dataclasses import dataclass, field

from ...core.contracts.outgoing import Text
from ...core.contracts.people import Address
from ...core.contracts.store import Send, StoreError
from ...core.store.codec import Codec
from ...core.text.markup import clip, escape
from ..daemon.app import App
from ..data.swap import ALERTS
from ..outbound.unstored import send_alert
from .faults import Fault, Kind
from .verdict import find_faults, is_calm, platform_links, unreadable_rows, works

log = logging.getLogger(__name__)

PATIENCE = 60.0
"""Seconds that a fault may take to pass by itself before the owners hear of it."""
_NEVER_PASSES: tuple[Kind, ...] = ("damage", "rows")
_LOOK = 2.0
_GLANCE, _CALM_LOOK = 5.0, 60.0
"""While all is calm: seconds between glances at what this process knows, and between looks at the store."""
_FIRST_SCAN, _SCAN = 60.0, 3600.0
_QUIET_WHILE_FAILING, _QUIET_AFTERWARDS = 86400.0, 3600.0
"""Seconds in which a kind of fault is not told again: across restarts, and if it ends and comes back."""
_SUBJECTS: dict[Kind, str] = {
    "damage": "The database",
    "store": "The database",
    "rows": "Reading the stored rows",
    "session": "The conversation that was stuck",
    "delivery": "Sending",
    "service": "The background service",
    "channel": "The connection",
}


@dataclass(slots=True)
class AlertNotes:
    """What alerts must remember. It is a file in the home, because the store may be what fails."""

    owners: list[str] = field(default_factory=list)
    quiet_until: dict[str, float] = field(default_factory=dict)
    """By the kind of fault and the owner's address."""


class Alerts:
    """The service that watches the process's faults, and writes to the owners about those that last."""

    def __init__(self, app: App) -> None:
        self._app, self._path = app, app.home / ALERTS
        self._codec: Codec[AlertNotes] = Codec(AlertNotes)
        self._notes = AlertNotes()
        self._since: dict[Kind, float] = {}
        self._told: set[tuple[Kind, Address]] = set()
        """The alerts of this process whose faults have not ended."""
        self._order: defaultdict[Address, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def watch(self) -> None:
        """Runs until it is cancelled."""
        self._read_notes()
        next_scan = time.monotonic() + _FIRST_SCAN
        async with asyncio.TaskGroup() as self._sending:
            await asyncio.sleep(_LOOK)
            while True:
                # Damage is scanned for again and again, to learn when it has been mended.
                scan = "damage" in self._since or "store" in self._since or time.monotonic() > next_scan
                if scan:
                    next_scan = time.monotonic() + _SCAN
                await self._look(await find_faults(self._app, scan=scan))
                await self._rest()

    async def _rest(self) -> None:
        """Until the next look, which comes soon only if something is amiss."""
        if self._since or self._told:
            return await asyncio.sleep(_LOOK)
        for _ in range(round(_CALM_LOOK / _GLANCE)):
            await asyncio.sleep(_GLANCE)
            if not is_calm(self._app):
                return

    async def _look(self, faults: list[Fault]) -> None:
        app, now = self._app, time.monotonic()
        store_fails = any(fault.kind in ("damage", "store") for fault in faults)
        await self._learn_owners()
        if not store_fails:
            faults = [*faults, *self._lost_connections()]
        by_kind: dict[Kind, list[Fault]] = {}
        for fault in faults:
            by_kind.setdefault(fault.kind, []).append(fault)
        self._since = {kind: self._since.get(kind, now) for kind in by_kind}
        for kind, alike in by_kind.items():
            if kind in _NEVER_PASSES or now - self._since[kind] >= PATIENCE:
                for address in app.people.direct([*app.settings.access.owners, *self._notes.owners]):
                    await self._alert(address, alike)
        if not store_fails:  # A failing store hides the other faults, which have not ended for that.
            for kind, address in [told for told in self._told if told[0] not in by_kind]:
                if await self._send(address, f"✅ {_SUBJECTS[kind]} works again."):
                    self._told.remove((kind, address))
                    self._keep_quiet(kind, address, _QUIET_AFTERWARDS)

    def _lost_connections(self) -> list[Fault]:
        errors = {name: self._app.engine.secrets.text(link.trouble) for name, link in platform_links(self._app).items()}
        return [
            Fault("channel", f"Sayso is not connected to {name.capitalize()}: {clip(error, 300)}")
            for name, error in errors.items()
            if error
        ]

    async def _alert(self, address: Address, alike: list[Fault]) -> None:
        first, link = alike[0], self._app.links.get(address.platform)
        if (first.kind, address) in self._told or (first.kind == "channel" and not (link and works(link))):
            return
        self._read_notes()  # Another process of a cluster may have told them.
        quiet_for = self._notes.quiet_until.get(f"{first.kind} {address.key}", 0) - time.time()
        if 0 < quiet_for <= _QUIET_WHILE_FAILING:  # A longer time was set by a clock that was ahead.
            return
        others = f" `sayso doctor` lists {len(alike) - 1:,} more like it." if len(alike) > 1 else ""
        if await self._send(address, f"⚠️ {escape(first.problem)}{others}\n\n{first.fix}"):
            self._told.add((first.kind, address))
            self._keep_quiet(first.kind, address, _QUIET_WHILE_FAILING)

    async def _send(self, address: Address, markdown: str) -> bool:
        """Whether the message is on its way. Only a process that doesn't have the channel relies on the outbox."""
        app, send = self._app, Send(address, Text(markdown))
        link = app.links.get(address.platform)
        if link is None or link.standby:
            try:
                await asyncio.wait_for(app.engine.commit([send]), _LOOK)
            except TimeoutError:
                return True  # The commit goes on.
            except StoreError:
                return False
            return True
        if not link.ready.is_set():
            return False

        async def in_order() -> None:
            async with self._order[address]:
                await send_alert(app.engine, link, send)

        self._sending.create_task(in_order())
        return True

    async def _learn_owners(self) -> None:
        with contextlib.suppress(StoreError, TimeoutError):
            async with asyncio.timeout(_LOOK):
                owners = await self._app.people.owners()
            if unreadable_rows(self._app.store):  # An owner's own row may be among them.
                owners = list(dict.fromkeys([*self._notes.owners, *owners]))
            if owners != self._notes.owners:
                self._read_notes()
                self._notes.owners = owners
                self._write_notes()

    def _keep_quiet(self, kind: Kind, address: Address, seconds: float) -> None:
        now = time.time()
        still = {key: until for key, until in self._notes.quiet_until.items() if until > now}
        self._notes.quiet_until = still | {f"{kind} {address.key}": now + seconds}
        self._write_notes()

    def _read_notes(self) -> None:
        """What is known here stays, since a full disk may have kept it out of the file."""
        with contextlib.suppress(OSError, ValueError):
            stored = self._codec.load(self._path.read_text("utf-8"))
            self._notes = AlertNotes(self._notes.owners or stored.owners, stored.quiet_until | self._notes.quiet_until)

    def _write_notes(self) -> None:
        draft = self._path.with_name(f"{ALERTS}.{os.getpid()}")
        try:
            draft.write_text(self._codec.dump(self._notes), "utf-8")
            draft.replace(self._path)
        except OSError as error:
            log.warning("Can't write %s (%s), so a restart may repeat an alert.", self._path, error.strerror)
            with contextlib.suppress(OSError):
                draft.unlink()
