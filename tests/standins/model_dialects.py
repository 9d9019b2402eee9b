"""Chat Completions as each provider speaks it: what it sends oddly, and what it refuses."""

import json
import re
from dataclasses import dataclass, replace

from aiohttp import web

from tests.standins.model import KEY, Answer, Model, arguments_of, images_of, pieces, written

DIALECTS = {
    "deepseek": "DEEPSEEK_API_KEY",
    "groq": "GROQ_API_KEY",
    "openrouter": "OPENROUTER_API_KEY",
    "gemini": "GEMINI_API_KEY",
    "ollama": "OLLAMA_API_KEY",
    "workersai": "CLOUDFLARE_API_TOKEN",
    "akvan": "AKVAN_API_KEY",
}
COMMON = {"model", "messages", "stream", "stream_options", "tools", "temperature", "max_tokens", "reasoning_effort"}
GROQ_EFFORTS = {"openai/gpt-oss-120b": ("low", "medium", "high"), "qwen/qwen3-32b": ("none", "default")}


@dataclass
class Stopped(Answer):
    """An answer that ends for a reason of the provider's own."""

    finish_reason: str = ""


def as_workers_ai_sends(piece):
    """A number is a token of its own, and goes out as a JSON number."""
    tokens = re.split(r"(\d+\.\d*[1-9]|\d|true)", piece)
    return [json.loads(token) if position % 2 else token for position, token in enumerate(tokens) if token]


