"""The Web API of the local Slack server: arguments, scopes, rate limits and methods."""

import json
import re
import time
from collections import defaultdict

from aiohttp import web

from sayso.channels.slack.manifest import manifest
from tests.standins.platform import Message, Place
from tests.standins.slack_content import Refusal, content_of, parsed

BOT_TOKEN, APP_TOKEN = "xoxb-local-test-token-0123456789", "xapp-1-local-test-token-0123456789"
TEAM, BOT_USER, BOT_ID = "T100", "UBOT", "BSAYSO"
NAMES = {"U1001": "Owner", "U1002": "Member", "U1003": "Stranger", "U1004": "Second"}

WORKSPACE_URL = "https://chat.example.org/"
BOTS = {
    "alertmanager": {"id": "BALERTS", "name": "Alertmanager", "app_id": "AALERTS"},
    "grafana": {"id": "BGRAFANA", "name": "Grafana", "app_id": "AGRAFANA"},
    "pagerduty": {"id": "BPAGERDUTY", "name": "PagerDuty", "app_id": "APAGERDUTY", "user_id": "UPAGERDUTY"},
}
"""Other apps, as `bots.info` tells of them. One that has only an incoming webhook has no user."""

_PAGE = "limit cursor"
_METHODS = {  # Arguments (* marks a required one), scope ({} is the kind of conversation) and calls a minute.
    "auth.test": ("", "", None),
    "apps.connections.open": ("", "", None),
    "bots.info": ("*bot", "users:read", 50),
    "users.info": ("*user", "users:read", 100),
    "users.conversations": (f"types exclude_archived {_PAGE}", "", 50),
    "conversations.info": ("*channel", "{}:read", 50),
    "conversations.open": ("*users", "im:write", 50),
    "conversations.history": (f"*channel oldest latest include_all_metadata {_PAGE}", "{}:history", 50),
    "conversations.replies": (f"*channel *ts oldest latest include_all_metadata {_PAGE}", "{}:history", 50),
    "chat.postMessage": ("*channel thread_ts text blocks metadata unfurl_links unfurl_media", "chat:write", None),
    "chat.postEphemeral": ("*channel *user thread_ts *text", "chat:write", 100),
    "chat.update": ("*channel *ts text blocks metadata", "chat:write", 50),
    "chat.delete": ("*channel *ts", "chat:write", 50),
    "chat.startStream": ("*channel *thread_ts markdown_text recipient_user_id recipient_team_id", "chat:write", 20),
    "chat.appendStream": ("*channel *ts *markdown_text", "chat:write", 100),
    "chat.stopStream": ("*channel *ts metadata", "chat:write", 20),
    "files.delete": ("*file", "files:write", 50),
    "files.info": ("*file", "files:read", 100),
    "files.getUploadURLExternal": ("*filename *length", "files:write", 100),
    "files.completeUploadExternal": ("*files channel_id thread_ts blocks initial_comment", "files:write", 100),
    "assistant.threads.setStatus": ("*channel_id *thread_ts *status", "chat:write", 600),
    "reactions.add": ("*channel *timestamp *name", "reactions:write", 50),
    "reactions.remove": ("*channel *timestamp *name", "reactions:write", 20),
}
_SWITCHES = {"include_all_metadata", "unfurl_links", "unfurl_media"}
_BOOLEANS = {"1": "true", "true": "true", "0": "false", "false": "false"}
_PICTURE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8|RIFF....WEBP", re.DOTALL)
_FILE_SCOPES = {"quip": "canvases:read", "list": "lists:read"}
_KINDS = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}


def failure(error, status=200, headers=None, **extra):
    return web.json_response({"ok": False, "error": error, **extra}, status=status, headers=headers)


