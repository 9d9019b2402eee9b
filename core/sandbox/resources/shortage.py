"""Finds the command that is to blame when a supply runs short. Often none is, because other programs draw on it too."""

from collections.abc import Mapping
from dataclasses import dataclass

from .family import ResourceUse
from .limits import MEGABYTE
from .room import Kind, Supply

_TRIFLE: dict[Kind, int] = {"memory": 64 * MEGABYTE, "processes": 16, "disk space": MEGABYTE, "inodes": 0}
"""A command that has used no more than this is not the reason for a shortage."""


@dataclass(eq=False)
class Draw:
    """One command's use of one supply."""

    supply: Supply
    free: int = 0
    """What was left of the supply at the last look."""
    floor: float = 0
    """How far the command may draw the supply down."""
    used: int = 0
    """As far as it can be traced to the command. For a disk, this is all that it has written."""
    used_before: int = 0
    """What it had used when the supply was last above its floor."""
    suspected: int = 0
    """How far the supply has fallen since then, traced to no command, at times when this one was at work."""
    sharpest: int = 0
    """The largest step in that fall. One step proves nothing, since it can come by chance while a command works."""
    activity: float = 0

    def traced(self, usage: ResourceUse) -> int:
        figures = {"memory": usage.memory, "processes": usage.threads, "disk space": usage.written}
        return figures.get(self.supply.kind, 0)

    def note(self, free: int, usage: ResourceUse, explained: int) -> None:
        """Take in one look. `explained` is how much all commands are known to have taken since the last."""
        fall, at_work = self.free - free, usage.activity != self.activity
        self.free, self.used, self.activity = free, self.traced(usage), usage.activity
        self.floor = max(self.floor, self._floor_at(free))
        if free >= self.floor:
            self._forget()
        elif at_work:
            step = fall if fall < 0 else max(fall - explained, 0)
            self.suspected, self.sharpest = self.suspected + step, max(self.sharpest, step)

    def start_afresh(self) -> None:
        """Go on as a command that had started just now would, because another was stopped and its files may remain."""
        self.floor = self._floor_at(self.free)
        self._forget()

    @property
    def shortfall(self) -> float:
        return self.floor - self.free

    @property
    def matters(self) -> bool:
        return self.used > _TRIFLE[self.supply.kind]

    def _forget(self) -> None:
        self.used_before, self.suspected, self.sharpest = self.used, 0, 0

    def _floor_at(self, free: int) -> float:
        """A machine that is nearly full must still be of use, if only for `rm`."""
        reserve = self.supply.reserve
        return min(reserve, max(free / 2, reserve / 4), free * 0.9)


def to_blame(usages: Mapping[Draw, ResourceUse], free: int) -> Draw | None:
    """Take in one look at a supply, and give the command to stop. The worse the shortage, the less proof is needed."""
    explained = sum(max(draw.traced(usage) - draw.used, 0) for draw, usage in usages.items())
    for draw, usage in usages.items():
        draw.note(free, usage, explained)
    short = [draw for draw in reversed(list(usages)) if draw.shortfall > draw.floor / 10]  # The newest first.
    dire = [draw for draw in short if draw.shortfall > draw.floor / 2]
    taking = {draw: draw.used - draw.used_before for draw in short if draw.matters}
    holding = {draw: draw.used for draw in dire if draw.matters and draw.supply.kind != "disk space"}
    # Every process can be traced, but not a `memfd`, an inode, or a write to a tmpfs or on macOS.
    suspected = {draw: draw.suspected - draw.sharpest for draw in dire if draw.supply.kind != "processes"}
    return _largest(taking) or _largest(holding) or _largest(suspected)


def _largest(amounts: Mapping[Draw, int]) -> Draw | None:
    """The one with the largest amount, if the amounts together explain most of its shortfall."""
    largest = max(amounts, key=amounts.__getitem__, default=None)
    together = sum(amount for amount in amounts.values() if amount > 0)
    return largest if largest and together > largest.shortfall / 2 else None


def explanation(supply: Supply, free: int) -> str:
    """The words follow "stopped"."""
    amount = f"{free // MEGABYTE:,} MB" if supply.kind in ("memory", "disk space") else f"{free:,}"
    advice = "Delete what isn't needed" if supply.kind in ("disk space", "inodes") else "Use less, or run less at once"
    return f"because the machine is running out of {supply.kind}, with {amount} left. No setting raises this. {advice}"
