"""Asks a local server through the real registry, with no daemon."""

import contextlib
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from aiohttp import web

from sayso.config.load import Config
from sayso.config.settings import Settings
from sayso.core.contracts.calls import ToolSpec
from sayso.core.contracts.journal import Result
from sayso.core.contracts.models import ModelError, ModelRequest, UserMessage
from sayso.core.providers.registry import Models

NOTE = ToolSpec("note", "Take a note.", {"type": "object", "properties": {"text": {"type": "string"}}})
HELLO = ModelRequest("Be brief.", (NOTE,), (UserMessage("hello"),), "telegram:1001")
_HOME = tempfile.TemporaryDirectory()
"""One for all of a process's tests, so that each model is looked up in the table only once."""


class Preview:
    """What a chat would be showing."""

    text = ""

    def __call__(self, piece):
        self.text = "" if piece is None else self.text + piece


def models_of(tables, env, home=None):
    return Models(Config(home or Path(_HOME.name), Settings.model_validate(tables), env, frozenset()))


@contextlib.asynccontextmanager
async def registry(server, models=None, env=None, **settings):
    tables = {"model": server.config["model"] | settings, "models": models or {}}
    made = models_of(tables, server.env | (env or {}))
    try:
        yield made
    finally:
        await made.close()


async def ask(models, request=HELLO, name=""):
    """The reply, and each piece that a chat was given of it."""
    pieces = []
    return await models.named(name).provider.complete(request, pieces.append), pieces


async def failure(models, request=HELLO, name=""):
    with pytest.raises(ModelError) as caught:
        await ask(models, request, name)
    return caught.value


def error(status, message="No.", headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def events(*chunks):
    return web.Response(text="".join(f"data: {json.dumps(c)}\n\n" for c in chunks), content_type="text/event-stream")


def after(request, reply, *more):
    """The next request, once the reply's calls are done."""
    return replace(request, messages=(*request.messages, reply, *(Result(c.id, "done") for c in reply.calls), *more))
