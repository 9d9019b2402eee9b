"""Turns a voice note into text, at an endpoint or with a local Whisper."""

import asyncio
import importlib.util
import io
import logging
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx

from ...config.network import Network, network_error_in, why_unreachable
from ...config.voice import VoiceSettings
from ..limits.capped_answer import Oversize, capped
from ..text.markup import clip
from .hub import route_hub

log = logging.getLogger(__name__)

MAX_SECONDS = 1800
_PATIENCE = 600
"""Seconds for the upload and the answer together."""
_RATE = 16_000
_WINDOW = 30 * _RATE  # All that Whisper hears at once.
_LOCAL_MODEL, _SMALLER_MODEL = "Xenova/whisper-base", "Xenova/whisper-tiny"


class VoiceError(Exception):
    """The message says why there is no transcript."""


@dataclass
class Transcriber:
    """Transcribes voice notes in the way that `[voice]` sets."""

    settings: VoiceSettings
    key: str
    network: Network
    _one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def available(self) -> bool:
        return bool(self.settings.base_url or importlib.util.find_spec("onnx_asr"))

    async def transcribe(self, name: str, audio: bytes) -> str:
        if self.settings.base_url:
            return await self._remote(self.settings.base_url, name, audio)
        async with self._one_at_a_time:
            return await asyncio.to_thread(self._local, audio)

    async def _remote(self, base_url: str, name: str, audio: bytes) -> str:
        model = self.settings.model or "gpt-transcribe"
        form = {"model": model, "languages[]" if "gpt-transcribe" in model else "language": self.settings.language}
        try:
            async with (
                asyncio.timeout(_PATIENCE),
                self.network.httpx_client(timeout=300, event_hooks=capped()) as client,
            ):
                response = await client.post(
                    f"{base_url.rstrip('/')}/audio/transcriptions",
                    headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                    data={key: value for key, value in form.items() if value},
                    files={"file": (name, audio)},
                )
            if response.is_error:
                raise VoiceError(f"the endpoint answered {response.status_code}: {clip(response.text, 200)}")
            return str(response.json()["text"]).strip()
        except Oversize as error:
            raise VoiceError(f"the endpoint's answer is {error}") from None
        except (httpx.HTTPError, TimeoutError) as error:
            raise VoiceError(f"the endpoint can't be reached ({why_unreachable(error)})") from None
        except (ValueError, KeyError, TypeError):
            raise VoiceError("the endpoint's answer holds no text") from None

    @cached_property
    def _model(self) -> Any:
        import httpx2
        import onnx_asr

        route_hub(self.network)
        for name in [self.settings.model] if self.settings.model else [_LOCAL_MODEL, _SMALLER_MODEL]:
            try:
                return onnx_asr.load_model(name, quantization="quantized", providers=["CPUExecutionProvider"])
            except (OSError, ValueError, httpx2.HTTPError) as error:
                cause = str(network_error_in(error) or error).partition("\n")[0]
                log.warning("The speech model %s can't be loaded: %s", name, cause)
        raise VoiceError(f"the speech model {name} can't be loaded")

    def _local(self, audio: bytes) -> str:
        import numpy

        samples, texts = _samples(audio), []
        while len(samples):
            cut = len(samples)
            if cut > _WINDOW:  # Cut at the quietest tenth of a second near the end, so that no word is split.
                tenths = numpy.abs(samples[_WINDOW - 5 * _RATE : _WINDOW]).reshape(50, -1).sum(axis=1)
                cut = _WINDOW - 5 * _RATE + int(tenths.argmin()) * _RATE // 10
            texts.append(self._model.recognize(samples[:cut], language=self.settings.language or None))
            samples = samples[cut:]
        return " ".join(texts).strip()


def _samples(audio: bytes) -> Any:
    import av
    import numpy

    resampler = av.AudioResampler("flt", "mono", _RATE)
    pieces, length = [numpy.zeros(0, numpy.float32)], 0
    # Other formats, such as playlists, can make the decoder open files and URLs.
    options = {"format_whitelist": "ogg,mp3,mov,wav,matroska,flac,aac"}
    try:
        with av.open(io.BytesIO(audio), "r", options=options) as container:
            for frame in container.decode(audio=0):
                for piece in resampler.resample(frame):
                    pieces.append(piece.to_ndarray()[0])
                    length += piece.samples
                if length > MAX_SECONDS * _RATE:
                    raise VoiceError(f"it is over the limit of {MAX_SECONDS // 60} minutes")
    except (av.FFmpegError, IndexError):
        raise VoiceError("it is not audio that I can read") from None
    return numpy.concatenate(pieces)