class Dialect(Model):
    def __init__(self, provider):
        self.provider = provider
        self.path += "/" if provider == "akvan" else ""
        super().__init__()
        self.window, self.loaded = 4096, False
        self.allowance = None
        """Groq's tokens a minute. One request that is over it, with its output limit, is refused for good."""
        self.over_allowance = 0
        self.own_key = False
        """Whether OpenRouter uses the person's own key at the model's provider."""
        self._signed = {"skip_thought_signature_validator"}
        self._details = []
        self.app.router.add_get("/api/ps", self._running)
        self.app.router.add_post("/api/chat", self._native)
        self.app.router.add_get("/v1/models/", self._plan)
        self.app.router.add_get("/models/search", self._catalogue)

    @property
    def env(self):
        return {DIALECTS[self.provider]: KEY}

    @property
    def config(self):
        return {"model": {"provider": self.provider, "name": "scripted", "base_url": f"{self.url}/v1"}}

    async def _running(self, request):
        models = [{"name": "scripted:latest", "context_length": self.window}]
        return web.json_response({"models": models if self.loaded else []})

    async def _native(self, request):
        """Ollama's own API, where a digit is a token. As version 0.24 does, it refuses only if it may not truncate."""
        body = await request.json()
        calls = [call["function"] for message in body["messages"] for call in message.get("tool_calls") or ()]
        texts = [message["content"] for message in body["messages"]]
        if not (all(isinstance(t, str) for t in texts) and all(isinstance(c["arguments"], dict) for c in calls)):
            self.refused.append("json: cannot unmarshal")
            return web.json_response({"error": self.refused[-1]}, status=400)
        tokens = sum(1 if character.isdigit() else 0.25 for text in texts for character in text)
        if body.get("truncate") is False and tokens > self.window:
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        return web.json_response({"message": {"role": "assistant", "content": "A"}, "done": True})

    async def _plan(self, request):
        return web.json_response({"data": [{"slug": "openai/gpt-4o-mini", "context_window": 128000}]})

    async def _catalogue(self, request):
        size, tasks = int(request.query.get("per_page", 100)), ("Text Generation", "Text Embeddings")
        rows = [{"id": f"uuid-{n}", "name": f"@cf/m{n}", "task": {"name": tasks[n % 2]}} for n in range(300)]
        rows = [row for row in rows if request.query.get("task", "") in row["task"]["name"]]
        page = rows[(int(request.query.get("page", 1)) - 1) * size :][:size]
        return web.json_response({"success": True, "errors": [], "result": page})

    def _fault(self, body, headers):
        if unknown := body.keys() - COMMON - ({"thinking"} if self.provider == "deepseek" else set()):
            return f"unknown fields: {unknown}"
        if self.provider == "deepseek" and body.get("reasoning_effort", "low") not in ("low", "high", "max"):
            return "unknown reasoning_effort"
        if self.provider == "groq" and "reasoning_effort" in body:
            if not (efforts := GROQ_EFFORTS.get(body["model"])):
                return "`reasoning_effort` is not supported with this model"
            if body["reasoning_effort"] not in efforts:
                return f"`reasoning_effort` must be one of {', '.join(f'`{effort}`' for effort in efforts)}"
        if self.provider == "workersai" and "max_tokens" not in body:
            return "the answer would stop at 256 tokens"
        if self.provider == "groq" and sum(len(images_of(message)) for message in body["messages"]) > 5:
            return "Too many images provided. This model supports up to 5 images"
        for message in body["messages"]:
            extra, calls = message.keys() - {"role", "content", "tool_calls", "tool_call_id"}, message.get("tool_calls")
            own = {"deepseek": "reasoning_content", "openrouter": "reasoning_details", "ollama": "reasoning"}
            if extra - {own.get(self.provider)}:
                return f"unsupported properties: {extra}"
            if self.provider == "deepseek" and calls and not message.get("reasoning_content"):
                return "The reasoning_content in the thinking mode must be passed back"
            if "reasoning_details" in message and message["reasoning_details"] not in self._details:
                return "Invalid signature in reasoning_details"
            google = (calls[0] if calls else {}).get("extra_content", {}).get("google", {})
            if calls and (self.provider == "gemini") != (google.get("thought_signature") in self._signed):
                return "Function call is missing a thought_signature, or has one that belongs elsewhere"
        return super()._fault(body, headers)

    def _over_limit(self, body):
        requested = len(json.dumps(body)) // 4 + body.get("max_tokens", 0)
        if self.allowance is None or requested <= self.allowance:
            return None
        self.over_allowance += 1
        message = (
            f"Request too large for model `{body['model']}` in organization `org_1` service tier `on_demand` on tokens "
            f"per minute (TPM): Limit {self.allowance}, Requested {requested}, please reduce your message size."
        )
        error = {"message": message, "type": "tokens", "code": "rate_limit_exceeded"}
        return web.json_response({"error": error}, status=413)

    async def _stream(self, request, body, answer):
        if self.provider == "groq" and len(answer.text) > (most := 4 * body.get("max_tokens", 2048)):
            answer = replace(answer, text=answer.text[:most], cut_short=True)
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream; charset=utf-8"})
        await response.prepare(request)
        provider, self.loaded = self.provider, True

        async def send(**chunk):
            data = f": keep-alive\n\ndata: {json.dumps(chunk, ensure_ascii=False)}\n\n"
            await response.write(data.replace("\n", "\r\n" if provider == "gemini" else "\n").encode())

        async def delta(finish=None, **fields):
            running = {"prompt_tokens": 100, "completion_tokens": 1} if provider == "workersai" else None
            await send(choices=[{"delta": fields or None, "finish_reason": finish}], usage=running)

        await delta(role="assistant", content=None)
        for fields in self._reasoning(answer.reasoning):
            await delta(**fields)
        async for piece in written(answer):
            if provider != "workersai":
                await delta(content=piece)
                continue
            for token in as_workers_ai_sends(piece):
                await delta(content=[{"type": "text", "text": token}] if isinstance(token, str) else token)
        for call in self._calls(answer.calls):
            await delta(tool_calls=[call])
        if answer.cut_short or provider != "workersai":
            await delta(getattr(answer, "finish_reason", "") or ("length" if answer.cut_short else "stop"))
        usage = {"prompt_tokens": 100, "completion_tokens": 10} | {
            "deepseek": {"prompt_cache_hit_tokens": 64},
            "gemini": {"completion_tokens": 4, "total_tokens": 110, "prompt_tokens_details": {"cached_tokens": 64}},
        }.get(provider, {"prompt_tokens_details": {"cached_tokens": 64}})
        usage |= {"cost": 0.25} if provider in ("openrouter", "akvan") else {}
        if provider == "openrouter":
            usage |= {"is_byok": self.own_key, "cost_details": {"upstream_inference_cost": 0.25}}
            usage |= {"cost": 0.01} if self.own_key else {}
        await send(choices=None, **({"x_groq": {"usage": usage}} if provider == "groq" else {"usage": usage}))
        if provider != "gemini":
            await response.write(b"data: [DONE]\n\n")
        return response

    def _reasoning(self, text):
        if self.provider == "workersai":
            yield from ({"content": piece} for piece in pieces(f"\n<think>{text}</think>\n\n"))
        elif self.provider == "openrouter" and text:
            block = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
            sealed = {"type": "reasoning.encrypted", "data": "c2VhbGVk", "index": 1}
            self._details.append([block | {"text": text, "signature": "signed"}, sealed])
            for piece in pieces(text):
                yield {"reasoning": piece, "reasoning_details": [block | {"text": piece, "signature": ""}]}
            yield {"reasoning_details": [block | {"signature": "signed"}, sealed]}
        elif self.provider != "gemini":
            name = "reasoning_content" if self.provider == "deepseek" else "reasoning"
            yield from ({name: piece} for piece in pieces(text))

    def _calls(self, calls):
        for index, (name, arguments) in enumerate(calls):
            text, call_id = arguments_of(arguments) if arguments else "", f"call_{next(self._ids)}"
            whole = {"id": call_id, "type": "function", "function": {"name": name, "arguments": text}}
            if self.provider == "gemini":
                yield whole
                if index == 0:
                    self._signed.add(signature := f"signature-{call_id}")
                    yield {"extra_content": {"google": {"thought_signature": signature}}}
            elif self.provider == "ollama":
                yield whole | {"index": 0}
            else:
                named = {} if self.provider == "workersai" else {"id": call_id}
                yield named | {"index": index, "function": {"name": name, "arguments": None}}
                parts = as_workers_ai_sends(text) if self.provider == "workersai" else pieces(text)
                yield from (named | {"index": index, "function": {"arguments": part}} for part in parts)
