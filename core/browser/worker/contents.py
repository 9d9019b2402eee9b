"""What a page says, as a digest to which an approval is bound."""

import asyncio
import re

from playwright.async_api import Frame, Page

from .elements import Element, digest

_TEXT = "() => document.body?.innerText ?? ''"
_FIELDS = "() => [...document.querySelectorAll('input, select, textarea')].map(field => [field.value, field.checked])"
_TIME = re.compile(r"(?<!\d)\d{1,3}(?:(?::\d\d)+|(?= ?(?:s|secs?|seconds?)\b))")
_TICK = 1.1
"""Seconds in which a running clock is sure to have moved."""


class Contents:
    """A clock or a countdown is left out, or it would outdate every card. A time that stands still is not."""

    def __init__(self) -> None:
        self._clocks: dict[Frame, set[int]] = {}
        """For each frame, which of the times in its text were seen to run."""

    def forget(self) -> None:
        self._clocks = {}

    async def digest(self, page: Page, elements: list[Element]) -> str:
        """Of the text and the fields of the page, and of the frames that these elements are in."""
        frames = dict.fromkeys([page.main_frame, *[await element.handle.owner_frame() for element in elements]])
        return digest([[await self._text(frame), await frame.evaluate(_FIELDS)] for frame in frames if frame])

    async def _text(self, frame: Frame) -> list[object]:
        text = await frame.evaluate(_TEXT)
        clocks = self._clocks.get(frame)
        if clocks is None:
            if before := _TIME.findall(text):
                await asyncio.sleep(_TICK)
                text = await frame.evaluate(_TEXT)
            pairs = zip(before, _TIME.findall(text), strict=False)
            clocks = self._clocks[frame] = {place for place, (old, new) in enumerate(pairs) if old != new}
        return [_TIME.sub("#", text), [time for place, time in enumerate(_TIME.findall(text)) if place not in clocks]]
