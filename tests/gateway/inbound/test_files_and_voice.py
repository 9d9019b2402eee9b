"""Files and voice notes, in and out."""

import importlib.util
import io
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from sayso.gateway.inbound.attachments import safe_name
from tests.standins.model import KEY, do
from tests.standins.server import until
from tests.standins.telegram import failure
from tests.standins.transcriptions import Transcriptions

TEXT = "text/plain"


@pytest.mark.parametrize(
    ("given", "saved"),
    [
        ("report.pdf", "report.pdf"),
        ("../../.env", "env"),
        ("C:\\Users\\a\\notes 1.txt", "notes_1.txt"),
        ("-rf", "rf"),
        ("..", "file"),
        ("", "file"),
        ("a\nb\0$(c).sh", "a_b___c_.sh"),
        ("re\u0301sume\u0301.doc", "résumé.doc"),
        ("नमस्ते.txt", "नमस्ते.txt"),
        ("x\u202egpj.exe", "x_gpj.exe"),
        ("𠮷" * 300 + ".txt", "𠮷" * 48 + ".txt"),
    ],
)
def test_names_are_made_safe(given, saved):
    assert safe_name(given) == saved


async def test_an_album_is_one_turn_and_no_file_is_replaced(daemon, telegram, model):
    inbox = daemon.workspace() / "inbox"
    await telegram.say("compare", files={"a.txt": (TEXT, b"one"), "../b.txt": (TEXT, b"two")})
    await daemon.start()
    await telegram.reply("inbox/b.txt")
    assert len(model.requests) == 1
    assert "compare" in model.seen() and "inbox/a.txt" in model.seen()
    await telegram.say("again", files={"a.txt": (TEXT, b"other")})
    await telegram.reply("inbox/a-2.txt")
    await telegram.say("the same", files={"b.txt": (TEXT, b"two")})
    await telegram.reply("the same")
    assert {p.name: p.read_bytes() for p in inbox.iterdir()} == {"a.txt": b"one", "b.txt": b"two", "a-2.txt": b"other"}


async def test_a_file_that_cannot_be_saved_is_explained(daemon, telegram, model, tmp_path):
    await daemon.start()
    await telegram.say("", files={"big.bin": (TEXT, bytes(20_000_001))})
    await telegram.reply("big.bin was not saved: it is over the limit of 20 MB")
    assert not model.requests

    async def gone(method, arguments, perform):
        return failure(400, "Bad Request: file is gone") if method == "getFile" else await perform()

    telegram.intercept = gone
    await telegram.say("the caption counts", files={"a.txt": (TEXT, b"x")})
    await telegram.reply("Echo: the caption counts")
    assert "a.txt was not saved: File is gone" in model.seen()

    telegram.intercept = None
    (outside := tmp_path / "outside").mkdir()
    (daemon.workspace() / "inbox").symlink_to(outside)
    await telegram.say("", files={"linked.txt": (TEXT, b"x")})
    await telegram.reply("linked.txt was not saved")
    assert not list(outside.iterdir())


async def test_a_strangers_file_is_never_downloaded(daemon, telegram):
    await daemon.start()
    await telegram.say("look", user=telegram.stranger, files={"a.txt": (TEXT, b"x")})
    await telegram.reply("don't have access", telegram.dm(telegram.stranger))
    assert "getFile" not in [method for method, _ in telegram.calls]


async def test_send_file_sends_only_what_may_leave(daemon, telegram):
    (daemon.workspace() / "out.bin").write_bytes(b"\0\xff data")
    (daemon.workspace() / "leak.txt").write_text(f"key={KEY}")
    (daemon.workspace() / "empty").touch()
    (daemon.workspace() / "link").symlink_to(daemon.home / "config.toml")
    await daemon.start()
    await telegram.say("\n".join(do("send_file", path=p) for p in ("out.bin", "leak.txt", "empty", "link", "none")))
    answer = (await telegram.reply("Sent out.bin")).text
    for reason in ("holds a secret", "is empty", "outside the workspace", "none is not a file"):
        assert reason in answer
    assert [m.files for m in telegram.sent if m.files] == [{"out.bin": b"\0\xff data"}]
    await until(lambda: not list((daemon.home / "outgoing").iterdir()))


