"""Polls Telegram and sends to it, through python-telegram-bot's `Bot`."""

import asyncio
import contextlib
import logging
import re
import warnings
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from telegram import Bot, File, InputFile, error
from telegram.warnings import PTBDeprecationWarning, PTBUserWarning

from ...config.channels import TelegramSettings
from ...config.network import Network
from ...core.contracts.people import Address
from .. import protocol as p
from ..document import Block
from ..excerpt import excerpt
from .content import Json
from .downtime import Downtime
from .links import Links
from .render import CAPTION_LIMIT, TEXT_LIMIT, keyboard, measure, render
from .request import NeverLeft, Transport
from .updates import Reader, message_in

log = logging.getLogger(__name__)

# Raw calls are deliberate: one update that the library can't parse would stall polling for good.
warnings.filterwarnings("ignore", "Please use 'Bot", PTBUserWarning)
warnings.filterwarnings("ignore", ".*retry_after", PTBDeprecationWarning)

_NOT_SENT = re.compile("Bad Gateway|Service Unavailable", re.IGNORECASE)
_GRACE = 10.0
_AGAIN = 0.5
_UPDATES = ["message", "edited_message", "callback_query"]
_PHOTO_BYTES = 10_000_000
_PHOTO_SIDES = 10_000  # Width and height together.
_PHOTO_RATIO = 20


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except error.RetryAfter as problem:
        wait = problem.retry_after
        raise p.Retry(problem.message, wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
    except error.ChatMigrated as problem:
        raise p.Moved(str(problem.new_chat_id)) from None
    except (error.BadRequest, error.Forbidden, error.EndPointNotFound) as problem:  # BadRequest is a NetworkError.
        raise p.Refused(problem.message) from None
    except error.InvalidToken:
        raise p.Retry("Telegram refused the bot token") from None
    except error.TelegramError as problem:
        never_left = _NOT_SENT.search(problem.message) or isinstance(problem, NeverLeft)
        raise (p.Retry if never_left else p.Doubtful)(problem.message) from None


class Telegram:
    """The `Channel` for Telegram. It is an `Uploader`, a `Linker` and a `Namer` too.

    It is no `Threader`: a bot can't list a forum's topics, so a second try would make a second one.
    """

    name = "telegram"
    limits = p.Limits(
        text=TEXT_LIMIT,
        measure=measure,
        file_in=20_000_000,
        file_out=50_000_000,
        private_rate=p.Rate(3, 3),
        group_rate=p.Rate(20, 60),
        overall_rate=p.Rate(30, 1),
        group_preview=4.0,
        private_drafts=True,
        caption=CAPTION_LIMIT,
    )

    def __init__(self, settings: TelegramSettings, token: str, network: Network) -> None:
        self._poll_seconds = max(1, round(settings.poll_timeout))
        url = settings.api_url.rstrip("/")
        self._request = Transport(network)
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", self._request, self._request)
        self._links = Links()

    async def run(self, host: p.Host) -> None:
        try:
            me = await self._bot.do_api_request("getMe")
            with contextlib.suppress(p.SendError):  # If a webhook is left, the poll says so.
                await self._call("deleteWebhook")
            host.alive()
            menu = asyncio.create_task(self._register(host))
            commands = frozenset(command.name for command in host.commands())
            try:
                await self._poll(host, Reader(me["id"], me["username"], self._download, commands))
            finally:
                menu.cancel()
        except (error.InvalidToken, error.EndPointNotFound):
            raise p.ChannelError("Telegram refused TELEGRAM_BOT_TOKEN; copy it again from @BotFather.") from None
        except error.Conflict:
            raise p.Retry("another program is polling with this bot token; stop it") from None
        except error.TelegramError:
            with _translated():
                raise

    async def _register(self, host: p.Host) -> None:
        menu = [
            {"command": command.name, "description": command.description[:256]}
            for command in host.commands()
            if re.fullmatch("[a-z0-9_]{1,32}", command.name)
        ]
        try:
            await self._call("setMyCommands", commands=menu[:100])
        except p.SendError as problem:
            log.warning("Telegram's command menu was not registered: %s", problem)

    async def _poll(self, host: p.Host, reader: Reader) -> None:
        # The offset confirms updates, so it moves only once they are stored. It is never kept across an
        # empty batch, because Telegram picks a random next id after a quiet week.
        offset: Json = {}
        worked = False
        downtime = await Downtime.load(host)
        while True:
            asked = {"timeout": self._poll_seconds, "allowed_updates": _UPDATES, **offset}
            try:
                async with asyncio.timeout(self._poll_seconds + min(_GRACE, self._poll_seconds)):
                    updates = await self._bot.do_api_request("getUpdates", asked, read_timeout=None)
            except TimeoutError:
                raise p.Retry("the poll went silent") from None
            except error.NetworkError as problem:
                # On a link that works between its failures, the wait must not grow.
                raise p.Retry(problem.message, _AGAIN if worked else None) from None
            host.alive()
            worked = True
            await downtime.polled()
            chats: dict[Any, list[Json]] = {}
            for update in updates:
                message = message_in(update)[0] or update.get("callback_query", {}).get("message") or {}
                if "migrate_to_chat_id" in message:  # Before anything that was said under the new id.
                    await host.moved(str(message["chat"]["id"]), str(message["migrate_to_chat_id"]))
                self._links.saw(message)
                chats.setdefault(message.get("chat", {}).get("id"), []).append(update)
            # Chats go side by side, so that their writes share commits.
            taken = (self._take(host, reader, batch) for batch in chats.values())
            for outcome in await asyncio.gather(*taken, return_exceptions=True):
                if outcome:
                    raise outcome
            offset = {"offset": updates[-1]["update_id"] + 1} if updates else {}

    async def _take(self, host: p.Host, reader: Reader, updates: list[Json]) -> None:
        for update, following in zip(updates, [*updates[1:], {}], strict=True):
            query = update.get("callback_query")
            try:
                event = reader.click(query) if query else reader.message(update)
            except (KeyError, TypeError, AttributeError) as problem:
                log.warning("Skipped Telegram update %s, which could not be read: %r", update["update_id"], problem)
                continue
            if isinstance(event, p.Inbound):
                is_comment = _forwards_after(update, following)
                await host.receive(replace(event, more_coming=True) if is_comment else event)
            elif isinstance(event, p.Click) and query:
                answer = await host.click(event)
                with contextlib.suppress(p.SendError):  # A late answer fails, but the click counts.
                    await self._call("answerCallbackQuery", callback_query_id=query["id"], text=excerpt(answer, 200))

    async def _call(self, method: str, **arguments: Any) -> Any:
        with _translated():
            return await self._bot.do_api_request(method, arguments)

    async def _download(self, file_id: str) -> bytes:
        found = await self._call("getFile", file_id=file_id)
        if not (path := found.get("file_path")):
            raise p.Refused("Telegram gave no way to download it")
        # A Bot API server that runs with `--local` names a file on this machine.
        file = File(file_id, file_id, file_path=path if path.startswith("/") else f"{self._bot.base_file_url}/{path}")
        file.set_bot(self._bot)
        with _translated():
            return bytes(await file.download_as_bytearray())

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        message = await self._show("sendMessage", part, **_target(address))
        self._links.saw(message)
        return str(message["message_id"])

    async def link_to(self, address: Address) -> str:
        return self._links.to(address)

    async def name_of(self, address: Address) -> str:
        if address.private:
            return ""
        try:
            return str((await self.chat(address)).get("title", ""))
        except p.Refused:
            return ""

    async def chat(self, address: Address) -> Json:
        """What Telegram tells of a chat. Raises `Refused` for one that the bot is not in."""
        return dict(await self._call("getChat", chat_id=_target(address)["chat_id"]))

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        return None  # A bot can't read a chat's history.

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        try:
            await self._show("editMessageText", part, chat_id=int(address.chat), message_id=int(message_id))
        except p.Refused as problem:
            if "not modified" not in str(problem).lower():
                raise

    async def _show(self, method: str, part: p.Part, **where: int) -> Any:
        rest: Json = {**where, "link_preview_options": {"is_disabled": True}}
        if part.buttons:
            rest["reply_markup"] = {"inline_keyboard": keyboard(part.buttons)}
        return await self._formatted(method, part.blocks, ("text", "entities"), rest)

    async def _formatted(self, method: str, blocks: Sequence[Block], fields: tuple[str, str], rest: Json) -> Any:
        """A call in which these two fields hold the blocks' text and its entities."""

        async def call(*, links: bool) -> Any:
            rendered = zip(fields, render(blocks, links=links), strict=True)
            return await self._call(method, **rest, **{field: value for field, value in rendered if value})

        try:
            return await call(links=True)
        except p.Refused as problem:
            if not re.search("entit|url", str(problem), re.IGNORECASE):
                raise
            # Telegram has its own view of which links are valid. So each address goes as text.
            return await call(links=False)

    async def delete(self, address: Address, message_id: str) -> None:
        await self._call("deleteMessage", chat_id=int(address.chat), message_id=int(message_id))

    async def preview(
        self, address: Address, part: p.Part, key: str, message_id: str | None, person: str
    ) -> str | None:
        if address.private:
            text, entities = render(part.blocks)
            draft_id = zlib.crc32(key.encode()) % 2**30 + 1
            await self._call("sendMessageDraft", **_target(address), draft_id=draft_id, text=text, entities=entities)
            return None
        if message_id is None:
            return await self.send(address, part, key)
        await self.edit(address, message_id, part)
        return message_id

    async def typing(self, address: Address) -> None:
        await self._call("sendChatAction", **_target(address), action="typing")

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> str:
        file, where = InputFile(upload.data, upload.name), _target(address)
        fields = ("caption", "caption_entities")
        if _fits_a_photo(upload):
            try:
                sent = await self._formatted("sendPhoto", upload.caption, fields, {**where, "photo": file})
                return str(sent["message_id"])
            except p.Refused as problem:  # Telegram can't decode it, or the group allows files but no photos.
                log.info("Telegram refused a photo, which goes as a file instead: %s", problem)
        # Telegram would take a WebP file for a sticker, which has no caption.
        as_it_is = {"disable_content_type_detection": True} if upload.data[8:12] == b"WEBP" else {}
        sent = await self._formatted("sendDocument", upload.caption, fields, {**where, "document": file, **as_it_is})
        return str(sent["message_id"])

    async def close(self) -> None:
        await self._request.shutdown()


def _forwards_after(update: Json, following: Json) -> bool:
    """Whether the next update is a forward by the same sender. A client sends the comment on one first."""
    first, second = update.get("message", {}), following.get("message", {})
    return "forward_origin" in second and first.get("from") == second.get("from")


def _fits_a_photo(upload: p.Upload) -> bool:
    """As a photo, a GIF would stand still. As a file, it plays."""
    if not upload.picture or upload.data.startswith(b"GIF8") or len(upload.data) > _PHOTO_BYTES:
        return False
    return sum(upload.picture) <= _PHOTO_SIDES and max(upload.picture) <= _PHOTO_RATIO * min(upload.picture)


def _target(address: Address) -> dict[str, int]:
    if not re.fullmatch(r"-?\d+", address.chat) or not re.fullmatch(r"\d*", address.thread):
        raise p.Refused(f"{address.key} is not a Telegram chat id")
    return {"chat_id": int(address.chat)} | ({"message_thread_id": int(address.thread)} if address.thread else {})
