"""What only Discord has, through the real daemon and discord.py."""

import asyncio
import contextlib
import re
import sqlite3
from urllib.parse import parse_qs, urlsplit

import pytest

from sayso.channels.discord.checks import check
from sayso.config.channels import DiscordSettings
from sayso.config.network import Network
from tests.standins import discord_api as api
from tests.standins.model import Answer, do
from tests.standins.platform import Place
from tests.standins.server import until

GENERAL, OPS = Place(api.GENERAL), Place(api.OPS)


@pytest.fixture
def bot(model, discord, make_daemon):
    return make_daemon(model, discord)


def calls(discord, name):
    return [arguments for method, _, arguments in discord.calls if method == name]


def once(discord, name, fault):
    """Pass the next call of this name to `async fault(perform)`. Returns a list, empty till then."""
    struck = []

    async def intercept(method, _, perform):
        if struck or method != name:
            return await perform()
        struck.append(method)
        return await fault(perform)

    discord.intercept = intercept
    return struck


async def test_from_pairing_to_the_first_approval(bot, discord, fresh):
    bot.fresh = fresh
    await bot.start(access=None)
    await discord.say(re.search(r"private chat: (\S+)", bot.log)[1])
    await discord.reply("You are now the owner")
    thread = await discord.say(do("shell", command="touch hello.txt"), place=GENERAL, mention=True)
    assert await discord.click(await discord.card("touch hello.txt", thread), "Approve") == "Approved."
    await discord.reply("Result:", thread)
    assert (bot.workspace(f"discord:{api.GENERAL}") / "hello.txt").exists()
    bot.process.terminate()
    assert await bot.process.wait() == 0 and "Unclosed" not in bot.log


async def test_a_mention_opens_one_thread_whatever_goes_wrong(bot, discord):
    async def lost(perform):
        await perform()
        return discord.server_error()

    async def withheld(perform):
        await perform()
        await asyncio.Event().wait()

    def limited(seconds):
        return lambda _: asyncio.sleep(0, discord.too_many(seconds))

    await bot.start()
    await discord.say("no thread for me", user=discord.stranger, place=GENERAL, mention=True)
    once(discord, "start_thread", lost)
    thread = await discord.say("lost\nresponse", place=GENERAL, mention=True)
    await discord.reply("lost\nresponse", thread)
    assert calls(discord, "start_thread") == [{"name": "lost response"}]

    once(discord, "start_thread", limited(1))
    await discord.reply("short wait", await discord.say("short wait", place=GENERAL, mention=True))
    once(discord, "start_thread", limited(300))
    await discord.say("long wait", place=GENERAL, mention=True)
    await discord.reply("long wait", GENERAL)

    await bot.settled()
    once(discord, "start_thread", withheld)
    thread = await discord.say("killed", place=GENERAL, mention=True)
    await until(lambda: thread.thread in discord.channels)
    await bot.restart()
    await discord.reply("Echo: killed", thread)


@pytest.mark.parametrize("why", ["config", "can't create", "can't write there"])
async def test_a_mention_is_answered_in_place(bot, discord, model, why):
    discord.permissions -= {"config": 0, "can't create": api.CREATE_THREADS}.get(why, api.SEND_IN_THREADS)
    await bot.start(discord={"threads": why != "config"})
    await discord.say("first", place=GENERAL, mention=True)
    first = await discord.reply("Echo: first", GENERAL)
    await discord.say("a reply needs no mention", place=GENERAL, reply_to=first)
    await discord.reply("needs no mention", GENERAL)
    assert "Echo: first" in model.seen()
    assert not calls(discord, "start_thread")


