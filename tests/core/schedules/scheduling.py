"""Makes scheduled jobs in a chat, and lists them on the command line."""

import json
import re


async def schedule(telegram, text, user=None):
    place = telegram.dm(user)
    before = sum("Scheduled" in text for text in telegram.texts(place))
    await telegram.say(f"/schedule {text}", user=user)
    return re.search(r"Scheduled (\w+)", (await telegram.reply("Scheduled", place, count=before + 1)).text)[1]


async def jobs(daemon):
    return {job["id"]: job for job in json.loads((await daemon.cli("schedule", "list", "--json")).out)}
