"""Slash commands and clicks, which Discord wants acknowledged within three seconds."""

import logging
import re
from collections.abc import Sequence

import discord
from discord.http import Route

from ..document import paragraph
from ..excerpt import excerpt
from ..protocol import CommandInfo, SendError
from ..split import split
from .permissions import lacking_to_answer
from .render import SUPPRESS_EMBEDS, TEXT_LIMIT, measure, render
from .rest import Json, Rest

log = logging.getLogger(__name__)

_RECEIPT = 500
_EPHEMERAL = 1 << 6
_DEFER_REPLY = {"type": 5, "data": {"flags": _EPHEMERAL}}
_DEFER_UPDATE = {"type": 6}
_IN_SERVERS_AND_DMS = [0, 1]


async def register(rest: Rest, application_id: int, commands: Sequence[CommandInfo]) -> None:
    """Replaces the whole list. Commands that are already there don't count toward Discord's daily limit."""
    menu = [
        {
            "name": command.name,
            "description": command.description[:100] or command.name,
            "contexts": _IN_SERVERS_AND_DMS,
            "options": [{"type": 3, "name": "text", "description": command.usage[:100]}] if command.usage else [],
        }
        for command in commands
        if re.fullmatch("[a-z0-9_-]{1,32}", command.name)
    ]
    try:
        await rest.call(Route("PUT", "/applications/{id}/commands", id=application_id), json=menu[:100])
    except SendError as problem:
        log.warning("Discord's slash commands were not registered: %s", problem)


def command_text(data: Json) -> str:
    return " ".join([f"/{data['name']}", *(str(option.get("value", "")) for option in data.get("options", ()))])


def why_not_here(interaction: discord.Interaction) -> str:
    """Why a command can't be taken, if its answer could not be posted. Any other click needs no new message."""
    is_command = not interaction.message or str(dict(interaction.data or {}).get("custom_id")).startswith("/")
    if not (is_command and (lacking := lacking_to_answer(interaction))):
        return ""
    return f"I can't post here, so nothing was done. Write to me directly, or have me given: {', '.join(lacking)}."


async def acknowledge(rest: Rest, interaction: discord.Interaction) -> bool:
    """What the person did counts even if this comes too late."""
    path = "/interactions/{webhook_id}/{webhook_token}/callback"
    route = Route("POST", path, webhook_id=interaction.id, webhook_token=interaction.token)
    return await _tried(rest, route, _DEFER_UPDATE if interaction.message else _DEFER_REPLY)


async def whisper(rest: Rest, interaction: discord.Interaction, text: str) -> None:
    """Tells only the person. For a command, this takes the place of "thinking…"."""
    parts = split([paragraph(text)], TEXT_LIMIT, measure)
    # Only the receipt for a long command is too long, and the command itself is taken whole.
    shown = parts[0] if len(parts) == 1 else [paragraph(excerpt(text, _RECEIPT))]
    path, content = "/webhooks/{webhook_id}/{webhook_token}", render(shown)
    method, path, flags = (
        ("POST", path, _EPHEMERAL) if interaction.message else ("PATCH", f"{path}/messages/@original", 0)
    )
    route = Route(method, path, webhook_id=interaction.application_id, webhook_token=interaction.token)
    await _tried(rest, route, {"content": content, "allowed_mentions": {"parse": []}, "flags": flags | SUPPRESS_EMBEDS})


async def _tried(rest: Rest, route: Route, body: Json) -> bool:
    try:
        await rest.call(route, json=body)
    except SendError as problem:
        log.warning("A Discord interaction was not answered: %s", problem)
        return False
    return True