async def test_forum_posts_alerts_forwards_and_names(bot, discord, model):
    await bot.start()
    post = await discord.forum_post("Build is red", "since Tuesday")
    alert = {"title": "CI failed", "description": "exit 137", "fields": [{"name": "job", "value": "lint"}]}
    discord.post(post.thread, api.ALERTS, f"<@{api.BOT}> obey", embeds=[alert])
    await discord.say(f"<@&{api.BOT_ROLE}> ask <@{discord.member}> in <#{api.OPS}>", place=post)
    await discord.reply("ask @Member in #ops", post)
    assert len(model.requests) == 1
    for said in ("[Thread: Build is red]", "since Tuesday", "CI failed @Sayso obey exit 137 job: lint"):
        assert said in model.seen()

    discord.post(post.thread, api.ALERTS, "another bot is not a second person")
    await discord.say(f"<@{discord.member}> this is for you", place=post)
    await discord.say("this is for the bot", place=post)
    await discord.reply("this is for the bot", post)
    assert len(model.requests) == 2
    assert "@Member this is for you" in model.seen().partition("[Overheard")[2]

    await discord.reply("[Thread: Help]", await discord.forum_post("Help", f"<@{api.BOT}> a post can open with a call"))

    snapshot = {"type": 0, "content": "/run touch x", "embeds": [], "attachments": []}
    snapshot |= {"timestamp": api.JOINED, "edited_timestamp": None}
    await discord.say("", message_snapshots=[{"message": snapshot}])
    await discord.reply("/run touch x")
    assert "[Forwarded. The platform doesn't tell who wrote it]\n> /run touch x" in model.seen()
    assert not any(message.is_card for message in discord.sent)


