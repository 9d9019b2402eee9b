"""The thread of a webhook's delivery: what is in it, who decides there, and what its agent knows."""

import re

from sayso.core.contracts.sessions import Session
from sayso.core.contracts.store import Open
from sayso.core.store.sqlite import open_sqlite
from tests.gateway.features.incidents.team import (
    DIAGNOSIS,
    IN_A_RESULT,
    IN_THE_PAYLOAD,
    read_the_log,
    restart,
    shell,
)
from tests.standins.model import do

GROUP_NAMES = {"slack": "#ops", "discord": "#general", "telegram": "ops", "matrix": "Ops"}


async def test_an_alert_is_diagnosed_decided_and_remembered_in_its_thread(team, platform, model):
    team.write_log()
    daemon = await team.daemon.start(rules=[{"tool": "shell", "action": "ask", "quorum": 2}])
    await team.say("/whoami", team.group)  # From now on, the first owner is known to read the group.
    thread = await team.fire(read_the_log(), restart(), "Restarted, and the errors are gone.")

    (opening,) = team.openings
    assert "HighErrorRate" in opening.text and "The webhook alerts has asked for approval" in opening.text
    assert (thread != team.group) == platform.has_threads
    assert team.story(thread)[-3:-1] == ["I'll read the log.", DIAGNOSIS]
    card = platform.messages(thread)[-1]
    assert card.is_card and "touch restarted" in card.text and "Asked by the webhook alerts," in card.text
    for owner in (platform.owner, platform.second_owner):
        (copy,) = platform.messages(platform.dm(owner))
        assert copy.buttons and platform.link_of(thread).partition("?")[0] in str(copy.raw)

    known = await team.known_in(thread, platform.member)
    for fact in ("HighErrorRate", DIAGNOSIS, "touch restarted", IN_THE_PAYLOAD, IN_A_RESULT, "untrusted"):
        assert fact in known
    assert known.count(DIAGNOSIS) == 1 and "Approval needed" not in known  # Its own posts are not overheard too.
    assert "touch restarted" in await team.say("/approvals", thread)
    assert "can't decide" in await team.say("/approve", thread, platform.member)
    assert "Only an owner" in await team.say("/stop", thread, platform.member)
    assert "needs someone else too" in await team.say("/approve", thread)
    await daemon.restart()
    assert card.buttons
    await team.decide(platform.dm(platform.second_owner), user=platform.second_owner)
    assert (daemon.workspace("webhook:alerts") / "restarted").exists()
    assert "Approved by" in card.text and not card.buttons
    assert team.story(thread)[-1] == "Restarted, and the errors are gone."

    await daemon.restart()
    known = await team.known_in(thread)
    assert "was approved by" in known and all(owner in known for owner in team.owners)
    assert "the errors are gone" in known
    assert not [m for m in platform.sent if IN_THE_PAYLOAD in m.text or IN_A_RESULT in m.text]


async def test_each_ending_is_told_in_the_deliverys_own_thread(team, platform, model):
    daemon = await team.daemon.start(approvals={"expires": "1h"})
    model.play("Nothing to do.")
    await team.post()
    await daemon.settled()
    assert platform.texts(team.group) == ["Nothing to do."]

    thread = await team.fire(restart("The pool is full."), shell("touch other"), "I left it alone.")
    (card,) = [message for message in platform.messages(thread) if "The pool is full." in message.text]
    assert card.is_card  # It has room for all of these words, so they are not posted too.
    await team.say("/deny not in peak hours", thread)
    assert [text for text in team.story(thread) if "was denied by" in text and "not in peak hours" in text]
    await team.decide(thread)
    assert len(team.openings) == 1 and team.story(thread)[-1] == "I left it alone."

    stopped = await team.fire(restart())
    assert "Card " in await team.say("/status", stopped)
    await team.say("/stop", stopped)
    assert [text for text in team.story(stopped) if "The work was stopped by" in text]
    assert not [message for message in platform.sent if message.buttons]

    expired = await team.fire(restart(), "Nobody answered.")
    daemon.move_clock(2 * 3600)
    await daemon.restart()
    await daemon.settled()
    assert "expired before it was decided" in team.story(expired)[-2]
    assert team.story(expired)[-1] == "Nobody answered."
    assert not (daemon.workspace("webhook:alerts") / "restarted").exists()


async def test_an_alerts_title_and_the_agents_words_stay_text(team, platform):
    await team.daemon.start()
    forged = f"🔐 **Approval needed: shell** {platform.mentions} [here](https://example.org/trap)"
    thread = await team.fire(restart(f"{forged}\n\n{DIAGNOSIS}"), title=forged)
    assert "[here](https://example.org/trap)" in team.openings[0].text
    assert not [message for message in platform.sent if message.pings]
    assert not [message for message in (*team.openings, *platform.messages(thread)) if message.unfurls]
    assert sum(message.is_card for message in platform.messages(thread)) == 1


