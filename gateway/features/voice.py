"""Transcribes voice notes just before the model would read them, so that no chat waits for another's."""

import asyncio
import itertools
import re
from dataclasses import replace

from ...core.contracts.attachments import Attachment
from ...core.contracts.journal import Mark, Notice, Reply, Said
from ...core.contracts.tools import ToolError
from ...core.loop.endings import end
from ...core.loop.engine import LoopStep, Run
from ...core.providers.transcription import Transcriber, VoiceError
from ...core.sandbox import nofollow
from ...core.text.markup import escape
from ..daemon.app import App

_MAX_BYTES = 100_000_000  # Above what any platform delivers.
_FORWARDED = re.compile(r"^\[Forwarded", re.MULTILINE)
_HEARD = "transcribed"  # The number of the latest entry whose voice notes were dealt with.


def install(app: App) -> None:
    settings = app.settings.voice
    transcriber = Transcriber(settings, app.config.env.get(settings.api_key_env, ""), app.config.network)

    async def transcript(run: Run, note: Attachment) -> str:
        if not transcriber.available:
            raise VoiceError("no transcriber is set up. An owner can set voice.base_url or install the voice extra")
        path = app.sandbox.files_in(run.workspace).resolve(note.path)
        with nofollow.reader(path) as file:
            audio = await asyncio.to_thread(file.read, _MAX_BYTES)
        return await transcriber.transcribe(path.name, audio)

    async def words_in(run: Run, note: Attachment) -> str:
        try:
            words = await transcript(run, note)
        except (VoiceError, OSError) as error:
            raise ToolError(str(error)) from None
        if not words:
            raise ToolError("it has no words")
        return words

    async def listen(run: Run) -> LoopStep | None:
        heard = run.state.marks.get(_HEARD, -1)
        new = list(
            itertools.takewhile(lambda e: e[0] > heard and not isinstance(e[1], Reply), reversed(run.state.history))
        )
        spoken = [(n, e) for n, e in new if isinstance(e, Said) and any(a.voice for a in e.attachments)]
        if not spoken:
            return None
        number, said = spoken[-1]
        lead = "\n[Forwarded]\n" if _FORWARDED.search(said.text) else " "  # Then they are not the sender's own words.
        transcripts, problems = [], []
        for note in (file for file in said.attachments if file.voice):
            try:
                text = f"[Voice note, transcribed]{lead}{await transcript(run, note) or '(silence)'}"
                transcripts.append(replace(said, text=text, quote="", overheard=(), attachments=()))
            except (VoiceError, ToolError, OSError) as error:
                problems.append(f"I couldn't transcribe the voice note: {error}.")
        done = LoopStep([Mark(_HEARD, number), *transcripts, *map(Notice, problems)])
        told = escape("\n".join(problems))
        only_voice = not said.text and all(file.voice for file in said.attachments)
        if len(new) == 1 and only_voice and not transcripts:
            return done + end(run, "failed", told)
        return done + LoopStep(ops=run.say(told))

    app.hooks.before_model.add(listen)
    app.questions.transcribe = words_in