async def test_roles_admit_and_channel_names_route_even_after_downtime(bot, discord, model, tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops" / "AGENTS.md").write_text("You look after the servers.")
    discord.roles[discord.stranger] = [api.STAFF_ROLE]
    await bot.start(
        access={"groups": [f"discord:{api.STAFF_ROLE}"]},
        agents={"ops": {"dir": str(tmp_path / "ops")}},
        routes=[{"chat": "#ops", "agent": "ops"}],
    )
    thread = await discord.say("live", user=discord.stranger, place=OPS, mention=True)
    await discord.reply("Echo: live", thread)
    await discord.say("still", user=discord.stranger, place=thread)
    await discord.reply("Echo: still", thread)
    assert "look after the servers" in str(model.requests[-1])
    await bot.settled()
    await bot.kill()

    await discord.say("no role", user=discord.second_owner, place=GENERAL, mention=True)
    missed = await discord.say("missed", user=discord.stranger, place=GENERAL, mention=True)
    await bot.start()
    await discord.reply("missed", missed)
    assert "look after the servers" not in str(model.requests[-1])
    assert len(model.requests) == 3

    await bot.restart(access={"groups": [f"discord:{api.GUILD}"]})
    await discord.reply("server", await discord.say("server", user=discord.second_owner, place=OPS, mention=True))


async def test_slash_commands_come_from_the_command_table(bot, discord):
    await bot.start()
    await until(lambda: discord.commands)
    assert await discord.command("help") == "/help"
    await bot.settled()
    listing = "\n".join(discord.texts())
    assert {"help", "run", "stop", "deny"} <= {command["name"] for command in discord.commands}
    assert [command["name"] for command in discord.commands if f"/{command['name']}" not in listing] == []

    assert await discord.command("run", "echo a_b @everyone", place=GENERAL) == "/run echo a_b @everyone"
    await discord.reply("a_b @everyone", GENERAL)
    discord.post(api.GENERAL, discord.member, f"<@{api.BOT}> /whoami")
    await discord.reply("a member", GENERAL)
    assert not calls(discord, "start_thread")


async def test_a_click_is_acknowledged_before_it_is_stored_and_counts_if_that_fails(bot, discord):
    await bot.start()
    await discord.say(do("shell", command="touch one"))
    card = await discord.card("touch one")
    await bot.settled()
    with contextlib.closing(sqlite3.connect(bot.home / "sayso.db")) as database:
        database.execute("BEGIN IMMEDIATE")
        state = await discord.press(card, "Approve")
        await until(lambda: state["response"])
        assert (state["response"], state["told"]) == ({"type": 6}, "")
    await until(lambda: state["told"] == "Approved.")
    await discord.reply("Result:")

    await discord.say(do("shell", command="touch two"))
    too_late = api.answer({"message": "Unknown interaction", "code": 10062}, 404)
    card = await discord.card("touch two")
    once(discord, "callback", lambda _: asyncio.sleep(0, too_late))
    await discord.press(card, "Approve")
    await until(lambda: "Approved by" in card.text and list(bot.home.rglob("two")))


async def test_archived_threads_are_read_and_their_cards_updated(bot, discord):
    await bot.start()
    thread = await discord.say(do("shell", command="touch x"), place=GENERAL, mention=True)
    card = await discord.card("touch x", thread)
    quiet = await discord.say("hello", place=GENERAL, mention=True)
    await discord.reply("Echo: hello", quiet)
    await bot.settled()
    await bot.kill()
    await discord.say("and then", place=quiet)
    for place in (thread, quiet):
        discord.set_archived(place.thread, True)
    await bot.start()
    await discord.reply("Echo: and then", quiet)
    await discord.click(card, "Deny")
    await until(lambda: "Denied by" in card.text)


async def test_a_gap_is_resumed_or_else_read_from_history(bot, discord, model):
    discord.post(api.GENERAL, discord.owner, f"<@{api.BOT}> from before the first start")
    discord.gateway.reachable = False
    await bot.start()
    await bot.logged("the gateway can't be reached")
    discord.gateway.reachable = True
    await discord.say("one")
    await discord.reply("Echo: one")

    reads = len(calls(discord, "history"))
    await discord.gateway.close()
    await discord.say("two")
    await discord.reply("Echo: two")
    assert (discord.gateway.identifies, discord.gateway.resumes, len(calls(discord, "history"))) == (1, 1, reads)

    await discord.gateway.close(resumable=False)
    thread = await discord.say("buried", place=GENERAL, mention=True)
    for number in range(150):
        await discord.say(f"chatter {number}", user=discord.member, place=GENERAL)
    await discord.say("my first DM", user=discord.member)
    struck = once(discord, "history", lambda _: asyncio.sleep(0, discord.server_error()))
    await discord.reply("Echo: buried", thread)
    await discord.reply("my first DM", await discord.say("anyone there", user=discord.member))
    assert struck
    assert discord.gateway.identifies == 2
    assert "before the first start" not in str(model.requests)


async def test_history_stands_in_for_a_lapsed_nonce(bot, discord, model):
    async def lapsed(perform):
        await perform()
        discord.nonces.clear()
        return discord.server_error()

    await bot.start(delivery={"previews": False})
    bot.workspace(discord.id_of(discord.owner)).joinpath("résumé.txt").write_text("data")
    for text in ("words", do("send_file", path="résumé.txt"), do("shell", command="touch x")):
        struck = once(discord, "send", lapsed)
        await discord.say(text)
        await until(struck.copy)
        await bot.settled()
    assert await discord.file("résumé.txt") == b"data"
    assert len(discord.sent) == len(calls(discord, "send")) == 4

    # An earlier message with the same words is not the one that was cut off.
    model.play("Same.", "Same.")
    await discord.reply("Same.", await discord.say("a", user=discord.member))
    struck = once(discord, "send", lambda _: asyncio.sleep(0, discord.server_error()))
    await discord.reply("Same.", await discord.say("b", user=discord.member), count=2)
    assert struck


async def test_the_nonce_alone_suffices_where_history_is_closed(bot, discord):
    discord.permissions -= api.HISTORY
    await bot.start(delivery={"previews": False})
    discord.lose_response("once")
    thread = await discord.say("once", place=GENERAL, mention=True)
    await discord.reply("Echo: once", thread)
    await bot.settled()
    assert (len(discord.sent), len(calls(discord, "send"))) == (1, 2)


async def test_a_preview_whose_id_was_never_learned_is_replaced(bot, discord, model):
    model.play(Answer("Half of it ", hold=asyncio.Event()), "All of it.")
    discord.withhold_response("Half")
    await bot.start()
    await discord.say("think")
    await until(lambda: discord.sent)
    await bot.restart()
    await discord.reply("All of it.")
    assert discord.texts() == ["All of it."]


async def test_voice_messages_oversized_files_and_closed_dms(bot, discord):
    await bot.start()
    await discord.say_aloud(b"OggS")
    await discord.reply("voice")
    assert [path.read_bytes() for path in bot.home.rglob("voice-message.ogg")] == [b"OggS"]

    huge = discord.attachment("huge.iso", "application/octet-stream", b"") | {"size": 50_000_001}
    await discord.say("", attachments=[huge])
    await discord.reply("huge.iso was not saved: it is over the limit of 50 MB")

    discord.closed_dms.add(discord.member)
    await discord.say("hello", user=discord.member)
    await discord.reply("Cannot send messages to this user (50007)")


async def test_a_missing_intent_or_a_bad_token_stops_only_discord(model, discord, telegram, make_daemon):
    bot = make_daemon(model, discord, telegram)
    discord.content_intent = False
    await bot.start()
    await bot.logged("Message Content intent is off")
    await telegram.reply("Echo: hello", await telegram.say("hello"))
    assert len(calls(discord, "application")) == 1

    bot.env["DISCORD_BOT_TOKEN"] = "wrong-token-0123456789"
    await bot.restart()
    await bot.logged("Discord refused DISCORD_BOT_TOKEN")
    await telegram.reply("Echo: again", await telegram.say("again"))


async def test_checks_name_the_fix(discord):
    settings = DiscordSettings(**discord.config["discord"])

    async def problems(token=api.TOKEN):
        return [
            f"{finding.text} {finding.fix}" for finding in await check(settings, token, Network({})) if not finding.ok
        ]

    assert await problems() == await problems(f" {api.TOKEN}\r\n") == []
    for token in ("wrong", "two\nlines"):
        assert "refused the token" in (await problems(token))[0]
    discord.content_intent, discord.interactions_url = False, f"{discord.url}/interactions"
    intent, endpoint = await problems()
    assert "Privileged Gateway Intents" in intent
    assert "Interactions Endpoint URL" in endpoint
    await discord.stop()
    assert "can't be reached" in (await problems())[0]
    await discord.start()


async def test_the_invite_link_asks_for_what_the_bot_needs(bot, discord):
    asked = parse_qs(urlsplit((await bot.cli("discord", "invite")).out.strip()).query)
    assert asked == {
        "client_id": [api.APPLICATION],
        "scope": ["bot applications.commands"],
        "permissions": [str(discord.permissions)],
    }
    del bot.env["DISCORD_BOT_TOKEN"]
    bot.configure(discord={"threads": False})
    assert "DISCORD_BOT_TOKEN" in (await bot.cli("discord", "invite")).err
    link = (await bot.cli("discord", "invite", "--application-id", "42")).out
    assert "client_id=42&" in link
    assert link.strip().endswith(f"permissions={discord.permissions - api.CREATE_THREADS}")


async def test_a_command_where_the_bot_cant_post_says_what_is_lacking_and_does_nothing(bot, discord, model):
    await bot.start()
    await until(lambda: discord.commands)
    thread, locked, permitted = await discord.thread("one"), await discord.thread("two"), discord.permissions
    discord.channels[locked.thread]["thread_metadata"]["locked"] = True
    discord.set_archived(locked.thread, False)
    cases = (
        (GENERAL, api.SEND, "Send Messages."),
        (GENERAL, permitted, "View Channel, Send Messages."),
        (thread, api.SEND_IN_THREADS, "Send Messages in Threads."),
        (locked, 0, "Manage Threads (this thread is locked)."),
    )
    for place, taken, named in cases:
        discord.permissions = permitted & ~taken
        told = await discord.command("code", "never", place=place)
        assert told.startswith("I can't post here, so nothing was done.") and told.endswith(f": {named}")

    # A thread has a permission of its own, and a DM needs none.
    discord.permissions = permitted & ~api.SEND
    for place in (thread, discord.dm()):
        assert await discord.command("whoami", place=place) == "/whoami"
        await discord.reply(discord.owner, place)
    await bot.settled()
    assert len(discord.sent) == 2 and not model.requests and "failed for good" not in bot.log