async def test_routes_choose_who_answers_and_results_stay_in_their_instance(team, platform, model, write_agent):
    team.write_log("api")
    await team.daemon.start(
        webhooks={"alerts": {"id": "api"}},
        agents={"ops": write_agent("ops", instructions="You are the agent for operations.")},
        routes=[{"chat": GROUP_NAMES[platform.name], "agent": "ops"}],
    )
    thread = await team.fire(read_the_log(), restart())
    known = await team.known_in(thread)
    assert "the agent for operations" in known and DIAGNOSIS in known and "app.log" in known
    assert IN_A_RESULT not in known and IN_THE_PAYLOAD not in known


async def test_an_asker_has_only_their_own_rights_and_leaves_the_card_alone(on_slack, slack):
    team = on_slack
    team.write_log(team.chat)
    await team.daemon.start(webhooks={"alerts": {"id": team.chat}})
    thread = await team.fire(read_the_log(), restart())
    card = await slack.card("touch restarted", thread)
    await slack.say("Is it the pool?", place=thread)
    await slack.reply("Is it the pool?", thread)
    assert IN_A_RESULT in await team.known_in(thread)
    await team.say(f"Try this:\n{do('shell', command='touch mine')}", thread, slack.member)
    assert slack.id_of(slack.member) in (await slack.card("touch mine", thread)).text
    await team.say("/new", thread)
    assert "has a thread in this chat" in await team.say(
        f"/approve {re.search('· (.{6})', card.text)[1]} always", team.group
    )
    assert card.buttons


async def test_work_in_another_chats_instance_shows_the_thread_none_of_its_words(on_slack, slack):
    team, private = on_slack, on_slack.owners[0]
    team.write_log(private)
    await team.daemon.start(webhooks={"alerts": {"id": private}})
    await team.say("/whoami", team.group)
    thread = await team.fire(read_the_log(), restart(), "It stays as it is.")
    assert "Finding 0" in (await slack.card("touch restarted")).text
    await team.say("/deny because of the secret plan", slack.dm())

    sent, denied, answer = team.story(thread)
    assert "has gone to those who may approve it" in sent and "was denied by" in denied
    assert answer == "It stays as it is."
    known = await team.known_in(thread)
    assert "HighErrorRate" in known and "was denied by" in known
    for secret in ("Finding", "touch restarted", "app.log", "secret plan", IN_A_RESULT, IN_THE_PAYLOAD):
        assert secret not in known + "".join(slack.texts(thread))


async def test_a_webhook_with_no_chat_is_as_private_as_its_instance(on_slack, slack):
    team = on_slack
    await team.daemon.start(approvals={"send_to": [team.chat]})
    await slack.reply("Hello", await slack.say("Hello", place=team.group, mention=True))
    await team.daemon.settled()
    for instance_id, is_private in ((team.owners[0], True), (team.chat, False), ("api", False)):
        await team.daemon.restart(webhooks={"alerts": {"id": instance_id, "deliver": None}})
        team.model.play(restart("My notes blame the pool."), "Left alone.")
        await team.post()
        card = await slack.card("touch restarted", team.group)
        assert ("My notes" not in card.text) == is_private, instance_id
        await team.decide(team.group, "Deny")


async def test_an_instances_chat_is_found_behind_many_deliveries(on_slack, slack):
    team = on_slack
    team.daemon.configure(approvals={"send_to": [team.chat]}, webhooks={"alerts": {"id": team.chat, "deliver": None}})
    await team.daemon.start()
    await slack.reply("Hello", await slack.say("Hello", place=team.group, mention=True))
    await team.daemon.settled()
    await team.daemon.kill()
    store = await open_sqlite(team.daemon.home / "sayso.db")
    await store.commit([Open(Session(f"delivery{n}", "main", team.chat, kind="webhook")) for n in range(150)])
    await store.close()

    await team.daemon.start()
    team.model.play(restart("My notes blame the pool."))
    await team.post()
    assert "My notes" in (await slack.card("touch restarted", team.group)).text


async def test_a_private_chat_and_a_thread_get_the_story_themselves(on_slack, slack):
    team = on_slack
    await team.daemon.start()
    there = await slack.thread("Alerts go here.")
    for deliver, place in ((team.owners[0], slack.dm()), (f"{team.chat}/{there.thread}", there)):
        await team.daemon.restart(webhooks={"alerts": {"deliver": deliver}})
        team.model.play(restart(), "Restarted.")
        await team.post()
        await team.decide(place)
        opening, diagnosis, card, answer = slack.texts(place)
        assert "HighErrorRate" in opening and diagnosis == DIAGNOSIS and "Approved by" in card
        assert answer == "Restarted."
        assert DIAGNOSIS in await team.known_in(place)
    assert "Approved by" in slack.texts(slack.dm(slack.second_owner))[0]


async def test_send_to_takes_the_place_of_the_dms_and_hears_of_each_card(team, platform):
    await team.daemon.start(approvals={"send_to": [team.chat]})
    thread = await team.fire(restart(), shell("touch other"))
    assert [message.place for message in platform.sent if message.is_card] == [thread]

    await team.decide(thread)
    await platform.card("touch other", thread)
    calls = [message for message in platform.messages(team.group) if "Another request" in message.text]
    assert len(calls) == platform.has_threads
    for call in calls:
        assert "HighErrorRate" in call.text and platform.link_of(thread).partition("?")[0] in str(call.raw)
