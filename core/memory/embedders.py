"""Turns text into vectors, at an endpoint or with a local model."""

import asyncio
import importlib.util
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import httpx

from ...config.load import Config
from ...config.network import Network, network_error_in, why_unreachable
from ..limits.capped_answer import Oversize, capped
from ..providers.hub import route_hub
from ..text.markup import clip


class EmbeddingError(Exception):
    """The message says why there are no vectors."""


class Embedder(Protocol):
    """Turns texts into vectors, for search by meaning."""

    model: str

    async def embed(self, texts: Sequence[str]) -> list[list[float]]: ...


def embedder(config: Config) -> Embedder | None:
    settings = config.settings.recall
    if not settings.enabled:
        return None
    if settings.base_url:
        key = config.env.get(settings.api_key_env, "")
        return RemoteEmbedder(settings.model or "text-embedding-3-small", settings.base_url, key, config.network)
    installed = all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "huggingface_hub")))
    return LocalEmbedder(settings.model or "Xenova/all-MiniLM-L6-v2", config.network) if installed else None


@dataclass(slots=True)
class RemoteEmbedder:
    """The `Embedder` that asks a server."""

    model: str
    base_url: str
    key: str
    network: Network

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        try:
            async with self.network.httpx_client(timeout=60, event_hooks=capped()) as client:
                response = await client.post(
                    f"{self.base_url.rstrip('/')}/embeddings",
                    headers={"Authorization": f"Bearer {self.key}"} if self.key else {},
                    json={"model": self.model, "input": list(texts)},
                )
            if response.is_error:
                said = clip(response.text, 200)
                raise EmbeddingError(f"the embeddings endpoint answered {response.status_code}: {said}")
            rows = {row.get("index", number): row["embedding"] for number, row in enumerate(response.json()["data"])}
            return [[float(value) for value in rows[number]] for number in range(len(texts))]
        except Oversize as error:
            raise EmbeddingError(f"the embeddings endpoint's answer is {error}") from None
        except httpx.HTTPError as error:
            raise EmbeddingError(f"the embeddings endpoint can't be reached ({why_unreachable(error)})") from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise EmbeddingError("the embeddings endpoint did not answer with a vector for each text") from None


@dataclass
class LocalEmbedder:
    """The `Embedder` that runs a model on this machine."""

    model: str
    network: Network
    _lock: threading.Lock = field(default_factory=threading.Lock)

    async def embed(self, texts: Sequence[str]) -> list[list[float]]:
        return await asyncio.to_thread(lambda: [self._embed(text) for text in texts])

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Replies come first.
        try:
            return (
                Tokenizer.from_file(self._file("tokenizer.json")).compile(),
                onnxruntime.InferenceSession(
                    self._file("onnx/model_quantized.onnx"), options, ["CPUExecutionProvider"]
                ),
            )
        except Exception as error:  # The hub's and the runtime's errors share no narrower class.
            cause = str(network_error_in(error) or error).partition("\n")[0]
            raise EmbeddingError(f"the model {self.model} can't be loaded: {cause}") from None

    def _file(self, name: str) -> str:
        if (folder := Path(self.model).expanduser()).is_absolute():
            return str(folder / name)
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        route_hub(self.network)
        cached = try_to_load_from_cache(self.model, name)
        return cached if isinstance(cached, str) else hf_hub_download(self.model, name)

    def _embed(self, text: str) -> list[float]:
        """One text at a time: padding wastes work, and a quantized model's output would depend on its batch."""
        import numpy

        with self._lock:
            tokenizer, session = self._loaded
            ids = numpy.array([tokenizer.encode(text, padding=None).ids], numpy.int64)
            given = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
            tokens = session.run(None, {wanted.name: given[wanted.name] for wanted in session.get_inputs()})[0][0]
        vector: list[float] = tokens.mean(axis=0).tolist()
        return vector
