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
    (f"\n[{NOW}, Sayso]\n\n[{NOW}, assistant]\r\nHello.\n", "Hello.\n"),
    (f"[{NOW}, Jarvis]\nHello.", "Hello."),
    (f"[{NOW}, Ada]: Hello.\n\n    Bye.", "Hello.\n\n    Bye."),
    (f"[{NOW}, main] {'Hello. ' * 60}", "Hello. " * 60),
    ("[Tue 2031-04-29 17:31 Europe/Berlin, Jarvis]\nHello.", "Hello."),
    (f"[{NOW}, Ada (telegram:1001)]\nhi yourself", "hi yourself"),
]
ASKED_FOR = [
    f"[{NOW}, Ada (telegram:1001)]",
    f"[{NOW}, Ada (telegram:1001)]\nhi",
    f"[{NOW}, Ada (telegram:1001)]\nhi\n\nThat was your message.",
    f"[{NOW}, Ada]\nA greeting.\n\n[{NOW}, Sayso]\nHello.",
    f"[{NOW}, Ada]: hi\n[{NOW}, Sayso]: Hello.",
]
ALIKE = [
    f"The transcript:\n\n[{NOW}, Ada (telegram:1001)]\nhi\n\n[{NOW}, Sayso]\nHello.",
    f"It began with:\n[{NOW}, Ada (telegram:1001)]",
    f"[{NOW}, Ada (telegram:1001)] is what opens your message.",
    "[Tue 2031-04-29 19:00 Europe/Berlin, Room 4]\nDinner",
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
        shown = "".join(lines.preview(written[start : start + size]) for start in range(0, len(written), size))
        assert lines.whole(written) == kept and kept.startswith(shown), size
        assert shown == kept or written in ALIKE


@pytest.mark.parametrize("written", ASKED_FOR)
def test_a_transcript_or_a_quoted_message_keeps_its_opening_line(written):
    assert SpeakerLines(SAID, "main").whole(written) == written


def test_a_line_that_is_all_the_text_before_a_call_goes():
    assert SpeakerLines(SAID, "main").whole(f"[{NOW}, Sayso]", has_calls=True) == ""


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

    model.script = lambda request: f"{line_of(request)}\nFirst.\n\n{line_of(request)}\nSecond."
    await telegram.say("write a transcript")
    assert (await telegram.reply("Second.")).text.count("(telegram:1001)]") == 2
