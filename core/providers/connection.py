"""One exchange with a provider over HTTP, under a deadline on progress."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator, Iterator
from functools import cache
from typing import Any

import httpx
from httpx_sse import EventSource

from ...config.network import Network, network_error_in
from ...config.network.proxies import proxy_secrets
from ..contracts.models import ModelError
from ..limits.capped_answer import Oversize, capped
from ..secrets.masking import Secrets
from ..text.markup import clip
from .endpoint import Endpoint
from .errors import refusal
from .wire import HttpPost, ReplyDraft, ReplyReader

MAX_REPLY = 100_000_000
"""Bytes in one answer, with its events' framing. The longest real replies take under half of this."""
_LINGER = 1.0
"""How long a finished stream gets to close, so that its connection can be used again."""


class Stalled(ModelError):
    """The reply made no progress."""


class ProviderConnection:
    """The HTTP client for one model's endpoint. Each of its calls is one try."""

    def __init__(self, endpoint: Endpoint, network: Network) -> None:
        self._endpoint, self._of_proxies = endpoint, Secrets()
        self._of_proxies.add_all(proxy_secrets(network.env))
        self._url = cache(lambda path: httpx.URL(endpoint.url(path)))  # httpx is slow to parse one.
        self._client = network.httpx_client(
            headers={"User-Agent": "sayso", **endpoint.headers},
            event_hooks=capped(MAX_REPLY),
            timeout=httpx.Timeout(None, connect=15),
        )

    async def stream(self, post: HttpPost, reader: ReplyReader, draft: ReplyDraft) -> None:
        """Feed the reply to `reader`, which fills `draft`."""
        endpoint, clock = self._endpoint, asyncio.get_running_loop().time
        try:
            with self._explained():
                async with (
                    asyncio.timeout(endpoint.timeout) as deadline,
                    contextlib.aclosing(await self._send(post)) as response,
                ):
                    async for data in self._events(response):
                        if data == "[DONE]":
                            draft.ending = draft.ending or "complete"
                            deadline.reschedule(clock() + _LINGER)
                        elif reader.feed(self._event(data)):
                            deadline.reschedule(clock() + endpoint.timeout)
        except TimeoutError:
            if not draft.ending:
                stalled = f"The model {endpoint.title} made no progress for {endpoint.timeout:g} seconds."
                raise Stalled(stalled, "unavailable") from None
        if draft.ending in ("", "broken"):
            raise ModelError(f"The model {endpoint.title} broke off its answer.", "unavailable")
        with self._explained():
            reader.finish()
            draft.check()

    async def get(self, url: str) -> Any:
        with self._explained():
            response = await self._client.get(url, timeout=15)
            await self._check(response)
            return response.json()

    async def post(self, url: str, body: Any) -> None:
        """A request whose answer matters only if it is an error."""
        with self._explained():
            content = json.dumps(body).encode()
            await self._check(await self._client.post(url, content=content, timeout=self._endpoint.timeout))

    async def close(self) -> None:
        await self._client.aclose()

    async def _send(self, post: HttpPost) -> httpx.Response:
        content = json.dumps(post.body, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
        headers = {"Content-Type": "application/json", **post.headers}
        request = self._client.build_request("POST", self._url(post.path), content=content, headers=headers)
        try:
            return await self._client.send(request, stream=True)
        except httpx.ReadError:
            # The server had just closed a connection that was kept alive, as llama.cpp does after every stream.
            return await self._client.send(request, stream=True)

    async def _events(self, response: httpx.Response) -> AsyncIterator[str]:
        await self._check(response)
        if "text/event-stream" not in response.headers.get("content-type", ""):
            await response.aread()  # The server doesn't stream.
            yield response.text
            yield "[DONE]"
            return
        async for event in EventSource(response).aiter_sse():
            if data := event.data.strip():
                yield data

    def _event(self, data: str) -> dict[str, Any]:
        event = json.loads(data)
        if isinstance(event, dict) and event.get("type") == "response.failed":
            event = {"error": event["response"].get("error") or "the response failed"}
        if isinstance(event, list) or event.get("error") or event.get("errors") or event.get("type") == "error":
            raise refusal(self._endpoint, 200, {}, event)
        if "detail" in event and "choices" not in event:  # Akvan's errors are flat.
            raise refusal(self._endpoint, 400, {}, event)
        return dict(event)

    async def _check(self, response: httpx.Response) -> None:
        if not response.is_success:
            try:
                await response.aread()
                body = response.json()
            except Oversize as error:  # The status still says whether another try can help.
                body = f"Its answer is {error}."
            except ValueError:  # It may be a proxy's page, which is masked before it is cut.
                body = self._of_proxies.text(response.text)
            raise refusal(self._endpoint, response.status_code, response.headers, body)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        model = f"model {self._endpoint.title}"
        try:
            yield
        except Oversize as error:
            raise ModelError(f"The answer of the {model} is {error}.") from None
        except (httpx.ReadError, httpx.DecodingError) as error:
            raise ModelError(f"The {model} broke off its answer.", "unavailable") from error
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise ModelError(f"Can't reach the {model}: {_cause(error)}.", "unavailable") from error
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            unknown = f"The {model} sent something that is not in the {self._endpoint.api} format; check base_url."
            raise ModelError(unknown, "unavailable") from error


def _cause(error: Exception) -> str:
    if blocked := network_error_in(error):
        return str(blocked)
    inner = getattr(error.__cause__, "os_error", None)
    if isinstance(inner, ConnectionRefusedError):
        return "nothing is listening there"
    return clip(str(error) or type(error).__name__, 200).rstrip(".")
