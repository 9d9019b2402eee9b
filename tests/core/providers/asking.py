"""Asks a local server through the real registry, with no daemon."""

import contextlib
from dataclasses import replace
from pathlib import Path

from sayso.config.load import Config
from sayso.config.settings import Settings
from sayso.core.contracts.calls import ToolSpec
from sayso.core.contracts.journal import Result
from sayso.core.contracts.models import ModelRequest, UserMessage
from sayso.core.providers.registry import Models

NOTE = ToolSpec("note", "Take a note.", {"type": "object", "properties": {"text": {"type": "string"}}})
HELLO = ModelRequest("Be brief.", (NOTE,), (UserMessage("hello"),), "telegram:1001")


class Preview:
    """What a chat would be showing."""

    text = ""

    def __call__(self, piece):
        self.text = "" if piece is None else self.text + piece


def models_of(tables, env):
    return Models(Config(Path(), Settings.model_validate(tables), env, frozenset()))


@contextlib.asynccontextmanager
async def registry(server, models=None, env=None, **settings):
    tables = {"model": server.config["model"] | settings, "models": models or {}}
    made = models_of(tables, server.env | (env or {}))
    try:
        yield made
    finally:
        await made.close()


def after(request, reply, *more):
    """The next request, once the reply's calls are done."""
    return replace(request, messages=(*request.messages, reply, *(Result(c.id, "done") for c in reply.calls), *more))
