"""docs/tutorial.md works as it is written.

The page is the script. In a `console` block, a line after `$` or `>` is typed, a question is answered, and all other
lines must appear as they stand, with `…` for any text. A block in another language is saved in the file that the
sentence before it names, and a `<kbd>` key is pressed.
"""

import asyncio
import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.daemon import ROOT
from tests.drafting import overlay_works
from tests.standins.model import KEY, Answer, text_of
from tests.standins.server import until
from tests.terminal import new_terminal

pytestmark = pytest.mark.slow

STEP = re.compile(
    r"^```console\n(?P<transcript>.*?)^```$"
    r"|`~/(?P<path>[\w/.]+)`:\n\n```(?!console)\w+\n(?P<content>.*?)^```$"
    r"|<kbd>(?P<key>.+?)</kbd>",
    re.S | re.M,
)
TYPED = re.compile(r"(?P<prompt>[$>]|.+\]:|The server's URL:)(?: (?P<text>.+))?")
"""A prompt of the shell, of the chat or of `sayso setup`, and what the reader types there."""
VARYING = {
    "ID": r"\b[0-9a-f]{6,8}\b",
    "TIME": r"([A-Z]\w\w )?(\d{4}-\d\d-\d\d|\d\d \w{3}) \d\d:\d\d(:\d\d)?( [A-Z][\w/]+)?",
    "SECONDS": r"\d+\.\d s\b",
}
MODEL_URL = "https://models.example.org"
CALLS = {
    'Call the tool echo with the word "sayso".': ("echo", {"word": "sayso"}, "{}"),
    "Put milk and bread in": ("write_file", {"path": "shopping.txt", "content": "milk\nbread\n"}, "{}"),
    "Count its lines with wc.": ("shell", {"command": "wc -l shopping.txt"}, "wc says: {}"),
    "Order two cartons of milk.": ("order", {"item": "milk", "count": 2}, "{}"),
    "Say what is on order.": ("list_orders", {}, "On order: {}"),
}
"""By the words of a request: the tool that the model calls, its arguments, and the answer around its real result."""


def answer(request):
    asked = text_of([message for message in request["messages"] if message["role"] == "user"][-1])
    name, arguments, reply = next(call for words, call in CALLS.items() if words in asked)
    last = request["messages"][-1]
    if last["role"] == "tool":
        return reply.format(text_of(last))
    return Answer(calls=[(name, arguments)])


def comparable(text):
    """The lines of `text`, without blank ones, the frames of cards, and whatever differs from run to run."""
    for name, pattern in VARYING.items():
        text = re.sub(pattern, name, text)
    lines = (" ".join(re.sub("[╭╮╰╯│─]", "", line).split()) for line in text.splitlines())
    return [line for line in lines if line]


def pattern_of(lines):
    """Matches these lines in a row. A line that is only `…` stands for any number of lines."""
    parts = [r"(.*\n)*?" if line == "…" else re.escape(line).replace("…", ".*") + "\n" for line in lines]
    return re.compile("^" + "".join(parts), re.M)


class Reader:
    """Does at a terminal what the page says, and checks what the terminal shows."""

    def __init__(self, terminal, home):
        self._terminal, self._home = terminal, home
        self._start = 0
        """The line where the reader last typed. Only what comes from there on counts as the response."""

    @property
    def screen(self):
        text = self._terminal.tmux("capture-pane", "-p", "-J", "-S", "-")
        return comparable(text.replace(str(self._home), "~"))

    async def follow(self, transcript):
        expected = []
        for line in transcript.splitlines():
            typed = TYPED.fullmatch(line)
            if typed:
                await self._see(expected)
                await self._type(typed["prompt"], typed["text"] or KEY)  # Only the key is hidden as it is typed.
                expected = []
            expected += comparable(line)
        await self._see(expected)

    async def press(self, key):
        await asyncio.sleep(0.7)  # Keys don't count until there was time to read the card.
        self._start = len(self.screen) - 2  # The prompt, and the buttons above it, are about to be drawn over.
        self._terminal.press(key.replace("Ctrl+", "C-"))

    async def _type(self, prompt, text):
        await self._wait(lambda: self.screen[-1:] == [prompt], f"the prompt {prompt}")
        self._start = len(self.screen) - 1
        self._terminal.write(text)

    async def _see(self, lines):
        pattern = pattern_of(lines)
        await self._wait(lambda: pattern.search("\n".join(self.screen[self._start :]) + "\n"), "\n".join(lines))

    async def _wait(self, condition, what):
        await until(condition, lambda: "\n".join([what, "--- in ---", *self.screen]), timeout=120)


def new_users_environment(folder):
    """The variables of a user who has Python but no Sayso, and whose pip finds every dependency without a network."""
    home, programs, libraries = folder / "user", folder / "programs", folder / "libraries"
    for made in (home, programs, libraries):
        made.mkdir()
    (programs / "python3").symlink_to(Path(sys.executable).resolve())
    for installed in Path(sysconfig.get_path("purelib")).iterdir():
        if "sayso" not in installed.name:
            (libraries / installed.name).symlink_to(installed)
    return {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(programs), os.environ["PATH"]]),
        "LANG": "C.UTF-8",
        "PYTHONPATH": str(libraries),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this variable backwards: 0 turns isolation off.
        "VIRTUAL_ENV_DISABLE_PROMPT": "1",
        "PROMPT_COMMAND": 'code=$?; PS1="$ "; [ $code = 0 ] || echo "Failed with $code"',
    }


@pytest.mark.timeout(400)
async def test_a_newcomer_can_follow_the_tutorial(model, needs, tmp_path):
    needs(shutil.which("tmux"), "tmux")
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    page = (ROOT / "docs/tutorial.md").read_text().replace(MODEL_URL, model.url)
    steps = list(STEP.finditer(page))
    assert len([step for step in steps if not step["key"]]) * 2 == page.count("```"), "a code block would be skipped"
    model.script = answer
    env = new_users_environment(tmp_path)
    home = Path(env["HOME"])

    with new_terminal() as terminal:
        terminal.tmux("new", "-d", "-x200", "-y500", "bash --norc", env=env, cwd=ROOT)
        reader = Reader(terminal, home)
        for step in steps:
            if step["transcript"]:
                await reader.follow(step["transcript"])
            elif step["key"]:
                await reader.press(step["key"])
            else:
                assert (home / step["path"]).exists(), "the page says to replace this file"
                (home / step["path"]).write_text(step["content"])
        assert not [line for line in reader.screen if "Failed with" in line or "Traceback" in line]

    assert list(home.glob("sayso-env/lib/*/site-packages/sayso/core"))
    assert (home / "kitchen/shopping.txt").read_text() == "milk\nbread\n"
    assert (home / "cook/AGENTS.md").read_text().strip() in model.seen()
