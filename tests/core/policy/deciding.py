"""Reads approval cards, and waits for what a decision sets off."""

import re

from tests.standins.server import until


def short_id(card):
    return re.search(r"· (\w{6})", card.text)[1]


async def closed(card, text):
    await until(lambda: text in card.text and not card.buttons, lambda: f"{text!r} in {card.text!r}")


async def handled(daemon, telegram):
    await until(lambda: not telegram.updates, "the daemon to take its updates")
    await daemon.settled()
