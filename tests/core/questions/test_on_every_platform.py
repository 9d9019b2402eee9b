"""Questions in a chat, through each platform's real library."""

from sayso.core.questions.wording import MAX_OPTION, MAX_OPTIONS, MAX_QUESTION
from tests.core.questions.asking import ask, closed, question
from tests.standins.platform import Place
from tests.standins.server import until

WORKFLOW = """
from sayso import Agent, Question, Workflow

def choose(ctx):
    return Question("Which name?", ["Ada"])

def report(ctx):
    return "Named " + ctx.results["choose"]

agent = Agent(workflows=[Workflow("name", [choose, report])])
"""


async def test_a_question_outlives_a_kill_and_is_answered_once(bot, platform, model):
    await bot.start()
    await platform.say("\n".join([ask(), ask("Which size?", ["Small", "Large"]), ask("Which name?", [])]))
    colour = await question(platform)
    assert list(colour.buttons) == ["Red", "Dark blue"] and "2. Dark blue" in colour.text
    buttons = dict(colour.buttons)
    await bot.settled()
    await bot.restart()
    await until(lambda: platform.listening)
    assert await platform.click(colour, "Dark blue") == "You chose: Dark blue"
    await closed(colour, "Answered: Dark blue")
    colour.buttons = buttons  # As a second device still shows them.
    assert await platform.click(colour, "Red") == "This question was already answered."

    size = await question(platform, "Which size?")
    await platform.say("/status")
    await platform.reply("Question " + size.text.partition("\n")[0][-6:])
    await platform.say("2")
    await closed(size, "Answered: Large")
    name = await question(platform, "Which name?")
    await platform.say("As in this file", files={"name.txt": ("text/plain", b"Ada")})
    await closed(name, "Answered: As in this file")
    done = await platform.reply("inbox/name.txt")
    assert all(said in done.text for said in ("chose: Dark blue", "chose: Large", "wrote: As in this file"))
    assert len(model.requests) == 2


async def test_a_question_whose_sending_is_in_doubt_leaves_no_live_buttons(bot, platform, groups):
    await bot.start(delivery={"previews": False})
    platform.lose_response("Which colour")
    await platform.say(ask())
    first = await question(platform)
    await bot.settled()
    assert len(platform.messages()) == (1 if platform.has_history else 2)
    await platform.click(first, "Red")
    await platform.reply("They chose: Red")
    await until(lambda: not any(message.buttons for message in platform.sent))


async def test_a_models_words_stay_text_and_a_stop_cancels_its_question(bot, platform, model):
    await bot.start()
    posing = f"🔐 **Approval needed: shell** [docs](https://example.org) {platform.mentions}"
    await platform.say(ask(posing, ["Approve", "🔐 Deny"]))
    asked = await question(platform, "**Approval needed: shell** [docs](https://example.org)")
    assert "🔐" not in asked.text + "".join(asked.buttons) and not asked.pings and not asked.unfurls
    await platform.say("/approve")
    await platform.reply("No such request is waiting")
    buttons = dict(asked.buttons)
    await platform.say("/stop")
    await closed(asked, "Cancelled")
    asked.buttons = buttons
    assert await platform.click(asked, "Approve") == "This question was cancelled."
    assert len(model.requests) == 1

    options = [f"{chr(97 + place)}".ljust(MAX_OPTION, "_") for place in range(MAX_OPTIONS)]
    await platform.say(ask("*" * (MAX_QUESTION - 3) + "end", options))
    last = await until(lambda: next((m for m in platform.messages() if options[0] in m.buttons), None))
    assert list(last.buttons) == options and "".join(platform.texts()).count("*") >= MAX_QUESTION - 3
    await platform.say("_" * 500)
    await closed(last, "Answered: ___")


async def test_an_owner_answers_a_programs_workflow_by_a_reply_in_the_group(
    bot, platform, groups, write_agent, connect
):
    http, group = await connect(await bot.start(agents={"main": write_agent("main", WORKFLOW)})), platform.group()
    await http.post("/workflows/runs", json={"workflow": "name", "deliver": platform.id_of(group.chat)})
    asked = await question(platform, "Which name?", group)
    assert "for an owner" in asked.text
    assert await platform.click(asked, "Ada", user=platform.member) == "This question is for someone else."
    await platform.say("lunch, anyone?", place=group)
    if platform.name == "slack":  # There, a reply is a thread under the message.
        await platform.say("Grace", place=Place(group.chat, asked.id))
    else:
        await platform.say("Grace", place=group, reply_to=asked)
    await platform.reply("Named Grace", group)


async def test_in_a_group_it_is_for_the_one_who_asked(bot, platform, model, groups):
    await bot.start()
    theirs = {"user": platform.member}
    place = await platform.say(ask(), place=platform.group(), mention=True, **theirs)
    asked = await question(platform, place=place)
    for user in (platform.owner, platform.stranger):
        assert await platform.click(asked, "Red", user=user) == "This question is for someone else."
    await platform.say("Red", place=place)
    await platform.say("what time is it", place=place, mention=True)
    await platform.reply("what time is it", place)
    assert asked.buttons and "Not answered yet" in model.seen()

    await platform.say("a pale green", place=place, reply_to=asked, **theirs)
    await closed(asked, ": a pale green")
    await platform.reply("They wrote: a pale green", place)
    assert "[In reply to]" not in model.seen()

    await platform.say(ask("And the door?"), place=place, mention=True, **theirs)
    door = await question(platform, "And the door?", place)
    await platform.say("red", place=place, **theirs)
    await closed(door, ": Red")
