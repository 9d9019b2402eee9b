"""Servers that lack whatever is optional, or keep failing at it. Messages are answered all the same."""

import asyncio

import pytest
from aiohttp import web

from tests.standins import slack_api, telegram
from tests.standins.discord import Discord
from tests.standins.discord_api import APPLICATION, GENERAL, answer
from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram


def serving_only(server, needed, refusal):
    """Returns the other methods that were tried."""
    tried = []

    async def intercept(method, _, perform):
        if method in needed.split():
            return await perform()
        tried.append(method)
        return refusal()

    server.intercept = intercept
    return tried


async def slow_reply(server, model, place, ready):
    model.play(Answer("Some words first. ", hold=(held := asyncio.Event())))
    place = await server.say("go", place=place, mention=place != server.dm())
    await until(ready, "a try at a preview")
    held.set()
    await server.reply("Some words first.", place)


async def approval_across_a_kill(bot, server, place):
    place = await server.say(do("shell", command="touch x; echo made"), place=place, mention=place != server.dm())
    card = await server.card("touch x", place)
    await bot.settled()
    await bot.restart()
    await until(lambda: server.listening)
    await server.tap(card, "Approve")
    await server.reply("Result: made", place)


async def long_reply(server, model):
    """Too long for five messages, where no file can be sent."""
    lines = [f"Line {number} " + "of many words " * 30 for number in range(server.text_limit // 70)]
    model.play("\n\n".join([*lines, "The end."]))
    await server.reply("The end.", await server.say("at length"))
    assert all(line.strip() in "".join(server.texts()) for line in lines)


def not_found():
    return web.Response(status=404, text="404: Not Found")


@pytest.mark.parametrize("refusal", [not_found, lambda: telegram.failure(404, "Not Found")], ids=["text", "json"])
async def test_telegram(make_daemon, model, refusal):
    async with Telegram() as server:
        tried = serving_only(server, "getMe getUpdates sendMessage", refusal)
        bot = await make_daemon(model, server).start()
        await slow_reply(server, model, server.dm(), lambda: {"sendMessageDraft", "sendChatAction"} <= set(tried))
        assert tried.count("sendMessageDraft") == 1
        await slow_reply(server, model, server.group(), lambda: server.messages(server.group()))
        await long_reply(server, model)
        await approval_across_a_kill(bot, server, server.dm())
    assert not server.refused


class BareSlack(Slack):
    """Its payloads have none of the fields that can be done without."""

    async def _auth_test(self, _):
        return {"user_id": slack_api.BOT_USER}

    async def deliver(self, kind, payload, **extra):
        payload.pop("trigger_id", None)
        if kind == "interactive":
            del payload["actions"][0]["action_ts"]
            payload["container"] = {
                "channel_id": payload.pop("channel")["id"],
                "message_ts": payload.pop("message")["ts"],
            }
        return await super().deliver(kind, payload, **extra)


@pytest.mark.parametrize(
    "refusal",
    [not_found, lambda: slack_api.failure("unknown_method"), lambda: web.json_response({"ok": True})],
    ids=["404", "unknown_method", "empty"],
)
async def test_slack(make_daemon, model, refusal):
    async with BareSlack() as server:
        serving_only(server, "auth.test apps.connections.open chat.postMessage chat.update", refusal)
        bot = await make_daemon(model, server).start()
        await server.connected()
        await slow_reply(server, model, server.group(), lambda: server.sent)
        await long_reply(server, model)
        await server.slash("whoami", place=server.group())
        await server.reply("an owner", server.group())
        await approval_across_a_kill(bot, server, server.dm())
    assert not server.refused


async def test_slack_with_history_and_names_out_of_order(make_daemon, model):
    async with Slack() as server:
        bot = await make_daemon(model, server).start(delivery={"previews": False})  # No preview could be edited.
        await server.reply("Echo: first", await server.say("first"))
        await bot.settled()
        await bot.kill()
        await server.say("missed")
        thread = await server.thread("someone's thread")
        serving_only(server, "auth.test apps.connections.open chat.postMessage", lambda: server.too_many(600))
        await bot.start()
        await server.connected()
        await server.reply("live", await server.say("live", place=thread, mention=True))
        await bot.settled()

        # With no list of conversations, those that it has talked in are still searched.
        needed = "auth.test apps.connections.open chat.postMessage conversations.history"
        serving_only(server, needed, lambda: slack_api.failure("missing_scope"))
        await bot.restart()
        await server.reply("Echo: missed")
    assert not server.refused


async def test_slack_gets_plain_text_if_it_refuses_the_blocks(make_daemon, model):
    async def no_rich_text(_, arguments, perform):
        return slack_api.failure("invalid_blocks") if "rich_text" in str(arguments.get("blocks")) else await perform()

    async with Slack() as server:
        server.intercept = no_rich_text
        model.play(words := f"{server.mentions} https://example.com " + "word " * 1500 + "end")
        bot = await make_daemon(model, server).start()
        reply = await server.reply("word end", await server.say("go"))
        assert reply.text.replace("\n", "") == words
        assert not (reply.pings or reply.unfurls)
        await approval_across_a_kill(bot, server, server.dm())
    assert not server.refused


class BareDiscord(Discord):
    """Its servers come with no roles, members or latest messages."""

    def greeting(self, session_id):
        for name, data in super().greeting(session_id):
            if name == "GUILD_CREATE":
                channels = [{key: c[key] for key in ("id", "type", "name", "position")} for c in data["channels"]]
                data = {"id": data["id"], "name": "Test", "unavailable": False, "channels": channels, "threads": []}
            yield name, data


async def test_discord(make_daemon, model):
    async with BareDiscord() as server:
        needed = "me application send start_thread callback"
        serving_only(server, needed, not_found)
        bot = await make_daemon(model, server).start()
        await slow_reply(server, model, server.group(), lambda: server.sent)
        await approval_across_a_kill(bot, server, server.dm())
        await bot.settled()
        await bot.kill()
        serving_only(server, f"{needed} history", not_found)
        missed = await server.say("missed", place=server.group(), mention=True)
        await bot.start()
        await server.reply("Echo: missed", missed)
    assert not server.refused


async def test_discord_with_history_and_threads_out_of_order(make_daemon, model):
    async with Discord() as server:
        bot = await make_daemon(model, server).start(delivery={"previews": False})  # No preview could be edited.
        await server.reply("Echo: first", await server.say("first"))
        await bot.kill()
        await server.say("missed")
        serving_only(server, "me application send", lambda: answer({"message": "Bad Gateway"}, 502))
        await bot.start()
        await server.online()
        await server.say("live")
        await server.say("in place", place=server.group(), mention=True)
        thread = await server.say("deep", place=await server.thread("someone's thread"), mention=True)
        for text, place in (("live", server.dm()), ("in place", server.group()), ("deep", thread)):
            await server.reply(text, place)
        server.intercept = None
        await server.reply("Echo: missed")
    assert not server.refused


async def test_a_discord_server_that_was_never_described_is_not_taken_for_a_dm(make_daemon, model):
    class Unannounced(Discord):
        def greeting(self, session_id):
            name, ready = next(super().greeting(session_id))
            yield name, ready | {"guilds": [], "application": {"id": APPLICATION, "flags": 0}}

    async with Unannounced() as server:
        serving_only(server, "me application send open_dm history", not_found)
        await make_daemon(model, server).start()
        await server.say("chatter", place=server.group())
        await server.say("hello", place=server.group(), mention=True)
        await server.reply("hello", Place(GENERAL))
        await server.reply("Echo: private", await server.say("private"))
        assert len(model.requests) == 2
    assert not server.refused
