"""A `[time, speaker]` line that a model copies is taken out, and what only resembles one is not."""

import asyncio

import pytest

from sayso.core.context.speaker_lines import SpeakerLines
from sayso.core.contracts.journal import Said
from sayso.core.contracts.people import Person
from tests.standins.model import Answer, text_of
from tests.standins.server import until

NOW = "Tue 2031-04-29 17:30 Europe/Berlin"
SAID = [Said(Person("telegram:1001", name="Ada"), "hi", local_time=NOW)]
COPIED = [
    (f"[{NOW}, Ada (telegram:1001)]\nHello.", "Hello."),
    (f"\n[{NOW}, Sayso]\n\n[{NOW}, assistant]\r\nHello.\n", "\nHello.\n"),
    (f"[{NOW}, Jarvis]\nHello.", "Hello."),
    (f"[{NOW}, Ada]: Hello.\n\n    Bye.", "Hello.\n\n    Bye."),
    (f"[{NOW}, main] {'Hello. ' * 60}", "Hello. " * 60),
    (f"Hello.\n[{NOW}, slack:U1]\nBye.", "Hello.\nBye."),
    (f"```\ncode\n```\n[{NOW}, Sayso]", "```\ncode\n```\n"),
]
ALIKE = [
    f"Your message began with [{NOW}, Ada (telegram:1001)].",
    f"`[{NOW}, Sayso]` is the form.",
    f"````\n```\n[{NOW}, Ada (telegram:1001)]\n````",
    f"> [{NOW}, Ada (telegram:1001)]\n> hi",
    f"You wrote:\n[{NOW}, Ada (telegram:1001)] hi",
    f"[{NOW}, Room 4] Stand-up\n[{NOW}, Room 5]\nLunch",
    "[Wed 2031-04-30 09:00 Europe/Berlin, Room 4]\nStand-up",
    f"[{NOW}, Ada](https://example.org)",
    "[2031-04-29 17:30, Ada]\nHello.",
    "[Tue 2031-04",
    "[x] Done\n\n[ ] Not yet\n",
]


@pytest.mark.parametrize(("written", "kept"), [*COPIED, *zip(ALIKE, ALIKE, strict=True)])
def test_however_the_answer_is_cut(written, kept):
    for size in (1, 2, 7, 50, len(written)):
        lines = SpeakerLines(SAID, "main")
        shown = [lines.feed(written[start : start + size]) for start in range(0, len(written), size)]
        assert "".join(shown) + lines.finish() == kept, size


async def test_the_copy_reaches_no_preview_no_message_and_no_later_request(daemon, telegram, model):
    def line_of(request):
        return text_of(request["messages"][-1]).splitlines()[0]

    finish = asyncio.Event()
    model.script = lambda request: Answer(f"{line_of(request)}\nHello there, as I was saying.", hold=finish)
    await daemon.start()
    await telegram.say("hi")
    await until(lambda: any("Hello there" in draft for draft in telegram.drafts))
    finish.set()
    await telegram.reply("Hello there")
    await daemon.settled()
    assert "[" not in "".join([*telegram.drafts, *telegram.texts()])

    model.script = line_of
    await telegram.say("what did my message start with?")
    await telegram.reply("(telegram:1001)]")
    assert text_of(model.requests[-1]["messages"][-2]) == "Hello there, as I was saying."
