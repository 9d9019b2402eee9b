"""Receives from Slack over Socket Mode, and sends through its Web API."""

import contextlib
import time
from typing import Any

from ...config.channels import SlackSettings
from ...config.network import Network
from ...core.contracts.people import Address
from .. import protocol as p
from .allowance import Allowance
from .checks import APP_TOKEN_FIX, BOT_TOKEN_FIX, misplaced
from .connection import Connection
from .directory import Directory
from .events import Reader
from .memos import Memos
from .render import CAPTION_LIMIT, TEXT_LIMIT, has_links, measure, render
from .streams import Streams, settled
from .web import BadToken, Denied, Json, WebApi
from .working import SlackSigns

_SKEW = 60.0  # Between this machine's clock and Slack's.
_BAD_BLOCKS = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long"}


class Slack:
    """The `Channel` for Slack. It is an `Uploader`, an `Indicator`, a `Threader`, a `Linker` and a `Namer` too."""

    name = "slack"
    limits = p.Limits(
        text=TEXT_LIMIT,
        measure=measure,
        file_in=50_000_000,
        file_out=50_000_000,
        private_rate=p.Rate(3, 3),
        group_rate=p.Rate(3, 3),
        private_preview=1.5,
        finds=True,
        caption=CAPTION_LIMIT,
    )

    _directory: Directory
    _signs: SlackSigns
    _reader: Reader
    """Set before the first `alive`, and so before anything is sent."""

    def __init__(self, settings: SlackSettings, bot_token: str, app_token: str, network: Network) -> None:
        self._bot_token, self._app_token, self._started = bot_token, app_token, time.time()
        self._web = WebApi(settings.api_url, bot_token, network)
        self._streams = Streams(self._web)
        self._preview_edits = Allowance(30)
        self._memos: Memos | None = None
        self._workspace_url = ""

    async def run(self, host: p.Host) -> None:
        for finding in misplaced(self._bot_token, self._app_token):
            raise p.ChannelError(f"{finding.text} {finding.fix}")
        try:
            me = await self._web.call("auth.test")
        except BadToken:
            raise p.ChannelError(f"Slack refused SLACK_BOT_TOKEN. {BOT_TOKEN_FIX}") from None
        self._workspace_url = me.get("url") or ""
        if self._memos is None:
            self._memos = await Memos.load(host, self._started)
            self._directory = Directory(self._web, self._memos.dms)
            self._signs = SlackSigns(self._web, self._memos)
        self._reader = Reader(self._web, self._directory, self._memos, me["user_id"], me["bot_id"])
        while True:
            try:
                url = await self._web.socket_url(self._app_token)
            except (BadToken, Denied):
                raise p.ChannelError(f"Slack refused SLACK_APP_TOKEN. {APP_TOKEN_FIX}") from None
            await self._signs.clear_leftovers()
            await Connection(host, self._reader, self._app_token).serve(url)

    async def send(self, address: Address, part: p.Part, key: str) -> str:
        return await self._post(address, part, key, links=True)

    async def _post(self, address: Address, part: p.Part, key: str, *, links: bool = False) -> str:
        channel = await self._directory.channel_of(address)
        answer = await self._write(
            "chat.postMessage",
            part,
            links=links,
            channel=channel,
            thread_ts=address.thread or None,
            metadata=_tag(key),
            unfurl_links=False,
            unfurl_media=False,
        )
        self._signs.posted(channel, address.thread)
        return str(answer["ts"])

    async def _write(self, method: str, part: p.Part | None, *, links: bool = False, **arguments: Any) -> Any:
        edit = method == "chat.update"
        try:
            return await self._web.call(method, **arguments, **(render(part, links=links, edit=edit) if part else {}))
        except Denied as problem:
            if not (part and problem.code in _BAD_BLOCKS):
                raise
            # Slack's rules for blocks are not all documented. The words matter more than their styles.
            return await self._web.call(method, **arguments, **render(part, plain=True, edit=edit))

    async def find(self, address: Address, part: p.Part | None, key: str, since: float) -> str | None:
        channel, upload = await self._directory.channel_of(address), self._reader.memos.uploads.get(key)
        try:
            recent = await self._web.messages(
                channel, address.thread, oldest=f"{since - _SKEW:.6f}", include_all_metadata=True
            )
        except Denied:
            return None  # Better twice than never.
        for message in filter(self._reader.is_own, reversed(recent)):
            files = [file["id"] for file in message.get("files", ())]
            # Everything else that the bot sends has metadata or a file. A stream gets its metadata when it ends.
            a_stream = not (files or message.get("metadata") or message["ts"] == address.thread)
            if _key(message) == key or upload in files or (part is None and a_stream):
                return str(message["ts"])
        return None

    async def edit(self, address: Address, message_id: str, part: p.Part) -> None:
        if has_links(part):
            raise p.Refused("an edit can't keep its links from unfurling")  # So the preview gives way to a new message.
        await self._change("chat.update", address, message_id, part)

    async def delete(self, address: Address, message_id: str) -> None:
        if message_id.startswith("F"):
            return await self._delete_file(address, message_id)
        await self._change("chat.delete", address, message_id)

    async def _delete_file(self, address: Address, file_id: str) -> None:
        """A file and the message that shares it are two things. Only the file's description tells which that is."""
        channel = await self._directory.channel_of(address)
        shares = (await self._web.call("files.info", file=file_id))["file"].get("shares", {})
        for share in (share for by_channel in shares.values() for share in by_channel.get(channel, ())):
            with contextlib.suppress(Denied):  # An earlier try has deleted it.
                await self._web.call("chat.delete", channel=channel, ts=share["ts"])
        await self._web.call("files.delete", file=file_id)

    async def _change(self, method: str, address: Address, ts: str, part: p.Part | None = None) -> None:
        channel = await self._directory.channel_of(address)
        # On every edit, since an earlier try may have stopped a stream, and `find` takes an untagged one for a preview.
        tag = _tag("edited") if part else None
        if not self._streams.is_open(channel, ts):
            try:
                await self._write(method, part, channel=channel, ts=ts, metadata=tag)
            except Denied as problem:
                if problem.code != "streaming_state_conflict":  # A stream from before a restart.
                    raise
            else:
                return
        await self._streams.stop(channel, ts)
        self._signs.posted(channel, address.thread)
        await self._write(method, part, channel=channel, ts=ts, metadata=tag)

    async def preview(
        self, address: Address, part: p.Part, key: str, message_id: str | None, person: str
    ) -> str | None:
        if message_id is None:
            return await self._stream(address, part, person) or await self._post(address, part, key)
        if not await self._streams.extend(await self._directory.channel_of(address), message_id, settled(part)):
            if not self._preview_edits.take():
                raise p.Retry("too many previews at once")
            await self._change("chat.update", address, message_id, part)
        return message_id

    async def _stream(self, address: Address, part: p.Part, person: str) -> str | None:
        """Slack streams only in a thread, and to one of its own people."""
        platform, _, user = person.partition(":")
        if not address.thread or platform != self.name:
            return None
        text = settled(part)
        if not text:
            return None
        teams = (await self._directory.person(user)).groups
        if not (teams and self._streams.starts.take()):
            return None
        recipient = {"recipient_user_id": user, "recipient_team_id": teams[0].partition(":")[2]}
        channel = await self._directory.channel_of(address)
        ts = await self._streams.start(channel, address.thread, text, recipient)
        self._signs.posted(channel, address.thread)
        return ts

    async def start_thread(self, address: Address, message_id: str, title: str) -> Address:
        """A thread has no title, and begins with its first reply. It is only noted here, to be read after downtime."""
        if address.thread or _is_dm(address):
            return address
        return await self._reader.enter(await self._directory.channel_of(address), message_id)

    async def link_to(self, address: Address) -> str:
        """In the form of Slack's own permalinks. With `thread_ts`, a client opens the thread beside its channel."""
        if _is_dm(address):
            return ""
        if not self._workspace_url:  # A card on another platform can ask before this one has connected.
            self._workspace_url = (await self._web.call("auth.test")).get("url") or ""
        if not self._workspace_url:
            return ""
        channel = f"{self._workspace_url.rstrip('/')}/archives/{address.chat}"
        if not address.thread:
            return channel
        return f"{channel}/p{address.thread.replace('.', '')}?thread_ts={address.thread}&cid={address.chat}"

    async def name_of(self, address: Address) -> str:
        if _is_dm(address):
            return ""
        try:
            name = (await self._web.call("conversations.info", channel=address.chat)).get("channel", {}).get("name")
        except Denied:
            return ""
        return f"#{name}" if name else ""

    async def typing(self, address: Address) -> None:
        """Slack gives an ordinary bot no typing mark. `show_working` takes its place."""

    async def show_working(self, address: Address) -> None:
        if not (address.thread or address.private):
            return  # A slash command in a channel leaves no message for a sign to hang on.
        channel = await self._directory.channel_of(address)
        if address.thread or self._signs.is_up(channel, ""):
            await self._signs.show(channel, address.thread, "")
        elif latest := await self._reader.latest_in(channel):
            await self._signs.show(channel, "", latest)

    async def clear_working(self, address: Address) -> None:
        await self._signs.clear(await self._directory.channel_of(address), address.thread)

    async def send_file(self, address: Address, name: str, data: bytes, key: str) -> None:
        await self.send_upload(address, p.Upload(name, data), key)

    async def send_upload(self, address: Address, upload: p.Upload, key: str) -> str:
        """Slack shows an image as a picture by itself. A caption has no live links, which it would unfurl."""
        if not upload.caption:
            return await self._share(address, upload, key)
        caption = render(p.Part(upload.caption))
        try:
            return await self._share(address, upload, key, blocks=caption["blocks"])
        except Denied as problem:
            if problem.code not in _BAD_BLOCKS:
                raise
            return await self._share(address, upload, key, initial_comment=caption["text"])

    async def _share(self, address: Address, upload: p.Upload, key: str, **caption: Any) -> str:
        """Returns the file's id. Every try uploads anew, because an upload can be completed only once."""
        channel = await self._directory.channel_of(address)
        file_id = await self._web.upload(upload.name, upload.data)
        await self._reader.memos.sharing(key, file_id)
        await self._web.call(
            "files.completeUploadExternal",
            files=[{"id": file_id, "title": upload.name}],
            channel_id=channel,
            thread_ts=address.thread or None,
            **caption,
        )
        self._signs.posted(channel, address.thread)
        return file_id

    async def close(self) -> None:
        await self._web.close()


def _is_dm(address: Address) -> bool:
    """A config can name a DM by its own id, as well as by its person's."""
    return address.private or address.chat.startswith(("D", "U", "W"))


def _tag(key: str) -> Json:
    return {"event_type": "sayso_message", "event_payload": {"key": key}}


def _key(message: Json) -> str | None:
    key: str | None = message.get("metadata", {}).get("event_payload", {}).get("key")
    return key