async def test_an_endpoint_transcribes_each_note_once(daemon, telegram, model):
    async with Transcriptions() as server:
        daemon.env["SPEECH"] = "voice-key-123"
        await daemon.start(voice={"base_url": f"{server.url}/v1", "api_key_env": "SPEECH"})
        await telegram.say("", files={"": ("audio/ogg", b"noise")})
        await telegram.reply("couldn't transcribe the voice note: the endpoint answered 400")
        assert not model.requests
        await telegram.say("", files={"": ("audio/ogg", b"OggSwater the plants")})
        await telegram.reply("water the plants")
        await daemon.settled()
        await telegram.say("/retry")
        await telegram.reply("water the plants", count=2)
        await telegram.say("thanks")
        await telegram.reply("Echo: thanks")
        assert model.seen().count("water the plants") == 2  # The transcript, and the model's echo of it.


@pytest.mark.parametrize(
    ("voice", "fields"),
    [
        ({}, {"model": "gpt-transcribe"}),
        ({"language": "de"}, {"model": "gpt-transcribe", "languages[]": "de"}),
        ({"language": "de", "model": "whisper-large-v3"}, {"model": "whisper-large-v3", "language": "de"}),
    ],
)
async def test_the_language_goes_in_the_field_that_the_model_reads(daemon, telegram, voice, fields):
    async with Transcriptions() as server:
        daemon.env["SPEECH"] = "voice-key-123"
        await daemon.start(voice={"base_url": f"{server.url}/v1", "api_key_env": "SPEECH", **voice})
        await telegram.say("", files={"": ("audio/ogg", b"OggSguten Morgen")})
        await telegram.reply("guten Morgen")
        assert server.fields == fields


async def test_without_a_transcriber_the_person_is_told(daemon, telegram, model, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnx_asr'] = None")  # As if not installed.
    daemon.env["PYTHONPATH"] += f":{tmp_path}"
    await daemon.start()
    await telegram.say("", files={"": ("audio/ogg", b"OggS")})
    await telegram.reply("no transcriber is set up")
    assert not model.requests


def spoken(text):
    """Opus in Ogg, as chat clients record it."""
    import av

    wave = subprocess.run(["espeak-ng", "-s", "130", "--stdout", text], capture_output=True, check=True).stdout
    with av.open(io.BytesIO(wave)) as source, av.open(note := io.BytesIO(), "w", "ogg") as target:
        stream = target.add_stream("libopus", 48000, layout="mono")
        for frame in (*source.decode(audio=0), None):
            target.mux(stream.encode(frame))
    return note.getvalue()


@pytest.mark.slow
async def test_whisper_transcribes_locally(daemon, telegram, model, needs):
    needs(importlib.util.find_spec("onnx_asr") and shutil.which("espeak-ng"), "the voice extra and espeak-ng")
    # This daemon may have to download the model, so it has the machine's proxy and certificates on purpose.
    daemon.env = {"HF_HOME": str(Path.home() / ".cache/huggingface")} | os.environ | daemon.env
    await daemon.start(voice={"model": "Xenova/whisper-tiny", "language": "en"})
    # The tiny model is sure of these words. Where it is in doubt, each processor's rounding picks other ones.
    await telegram.say("", files={"": ("audio/ogg", spoken("Good morning. What is your name?"))})
    heard = (await telegram.reply("transcribe")).text.lower()
    assert "good morning" in heard
    assert "what is your name" in heard
    await telegram.say("", files={"": ("audio/ogg", b"#EXTM3U\nfile.ts\n")})
    await telegram.reply("not audio that I can read")
