"""Turns any provider's refusal into one sentence, and says whether trying again can help."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

from ..contracts.models import ModelError
from ..text.markup import clip
from .endpoint import Endpoint

_OVERFLOW = re.compile(
    "context_length_exceeded|exceeds the context window|maximum context length|reduce the length of the messages"
    "|input token count|number of tokens allowed|context window limit|exceed_context_size_error"
    "|exceeded max context length|prompt is too long|no user query found in messages|request too large"
    "|input length exceeds the context length|exceed context limit|maximum prompt length is|input is too long"
    "|exceeds the available context size|maximum allowed input length|longer than the model'?s context length"
    "|required for long context requests"
)
_CREDIT = re.compile(
    "insufficient_quota|insufficient_credit|credit_balance_exhausted|credit balance is too low"
    r'|billing_hard_limit_reached|spend_limit_(exceeded|reached)|"code": 3036\b|"quotaid": "[^"]*perday'
    "|reached your specified|key limit exceeded|budget limit exceeded|budget_exceeded|exceeded_current_quota"
    "|insufficient balance|spending limit|free-models-per-day"
)
_OVER_ALLOWANCE = re.compile(r"request too large.{0,300}? tokens per (min|hour|day)")
_ALLOWANCE_FIGURES = re.compile(r"limit (\d{1,12}), requested (\d{1,12})")
_WORKSPACE = "anthropic-workspace-id"
_BAD_KEY = re.compile("api_key_invalid|invalid_api_key|authentication_error")
_PASSING = re.compile('tool_use_failed|overloaded|rate_limit|server_error|"api_error"')


class Rejected(ModelError):
    """The provider won't take this request as it is. `said` is its own account, in lower case."""

    def __init__(self, message: str, said: str) -> None:
        super().__init__(message)
        self.said = said


class OverAllowance(ModelError):
    """One request is more than the plan takes in a minute, so no wait helps. `excess` is by how many tokens."""

    def __init__(self, message: str, said: str) -> None:
        figures = _ALLOWANCE_FIGURES.search(said)
        super().__init__(message, "allowance", allowance=int(figures[1]) if figures else None)
        self.excess = int(figures[2]) - int(figures[1]) if figures else 0


def refusal(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: Any) -> ModelError:
    """The error for a provider's refusal.

    `body` is parsed JSON, or text. A `status` of 200 means that the error came inside a stream.
    """
    error = _innermost(body)
    code = error.get("code")
    if status == 200 and isinstance(code, int) and 400 <= code < 600:
        status = code
    said = json.dumps(body).lower()
    words = _upstream(error) or error.get("message") or error.get("detail") or f"HTTP {status}"
    words = clip(endpoint.masked(str(words)), 400).rstrip(".")
    model, wait = f"The model {endpoint.title}", _wait(headers, said)

    if _CREDIT.search(said) or (status == 402 and wait is None):
        return ModelError(f"{model} is out of credit: {words}.", "credit")
    if _OVER_ALLOWANCE.search(said) or (status == 413 and "rate_limit" in said):
        return OverAllowance(f"{model} can't take a request this large on the account's plan: {words}.", said)
    if status < 500 and _WORKSPACE in words:
        setting = endpoint.preset.header_variables.get(_WORKSPACE)
        where = f"as {setting} in .env" if setting else f"as the header {_WORKSPACE} under headers in config.toml"
        return ModelError(f"{model} needs the id of the key's workspace, {where}: {words}.")
    if _OVERFLOW.search(said) or status == 413:
        return ModelError(f"{model} can't take a conversation this long: {words}.", "overflow")
    if status == 401 or _BAD_KEY.search(said):
        sent = [f"the key in {endpoint.key_name}"] if endpoint.key else []
        sent += ["the headers in config.toml"] if endpoint.choice.headers else []
        if sent:  # The provider's own words are left out, since they may quote a part of the key.
            return ModelError(f"{model} did not accept {' or '.join(sent)}.")
        return ModelError(f"{model} needs a key: name its variable as api_key_env in config.toml.")
    if 300 <= status < 400:
        place = clip(endpoint.masked(headers.get("location", "elsewhere")), 200)
        return ModelError(f"{model} has moved to {place}; check base_url.")
    if _is_temporary(status, headers, error, said):
        until = f" for {wait:.0f} more seconds" if wait and wait >= 2 else ""
        return ModelError(f"{model} is unavailable{until}: {words}.", "unavailable", wait)
    hint = "; check its name and base_url" if status == 404 else ""
    return Rejected(f"{model} refused the request: {words}{hint}.", said)


def _is_temporary(status: int, headers: Mapping[str, str], error: dict[str, Any], said: str) -> bool:
    """Whether the same request may work later. `said` is the whole body, in lower case."""
    should_retry = headers.get("x-should-retry", "")
    if should_retry in ("true", "false"):
        return should_retry == "true"
    if re.search("plan|credit|subscription", str(error.get("detail"))):  # Akvan's, whatever the status.
        return False
    if status == 500 and "image" in said:  # llama.cpp and Ollama answer so to an image that the model can't see.
        return False
    if status == 200 and "invalid" not in said:
        return True
    return status in (402, 408, 409, 429) or status >= 500 or bool(_PASSING.search(said))


def _innermost(body: Any) -> dict[str, Any]:
    """The object that holds the message, in any of the shapes that providers use."""
    while True:
        if isinstance(body, list) and body:
            body = body[0]
        elif isinstance(body, dict):
            inner = body.get("error") or body.get("errors")
            if not inner:
                return body
            if isinstance(inner, str):
                return body | {"error": None, "errors": None, "detail": inner}
            body = inner
        else:
            return {"message": body} if isinstance(body, str) and not body.lstrip().startswith("<") else {}


def _upstream(error: dict[str, Any]) -> Any:
    """OpenRouter says only "Provider returned error", and passes the provider's own body on beside that."""
    match error:
        case {"metadata": {"raw": str(raw)}}:
            try:
                return _innermost(json.loads(raw)).get("message")
            except ValueError:
                return _innermost(raw).get("message")
    return None


def _wait(headers: Mapping[str, str], said: str) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        if re.fullmatch(r"\d+(\.\d+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    if date := parsedate_tz(headers.get("retry-after", "")):
        return max(0.0, mktime_tz(date) - time.time())
    match = re.search(r'"retrydelay": "(\d+(?:\.\d+)?)s"', said)
    return float(match[1]) if match else None