class WebApi:
    """A part of `Slack`."""

    def __init__(self):
        super().__init__()
        self.scopes = set(manifest()["oauth_config"]["scopes"]["bot"])
        self.users = {id: {"id": id, "team_id": TEAM, "profile": {"display_name": name}} for id, name in NAMES.items()}
        self.users[BOT_USER] = {"id": BOT_USER, "team_id": TEAM, "is_bot": True, "profile": {"real_name": "Sayso"}}
        self.channels = {"C500": {"id": "C500", "name": "ops", "kind": "channels", "is_member": True}}
        self.history = defaultdict(dict)
        """Everyone's messages, by channel and `ts`."""
        self.calls = []
        self.whispers = []
        """`(user, place, text)` of what one person alone was shown."""
        self.files = {}
        """`(description, bytes)` by id."""
        self.statuses = {}
        """What the bot is said to be doing, by the channel and `ts` of a thread."""
        self.reactions = set()
        """The bot's, as `(channel, ts, name)`."""
        self.can_stream = self.can_set_status = True
        self.page_size = 200
        self._recent = defaultdict(list)
        self._shares = {}
        self._last_ts = 0
        self.app.router.add_route("*", "/api/{method}", self._handle)
        self.app.router.add_post("/upload/{id}", self._upload)
        self.app.router.add_get("/files/{id}", self._download)
        self.app.router.add_get("/", self._sign_in)

    def called(self, method):
        return [arguments for name, arguments in self.calls if name == method]

    def next_ts(self):
        self._last_ts = max(self._last_ts + 1, int((time.time() - self.behind) * 10**6))
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06}"

    def channel_of(self, place):
        """A DM's place is named after its user, and comes to exist when it is first used."""
        if place.chat not in self.users:
            return place.chat
        id = f"D{place.chat[1:]}"
        return self.channels.setdefault(id, {"id": id, "kind": "im", "is_im": True, "user": place.chat})["id"]

    async def _handle(self, request):
        method = request.match_info["method"]
        form = {**request.query, **await request.post()}
        arguments = {name: json.loads(v) if name in ("blocks", "metadata", "files") else v for name, v in form.items()}
        arguments |= await request.json() if request.content_type == "application/json" else {}
        arguments |= {name: _BOOLEANS[str(arguments[name]).lower()] for name in _SWITCHES & set(arguments)}
        wanted = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        if request.headers.get("Authorization") != f"Bearer {wanted}":
            return failure("invalid_auth")

        async def perform():
            try:
                self._check(method, arguments)
                result = await getattr(self, "_" + method.replace(".", "_"))(arguments)
            except Refusal as refusal:
                if not refusal.expected:
                    self.refused.append((method, refusal.error, refusal.extra))
                return self.too_many(1) if refusal.error == "ratelimited" else failure(refusal.error, **refusal.extra)
            self.calls.append((method, arguments))
            return web.json_response({"ok": True, **(result or {})}, headers={"x-oauth-scopes": ",".join(self.scopes)})

        return await (self.intercept(method, arguments, perform) if self.intercept else perform())

    def _check(self, method, arguments):
        if method not in _METHODS:
            raise Refusal("unknown_method")
        names, scope, rate = _METHODS[method]
        required = {name[1:] for name in names.split() if name.startswith("*")}
        if not required <= set(arguments) <= set(names.replace("*", "").split()):
            raise Refusal("invalid_arguments", given=list(arguments))
        if id := arguments.get("channel") or arguments.get("channel_id"):
            if id not in self.channels:
                raise Refusal("channel_not_found", expected=True)
            if not self.channels[id].get("is_member", True) and method != "conversations.info":
                raise Refusal("not_in_channel", expected=True)
            scope = scope.format(self.channels[id]["kind"])
        self._need(scope)
        limit = (id, 3, 2.5) if method == "chat.postMessage" else (method, rate, 60)
        if self.flood_control and limit[1]:
            key, count, seconds = limit
            self._recent[key] = [at for at in self._recent[key] if at > time.monotonic() - seconds]
            if len(self._recent[key]) >= count:
                raise Refusal("ratelimited")
            self._recent[key].append(time.monotonic())

    def _need(self, scope):
        if scope and scope not in self.scopes:
            # An app that was made from an earlier manifest has to be told no before it tries another way.
            raise Refusal("missing_scope", expected=scope == "reactions:write", needed=scope)

    def _page(self, field, items, arguments):
        start = int(arguments.get("cursor", 0))
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        return {field: items[start:end], "response_metadata": {"next_cursor": str(end) if end < len(items) else ""}}

    def _place(self, channel, thread):
        return Place(self.channels[channel].get("user", channel), thread)

    async def _post(self, channel, thread, **fields):
        """A new message from the bot, which Slack also sends back to it as an event."""
        place = self._place(channel, thread)
        if thread and thread not in self.history[channel]:
            raise Refusal("thread_not_found")
        self.statuses.pop((channel, thread), None)
        stored = await self.add(place, user=BOT_USER, bot_id=BOT_ID, **fields)
        self.sent.append(Message(stored["ts"], place, ""))
        return self.sent[-1]

    def _show(self, message, content, arguments):
        message.text, message.buttons, message.code = content.text, content.buttons, content.code
        message.raw = arguments
        message.pings += content.pings
        quiet = arguments.get("unfurl_links") == arguments.get("unfurl_media") == "false"
        message.unfurls |= bool(content.links) and not quiet
        stored = self.history[self.channel_of(message.place)][message.id]
        stored.update({key: arguments[key] for key in ("text", "blocks", "metadata") if key in arguments})
        return {"channel": self.channel_of(message.place), "ts": message.id}

    def _own(self, arguments, *, streaming):
        found = [m for m in self.sent if (m.id, self.channel_of(m.place)) == (arguments["ts"], arguments["channel"])]
        if not found:
            raise Refusal("message_not_found", expected=True)
        if found[0].streaming != streaming:
            raise Refusal("message_not_in_streaming_state" if streaming else "streaming_state_conflict", expected=True)
        return found[0]

    def _between(self, messages, arguments):
        oldest, latest = float(arguments.get("oldest", 0)), float(arguments.get("latest", "inf"))
        return [message for message in messages if oldest < float(message["ts"]) < latest]

    def _listed(self, messages, arguments):
        hidden = () if arguments.get("include_all_metadata") == "true" else ("metadata",)
        return self._page("messages", [{k: v for k, v in m.items() if k not in hidden} for m in messages], arguments)

    async def _auth_test(self, _):
        bot = {"user": "sayso", "user_id": BOT_USER, "bot_id": BOT_ID}
        return bot | {"team": "Local", "team_id": TEAM, "url": WORKSPACE_URL}

    async def _bots_info(self, arguments):
        for bot in BOTS.values():
            if bot["id"] == arguments["bot"]:
                return {"bot": bot | {"deleted": False}}
        raise Refusal("bot_not_found", expected=True)

    async def _users_info(self, arguments):
        if arguments["user"] not in self.users:
            raise Refusal("user_not_found", expected=True)
        return {"user": self.users[arguments["user"]]}

    async def _users_conversations(self, arguments):
        kinds = [_KINDS[name] for name in arguments.get("types", "public_channel").split(",")]
        for kind in kinds:
            self._need(f"{kind}:read")
        joined = [c for c in self.channels.values() if c["kind"] in kinds and c.get("is_member", True)]
        return self._page("channels", joined, arguments)

    async def _conversations_info(self, arguments):
        return {"channel": self.channels[arguments["channel"]]}

    async def _conversations_open(self, arguments):
        if arguments["users"] not in self.users:
            raise Refusal("user_not_found", expected=True)
        return {"channel": {"id": self.channel_of(Place(arguments["users"]))}}

    async def _conversations_history(self, arguments):
        tops = [m for m in self.history[arguments["channel"]].values() if m.get("thread_ts", m["ts"]) == m["ts"]]
        return self._listed(self._between(tops, arguments)[::-1], arguments)

    async def _conversations_replies(self, arguments):
        history, ts = self.history[arguments["channel"]], arguments["ts"]
        if ts not in history:
            raise Refusal("thread_not_found", expected=True)
        replies = [m for m in history.values() if m.get("thread_ts") == ts != m["ts"]]
        return self._listed([history[ts], *self._between(replies, arguments)], arguments)

    async def _chat_postMessage(self, arguments):
        content = content_of(arguments)
        if "." in arguments.get("metadata", {}).get("event_type", ""):
            raise Refusal("invalid_metadata_format")
        message = await self._post(arguments["channel"], arguments.get("thread_ts", ""), text=arguments.get("text", ""))
        return self._show(message, content, arguments)

    async def _chat_postEphemeral(self, arguments):
        place = self._place(arguments["channel"], arguments.get("thread_ts", ""))
        self.whispers.append((arguments["user"], place, content_of(arguments).text))

    async def _chat_update(self, arguments):
        message, content = self._own(arguments, streaming=False), content_of(arguments, edit=True)
        message.edits += 1
        return self._show(message, content, arguments)

    async def _chat_delete(self, arguments):
        self.sent.remove(self._own(arguments, streaming=False))
        del self.history[arguments["channel"]][arguments["ts"]]

    async def _chat_startStream(self, arguments):
        if not self.can_stream:
            raise Refusal("channel_type_not_supported", expected=True)
        recipient = self.users.get(arguments.get("recipient_user_id"), {})
        if arguments["channel"][0] != "D" and recipient.get("team_id", "?") != arguments.get("recipient_team_id"):
            raise Refusal("missing_recipient_team_id")
        message = await self._post(arguments["channel"], arguments["thread_ts"], text="")
        message.streaming, text = True, arguments.get("markdown_text", "")
        return self._show(message, parsed(text), {"text": text})

    async def _chat_appendStream(self, arguments):
        message = self._own(arguments, streaming=True)
        if not 1 <= len(arguments["markdown_text"]) <= 12_000:
            raise Refusal("invalid_arguments")
        text = message.raw["text"] + arguments["markdown_text"]
        return self._show(message, parsed(text), {"text": text})

    async def _chat_stopStream(self, arguments):
        message = self._own(arguments, streaming=True)
        message.streaming = False
        return self._show(message, parsed(message.raw["text"]), message.raw | arguments)

    async def _assistant_threads_setStatus(self, arguments):
        thread = arguments["channel_id"], arguments["thread_ts"]
        if not self.can_set_status:
            raise Refusal("no_permission", expected=True)
        if thread[1] not in self.history[thread[0]]:
            raise Refusal("invalid_thread_ts")
        self.statuses.pop(thread, None)
        self.statuses |= {thread: arguments["status"]} if arguments["status"] else {}

    def _reaction(self, arguments):
        if arguments["timestamp"] not in self.history[arguments["channel"]]:
            raise Refusal("message_not_found", expected=True)
        return arguments["channel"], arguments["timestamp"], arguments["name"]

    async def _reactions_add(self, arguments):
        if self._reaction(arguments) in self.reactions:
            raise Refusal("already_reacted", expected=True)
        self.reactions.add(self._reaction(arguments))

    async def _reactions_remove(self, arguments):
        if self._reaction(arguments) not in self.reactions:
            raise Refusal("no_reaction", expected=True)
        self.reactions.remove(self._reaction(arguments))

    def _file(self, arguments):
        file = self.files[arguments["file"]][0]
        if file.get("deleted"):
            raise Refusal("file_deleted", expected=True)
        return file

    async def _files_info(self, arguments):
        file = self._file(arguments)
        return {"file": file | ({"shares": self._shares[file["id"]]} if file["id"] in self._shares else {})}

    async def _files_delete(self, arguments):
        """The message that shared it stays, and says that the file was deleted."""
        self._file(arguments)["deleted"] = True

    async def _files_getUploadURLExternal(self, arguments):
        if not int(arguments["length"]):
            raise Refusal("invalid_arguments")
        id = self.store_file(arguments["filename"], "", None, size=int(arguments["length"]))["id"]
        return {"upload_url": f"{self.url}/upload/{id}", "file_id": id}

    async def _files_completeUploadExternal(self, arguments):
        files = [self.files[file["id"]] for file in arguments["files"]]
        if any(data is None or len(data) != file["size"] or file.get("completed") for file, data in files):
            raise Refusal("file_not_found")
        shared = [file for file, _ in files]
        for file in shared:
            file["completed"] = True
        # With a comment, the blocks are ignored.
        said = {"text": arguments.get("initial_comment", "")}
        said |= {"blocks": arguments["blocks"]} if "blocks" in arguments and not said["text"] else {}
        content = content_of(said) if any(said.values()) else parsed("")
        message = await self._post(arguments["channel_id"], arguments.get("thread_ts", ""), files=shared, **said)
        self._show(message, content, said)
        for file in shared:  # Only `files.info` tells of this.
            self._shares[file["id"]] = {"private": {arguments["channel_id"]: [{"ts": message.id}]}}
        message.files = {file["name"]: data for file, data in files}
        message.pictures = [name for name, data in message.files.items() if _PICTURE.match(data)]
        return {"files": shared}

    def store_file(self, name, media_type, data, **extra):
        id = f"F{len(self.files)}"
        file = {"id": id, "name": name, "mimetype": media_type, "size": len(data or b"")}
        self.files[id] = file | {"url_private_download": f"{self.url}/files/{id}"} | extra, data
        return self.files[id][0]

    async def _upload(self, request):
        id = request.match_info["id"]
        self.files[id] = self.files[id][0], await request.read()
        return web.Response(text="OK")

    async def _sign_in(self, _):
        return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")

    async def _download(self, request):
        file, data = self.files[request.match_info["id"]]
        needed = {"files:read", _FILE_SCOPES.get(file.get("filetype"), "files:read")}
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or not needed <= self.scopes:
            raise web.HTTPFound(f"/?redir={request.path}")
        if file.get("filetype") in ("quip", "email"):
            return web.Response(body=data, content_type="text/html")
        return web.Response(body=data, content_type=file["mimetype"], headers={"Content-Disposition": "attachment"})
