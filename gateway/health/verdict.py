"""Whether Sayso works: the one verdict behind `/healthz`, the console, `sayso doctor` and what owners are told."""

import asyncio
import contextlib
from dataclasses import replace

from ...core.contracts.store import Store, StoreError
from ...core.store.integrity import Damaged
from ...core.store.sql import SqlStore
from ...core.text.markup import clip
from ..daemon.app import App
from ..outbound.link import Link
from .faults import Fault

_STORE_SECONDS = 5
_SCAN_SECONDS = 0.25
"""How long an answer waits for a scan. A probe may allow it only a second."""
_ROWS_NAMED = 5
_LONGEST_PROBLEM = 600


def platform_links(app: App) -> dict[str, Link]:
    """Without the terminal and the console, which have no connection to lose, and those that another node holds."""
    return {name: link for name, link in app.links.items() if not link.standby and link.channel not in app.channels}


def works(link: Link) -> bool:
    return link.ready.is_set() and not link.trouble


async def find_faults(app: App, *, scan: bool = True) -> list[Fault]:
    """What is wrong now, apart from the platforms' connections, with secrets masked."""
    if scan and isinstance(app.store, SqlStore):
        with contextlib.suppress(TimeoutError):  # A long scan goes on, and a later answer has its verdict.
            await asyncio.wait_for(app.store.database.scan(at_once=False), _SCAN_SECONDS)
    # Whatever else fails while the store does is most likely failing for that reason.
    broken = await store_fault(app.store)
    found = [broken] if broken else [*unreadable_rows(app.store), *app.faults.current()]
    return [replace(fault, problem=clip(app.engine.secrets.text(fault.problem), _LONGEST_PROBLEM)) for fault in found]


async def cluster_faults(app: App) -> list[Fault]:
    """What the console adds. It is no part of `/healthz`, where it would get a sound gateway restarted."""
    if not (app.settings.runtime.temporal and isinstance(app.store, SqlStore)):
        return []
    from ...core.cluster.lease import nodes, runs_turns  # It needs the cluster extra.

    with contextlib.suppress(StoreError):  # That is a fault of its own.
        if not any(map(runs_turns, await nodes(app.store.database))):
            return [Fault("workers", "No worker is running, so the agent answers nobody.")]
    return []


def is_calm(app: App) -> bool:
    """Whether nothing has met any trouble. It asks neither the disk nor a server, so it can be asked often."""
    in_doubt = isinstance(app.store, SqlStore) and app.store.in_doubt
    return not (in_doubt or app.faults.current() or any(link.trouble for link in app.links.values()))


def fault_json(fault: Fault) -> dict[str, str]:
    return {"kind": fault.kind, "problem": fault.problem, "fix": fault.fix}


async def store_fault(store: Store) -> Fault | None:
    try:
        async with asyncio.timeout(_STORE_SECONDS):
            await (store.check() if isinstance(store, SqlStore) else store.claimed("healthz"))
    except TimeoutError:
        return Fault("store", f"The store did not answer within {_STORE_SECONDS} seconds.")
    except Damaged as error:
        return Fault("damage", error.problem)
    except StoreError as error:
        return Fault("store", str(error))
    return None


def unreadable_rows(store: Store) -> list[Fault]:
    """One fault for all the rows that this process could not parse, or none."""
    rows = list(store.unreadable.found) if isinstance(store, SqlStore) else []
    if not rows:
        return []
    named = ", ".join(clip(str(row), 80) for row in rows[:_ROWS_NAMED])
    others = f", and {len(rows) - _ROWS_NAMED:,} more that the log names" if len(rows) > _ROWS_NAMED else ""
    return [Fault("rows", f"Stored rows can't be read: {named}{others}.")]
