"""The people of a local Discord server."""

import json

from tests.standins.discord_api import APPLICATION, BOT, FORUM, GENERAL, GUILD, NAMES, STAFF_ROLE, TOKEN, Api
from tests.standins.discord_api import user as account
from tests.standins.platform import Place
from tests.standins.server import until


class Discord(Api):
    name = "discord"
    owner, member, stranger, second_owner = NAMES
    mentions = f"@everyone @here <@{member}> <@&{STAFF_ROLE}>"
    text_limit = 2000

    @property
    def env(self):
        return {"DISCORD_BOT_TOKEN": TOKEN}

    @property
    def config(self):
        return {"discord": {"api_url": f"{self.url}/api/v10", "gateway_url": self.gateway_url}}

    def dm(self, user=None):
        return Place(user or self.owner)

    def group(self):
        return Place(GENERAL)

    def channel_of(self, place):
        return self.dm_channel(place.chat) if place.chat in NAMES else place.thread or place.chat

    @property
    def listening(self):
        return self.gateway.connected

    async def tap(self, message, label, *, user=None):
        if self.listening:
            await self.press(message, label, user=user)

    async def type_command(self, text, *, user):
        self.post(self.dm_channel(user), user, text)

    async def repeat_events(self, count):
        events = map(json.loads, self.gateway.session.events if self.gateway.session else ())
        for event in [event for event in events if event["t"] == "MESSAGE_CREATE"][-count:]:
            self.gateway.dispatch(event["t"], event["d"])

    def delay_next_event(self, seconds):
        self.delay = seconds
        return True

    async def online(self):
        await until(lambda: self.gateway.connected, "the bot to connect to the gateway")

    async def _has_been_online(self):
        """Nobody writes to a bot before it has ever run."""
        await until(lambda: self.gateway.identifies, "the bot to connect to the gateway")

    async def thread(self, opening):
        await self._has_been_online()
        message = self.post(GENERAL, self.member, opening)
        return self.place_of(self.make_thread(message["id"], GENERAL, "A thread", self.member)["id"])

    async def forum_post(self, title, opening):
        await self._has_been_online()
        post = self.make_thread(self.new_id(), FORUM, title, self.member)["id"]
        self.post(post, self.member, opening, id=post)
        return self.place_of(post)

    async def say(self, text, *, user=None, place=None, mention=False, files=None, reply_to=None, **fields):
        await self._has_been_online()
        user = user or self.owner
        place = place or self.dm(user)
        channel, (first, _, rest) = self.channel_of(place), text.partition(" ")
        if first.startswith("/") and self.gateway.connected:
            await until(lambda: self.commands, "the slash commands")
            if any(command["name"] == first[1:] for command in self.commands):
                await self.command(first[1:], rest, user=user, place=place)
                return place
        if files:
            fields["attachments"] = [self.attachment(name, *file) for name, file in files.items()]
        if reply_to:
            fields |= {"type": 19, "message_reference": {"message_id": reply_to.id, "channel_id": channel}}
            fields["referenced_message"] = self.history[channel][reply_to.id]
        message = self.post(channel, user, f"<@{BOT}> {text}" if mention else text, **fields)
        opens = mention and self.channels[channel]["type"] == 0
        return Place(channel, message["id"]) if opens else place

    async def say_aloud(self, audio):
        await self._has_been_online()
        note = self.attachment("voice-message.ogg", "audio/ogg", audio) | {"duration_secs": 1.5, "waveform": "AAAA"}
        self.post(self.dm_channel(self.owner), self.owner, "", attachments=[note], flags=1 << 13)

    async def command(self, name, text="", *, user=None, place=None):
        """Run a slash command, and return what its sender alone is told."""
        [declared] = [command for command in self.commands if command["name"] == name]
        assert declared["options"] or not text, f"/{name} takes no text"
        options = [{"type": 3, "name": declared["options"][0]["name"], "value": text}] if text else []
        data = {"id": APPLICATION, "type": 1, "name": name, "options": options}
        state = await self.interact(user, place or self.dm(user), type=2, data=data)
        return await until(lambda: state["told"], f"an answer to /{name}")

    async def press(self, message, label, *, user=None):
        """Returns the interaction's state at once."""
        data = {"component_type": 2, "custom_id": message.buttons[label]}
        stored = self.history[self.channel_of(message.place)][message.id]
        return await self.interact(user, message.place, type=3, data=data, message=stored)

    async def click(self, message, label, *, user=None):
        is_command = message.buttons[label].startswith("/")  # Its answer is an ordinary message.
        state = await self.press(message, label, user=user)
        await until(lambda: state["response"] if is_command else state["told"], f"an answer to {label}")
        return state["told"]

    async def interact(self, user, place, **fields):
        await self.online()
        user, channel, interaction = user or self.owner, self.channels[self.channel_of(place)], self.new_id()
        state = {"id": interaction, "click": "message" in fields, "response": None, "told": ""}
        self.interactions[token := f"token{interaction}"] = state
        event = {"id": interaction, "token": token, "version": 1, "application_id": APPLICATION, "channel": channel}
        event |= {"channel_id": channel["id"], "attachment_size_limit": 10 * 2**20}
        who = {"guild_id": GUILD, "member": self.membership(user)} if "guild_id" in channel else {"user": account(user)}
        self.gateway.dispatch("INTERACTION_CREATE", event | who | fields)
        return state
