"""Checks a Matrix bot's homeserver, token and keys, and signs the bot in."""

from pathlib import Path

from ...config.channels import MatrixSettings
from ...core.contracts.people import Address
from ..protocol import ChannelError, Finding, Refused, SendError
from . import ids, signing
from .api import Api, BadToken, path
from .client import who_am_i
from .encryption import FOREIGN_DEVICE, FOREIGN_DEVICE_FIX
from .events import list_at, number_at, table_at, text_at
from .key_store import key_file

_NEEDED_VERSION = "v1.11"
"""The first in which files are downloaded with the token."""
_WHERE = "Check the network and matrix.homeserver. Chat apps show that URL under Help & About."


async def check(api: Api, settings: MatrixSettings, folder: Path) -> list[Finding]:
    """It opens no keys, which a running daemon holds."""
    try:
        versions = list_at(await api.get("client/versions"), "versions")
        me = await who_am_i(api)
        keys = await signing.published(api, me.user, me.device)
        rooms = list_at(await api.get("client/v3/joined_rooms"), "joined_rooms")
    except BadToken:
        return [Finding(False, "The homeserver refused the token.", "Run `sayso setup`, and sign the bot in again.")]
    except ChannelError as problem:
        return [Finding(False, str(problem))]
    except SendError as problem:
        return [Finding(False, f"Matrix can't be reached: {problem}.", _WHERE)]
    findings = [Finding(True, f"Matrix knows the bot as {me.user}. Rooms that it has joined: {len(rooms):,}.")]
    if _NEEDED_VERSION not in versions:
        old = f"The homeserver lacks Matrix {_NEEDED_VERSION}, so the bot can't download files."
        findings.append(Finding(True, old, "Upgrade the homeserver."))
    if keys.device and not key_file(folder, me.user, me.device).exists():
        findings.append(Finding(False, FOREIGN_DEVICE, FOREIGN_DEVICE_FIX))
    elif keys.is_signed:
        findings.append(Finding(True, f"The account has signed Sayso's device, {me.device}."))
    elif keys.device:
        findings.append(Finding(True, signing.UNSIGNED, signing.UNSIGNED_FIX))
    if "events_per_second" not in settings.model_fields_set:
        slow = "Under Synapse's default rate limit, a second card within a minute arrives slowly."
        findings.append(Finding(True, slow, "docs/matrix.md shows how to lift it for the bot."))
    return findings


async def look_at_chat(api: Api, address: Address) -> None:
    """Raises `SendError` if the bot can't post there. Only a send can test a private chat."""
    if ids.is_a_person(address):
        return
    room, user = ids.theirs(address.chat), (await who_am_i(api)).user
    if room not in list_at(await api.get("client/v3/joined_rooms"), "joined_rooms"):
        raise Refused("the bot is not in that room")
    levels = await api.get_if_there(path("client/v3/rooms/{}/state/m.room.power_levels/", room))
    own = table_at(levels, "users").get(user, number_at(levels, "users_default"))
    needed = table_at(levels, "events").get("m.room.message", number_at(levels, "events_default"))
    if int(own) < int(needed):
        raise Refused("the bot's power level there is too low")


async def sign_in(api: Api, user: str, password: str) -> str:
    """The token of a new device."""
    login = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": user}, "password": password}
    return text_at(await api.post("client/v3/login", login | {"initial_device_display_name": "Sayso"}), "access_token")
