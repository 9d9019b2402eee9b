"""How many activities a worker takes from one of Temporal's queues: a number that changes while it runs."""

import asyncio
import contextlib
from collections.abc import Callable

from temporalio import worker

_WORKFLOW_TASKS = 100


class Slots(worker.CustomSlotSupplier):
    """Temporal calls all but `reserve_slot` from threads of its own."""

    def __init__(self, size: Callable[[], int]) -> None:
        self._size, self._loop = size, asyncio.get_running_loop()
        self._taken: set[worker.SlotPermit] = set()
        self.changed = asyncio.Event()
        """To be set when `size` has grown."""

    def tuner(self) -> worker.WorkerTuner:
        fixed = worker.FixedSizeSlotSupplier(_WORKFLOW_TASKS)
        return worker.WorkerTuner.create_composite(
            workflow_supplier=fixed, activity_supplier=self, local_activity_supplier=fixed, nexus_supplier=fixed
        )

    async def reserve_slot(self, ctx: worker.SlotReserveContext) -> worker.SlotPermit:
        while (permit := self.try_reserve_slot(ctx)) is None:
            self.changed.clear()
            await self.changed.wait()
        return permit

    def try_reserve_slot(self, ctx: worker.SlotReserveContext) -> worker.SlotPermit | None:
        if len(self._taken) >= self._size():
            return None
        self._taken.add(permit := worker.SlotPermit())
        return permit

    def mark_slot_used(self, ctx: worker.SlotMarkUsedContext) -> None:
        pass

    def release_slot(self, ctx: worker.SlotReleaseContext) -> None:
        self._taken.discard(ctx.permit)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.changed.set)
