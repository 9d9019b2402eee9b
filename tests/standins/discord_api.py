"""A strict local Discord REST API, over one server with a few channels."""

import asyncio
import json
import re
import time
from collections import defaultdict
from datetime import UTC, datetime

from aiohttp import web

from tests.standins.discord_gateway import Gateway
from tests.standins.discord_markup import read
from tests.standins.platform import Message, Place, Platform

TOKEN = "local.test-token.for_discord-0123456789"
BOT, APPLICATION, GUILD, BOT_ROLE, STAFF_ROLE, GENERAL, OPS, FORUM = (str(900000000000000001 + n) for n in range(8))
NAMES = {str(800000000000000001 + n): name for n, name in enumerate(("Owner", "Member", "Stranger", "Second"))}
ALERTS = "800000000000000009"
"""Another bot."""
WEBHOOKS = {"alertmanager": "800000000000000011", "grafana": "800000000000000012"}
VIEW, SEND, ATTACH, HISTORY, CREATE_THREADS, SEND_IN_THREADS = (1 << bit for bit in (10, 11, 15, 16, 35, 38))
IN_DMS = ATTACH | 1 << 14 | 1 << 17 | 1 << 18
"""An interaction's `app_permissions` in a DM, which lack those to view and to send."""
JOINED = "2024-01-01T00:00:00+00:00"

_CONTENT = {"content", "components", "allowed_mentions", "flags"}
_ROUTES = {
    "me": ("GET", "/users/@me"),
    "application": ("GET", "/oauth2/applications/@me"),
    "set_commands": ("PUT", f"/applications/{APPLICATION}/commands"),
    "open_dm": ("POST", "/users/@me/channels"),
    "member": ("GET", f"/guilds/{GUILD}/members/{{user}}"),
    "channel": ("GET", "/channels/{channel}"),
    "edit_channel": ("PATCH", "/channels/{channel}"),
    "archived_threads": ("GET", "/channels/{channel}/threads/archived/public"),
    "typing": ("POST", "/channels/{channel}/typing"),
    "history": ("GET", "/channels/{channel}/messages"),
    "send": ("POST", "/channels/{channel}/messages"),
    "message": ("GET", "/channels/{channel}/messages/{message}"),
    "edit": ("PATCH", "/channels/{channel}/messages/{message}"),
    "delete": ("DELETE", "/channels/{channel}/messages/{message}"),
    "start_thread": ("POST", "/channels/{channel}/messages/{message}/threads"),
    "callback": ("POST", "/interactions/{interaction}/{token}/callback"),
    "follow_up": ("POST", f"/webhooks/{APPLICATION}/{{token}}"),
    "edit_response": ("PATCH", f"/webhooks/{APPLICATION}/{{token}}/messages/@original"),
}


class Refusal(Exception):
    def __init__(self, status, code, message, *, expected=False):
        self.status, self.code, self.message, self.expected = status, code, message, expected


def require(condition, what):
    if not condition:
        raise Refusal(400, 50035, f"Invalid Form Body: {what}")


def answer(body, status=200, **headers):
    """With no charset, which discord.py would not take for JSON."""
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers, content_type="application/json")


def user(user_id):
    if user_id in WEBHOOKS.values():
        return {"id": user_id, "username": "Captain Hook", "discriminator": "0000", "avatar": None, "bot": True}
    name = NAMES.get(user_id) or {BOT: "Sayso", ALERTS: "Alerts"}[user_id]
    known = {"id": user_id, "username": name.lower(), "global_name": name, "discriminator": "0", "avatar": None}
    return known | ({} if user_id in NAMES else {"bot": True})


class Api(Platform):
    def __init__(self):
        super().__init__()
        self.gateway = Gateway(self, TOKEN)
        self.content_intent = True
        self.interactions_url = None
        self.permissions = VIEW | SEND | ATTACH | HISTORY | CREATE_THREADS | SEND_IN_THREADS
        self.roles = defaultdict(list, {BOT: [BOT_ROLE]})
        self.closed_dms = set()
        self.commands = []
        self.calls = []
        self.delay = 0
        """Seconds by which the event of the next message from a person is late."""
        self.nonces = {}
        """Clear it to make them lapse."""
        self.channels = {
            channel: {"id": channel, "type": kind, "name": name, "position": 0, "guild_id": GUILD}
            for channel, kind, name in ((GENERAL, 0, "general"), (OPS, 0, "ops"), (FORUM, 15, "help"))
        }
        self.history = defaultdict(dict)
        self.interactions = {}
        self._files = {}
        self._last_id = 0
        self._recent = defaultdict(list)
        for name, (method, path) in _ROUTES.items():
            self.app.router.add_route(method, f"/api/v10{path}", self._handle, name=name)
        self.app.router.add_get("/gateway", self.gateway.serve)
        self.app.router.add_get("/cdn/{file}", self._download)
        self.app.router.add_route("*", "/{rest:.*}", self._unknown)

    @property
    def gateway_url(self):
        return f"{self.url.replace('http', 'ws', 1)}/gateway"

    def new_id(self):
        self._last_id = max(self._last_id + 1, int((time.time() - self.behind) * 1000 - 1420070400000) << 22)
        return str(self._last_id)

    def membership(self, user_id):
        return {"user": user(user_id), "roles": self.roles[user_id], "joined_at": JOINED, "flags": 0}

    def greeting(self, session_id):
        ready = {"user": user(BOT), "guilds": [{"id": GUILD, "unavailable": True}], "session_id": session_id}
        yield "READY", ready | {"resume_gateway_url": self.gateway_url}
        roles = [
            {"id": GUILD, "name": "@everyone", "permissions": "0"},
            {"id": BOT_ROLE, "name": "Sayso", "permissions": str(self.permissions), "tags": {"bot_id": BOT}},
            {"id": STAFF_ROLE, "name": "staff", "permissions": "0"},
        ]
        guild = {"id": GUILD, "name": "Test", "unavailable": False, "roles": roles, "members": [self.membership(BOT)]}
        guild["channels"] = [c for c in self.channels.values() if c["type"] in (0, 15)]
        guild["threads"] = [c for c in self.channels.values() if c["type"] == 11 and not self._archived(c["id"])]
        yield "GUILD_CREATE", guild

    def dm_channel(self, user_id):
        known = [c for c in self.channels.values() if c["type"] == 1 and c["recipients"][0]["id"] == user_id]
        channel = known[0] if known else {"id": self.new_id(), "type": 1, "recipients": [user(user_id)]}
        return self.channels.setdefault(channel["id"], channel)["id"]

    def make_thread(self, thread_id, parent, name, owner):
        thread = {"id": thread_id, "type": 11, "name": name, "guild_id": GUILD, "parent_id": parent, "owner_id": owner}
        metadata = {"archived": False, "auto_archive_duration": 1440, "archive_timestamp": JOINED, "locked": False}
        self.channels[thread_id] = thread | {"message_count": 0, "member_count": 1, "thread_metadata": metadata}
        self.gateway.dispatch("THREAD_CREATE", self.channels[thread_id] | {"newly_created": True})
        if opening := self.history[parent].get(thread_id):
            reference = {"message_id": thread_id, "channel_id": parent, "guild_id": GUILD}
            self.post(thread_id, owner, "", type=21, message_reference=reference, referenced_message=opening)
        return self.channels[thread_id]

    def set_archived(self, thread_id, archived):
        now = datetime.fromtimestamp(time.time() - self.behind, UTC).isoformat()
        self.channels[thread_id]["thread_metadata"].update(archived=archived, archive_timestamp=now)
        self.gateway.dispatch("THREAD_UPDATE", self.channels[thread_id])

    def _archived(self, channel):
        return self.channels[channel].get("thread_metadata", {}).get("archived")

    def post(self, channel, author, content, /, **fields):
        """History holds a message without the guild, the member and the nonce that its event has."""
        if self._archived(channel):
            self.set_archived(channel, False)
        mentioned = dict.fromkeys(re.findall(r"<@!?(\d+)>", content)) if author != BOT else ()
        message = {"id": self.new_id(), "channel_id": channel, "author": user(author), "content": content, "type": 0}
        message |= {"timestamp": datetime.now(UTC).isoformat(), "edited_timestamp": None}
        message |= {"attachments": [], "embeds": [], "components": []}
        message |= {"mentions": [user(u) for u in mentioned], "mention_roles": re.findall(r"<@&(\d+)>", content)}
        message |= fields
        self.history[channel][message["id"]] = message
        self.channels[channel]["last_message_id"] = message["id"]
        in_guild = self._in_guild(message)
        if self.delay and author != BOT:
            asyncio.get_running_loop().call_later(
                self.delay, self.gateway.dispatch, "MESSAGE_CREATE", message | in_guild
            )
            self.delay = 0
        else:
            self.gateway.dispatch("MESSAGE_CREATE", message | in_guild)
        return message

    def change(self, message, **fields):
        """The event of a change holds the whole message."""
        message.update(fields)
        message["mentions"] = [user(u) for u in dict.fromkeys(re.findall(r"<@!?(\d+)>", message["content"]))]
        self.gateway.dispatch("MESSAGE_UPDATE", message | self._in_guild(message))

    def _in_guild(self, message):
        """What an event adds to a message in a server. A webhook is no member."""
        if "guild_id" not in self.channels[message["channel_id"]]:
            return {}
        member = {key: value for key, value in self.membership(message["author"]["id"]).items() if key != "user"}
        return {"guild_id": GUILD} | ({} if "webhook_id" in message else {"member": member})

    def attachment(self, name, media_type, data):
        file_id = self.new_id()
        self._files[file_id], url = data, f"{self.url}/cdn/{file_id}"
        described = {"id": file_id, "filename": name, "size": len(data), "url": url, "proxy_url": url}
        return described | {"content_type": media_type}

    def place_of(self, channel_id):
        channel = self.channels[channel_id]
        if channel["type"] == 1:
            return Place(channel["recipients"][0]["id"])
        return Place(channel["parent_id"], channel_id) if channel["type"] == 11 else Place(channel_id)

    def too_many(self, seconds):
        body = {"message": "You are being rate limited.", "retry_after": seconds, "global": False}
        return answer(body, 429, **{"Retry-After": str(seconds), "Via": "1.1 google"})

    def server_error(self):
        return answer({"message": "500: Internal Server Error", "code": 0}, 500)

    def posts(self, method, arguments):
        return method == "send" and "content" in arguments

    async def _unknown(self, request):
        self.refused.append(f"{request.method} {request.path}")
        return answer({"message": "404: Not Found", "code": 0}, 404)

    async def _download(self, request):
        if "Authorization" in request.headers:
            self.refused.append("the token was sent with a download")
        return web.Response(body=self._files[request.match_info["file"]])

    async def _handle(self, request):
        method, where = request.match_info.route.name, dict(request.match_info)
        if "token" not in where and request.headers.get("Authorization") != f"Bot {TOKEN}":
            return answer({"message": "401: Unauthorized", "code": 0}, 401)
        if request.content_type == "multipart/form-data":
            form = await request.post()
            arguments = json.loads(form["payload_json"]) | {"upload": form["files[0]"].file.read()}
        else:
            arguments = await request.json() if request.can_read_body else dict(request.query)
        self.calls.append((method, where, arguments))

        async def perform():
            try:
                if "channel" in where and where["channel"] not in self.channels:
                    raise Refusal(404, 10003, "Unknown Channel", expected=True)
                if self.flood_control and method in ("send", "edit") and self._flooded(method, where["channel"]):
                    self.refused.append(f"{method}: too fast")
                    return self.too_many(5)
                result = getattr(self, f"_{method}")(arguments, **where)
            except Refusal as refusal:
                if not refusal.expected:
                    self.refused.append(f"{method}: {refusal.message}")
                return answer({"message": refusal.message, "code": refusal.code}, refusal.status)
            if result is None:
                return web.Response(status=204)
            return answer(result, **self._budget(method, where.get("channel")))

        return await (self.intercept(method, arguments, perform) if self.intercept else perform())

    def _flooded(self, *bucket):
        """Five calls in a window of five seconds, which opens with the first."""
        calls = self._recent[bucket]
        if calls and calls[0] + 5 <= time.monotonic():
            calls.clear()
        calls.append(time.monotonic())
        return len(calls) > 5

    def _budget(self, *bucket):
        if not (calls := self._recent.get(bucket)):
            return {}
        left = {"Limit": 5, "Remaining": 5 - len(calls), "Reset-After": calls[0] + 5 - time.monotonic()}
        return {f"X-RateLimit-{name}": str(value) for name, value in (left | {"Bucket": bucket[0]}).items()}

    def _allowed(self, channel, permission):
        return "guild_id" not in self.channels[channel] or self.permissions & permission

    def _need(self, channel, permission):
        if not self._allowed(channel, permission):
            raise Refusal(403, 50013, "Missing Permissions", expected=True)

    def _me(self, _):
        return user(BOT)

    def _application(self, _):
        app = {"id": APPLICATION, "name": "Sayso", "description": "", "icon": None, "owner": user(next(iter(NAMES)))}
        app |= {"bot_public": False, "bot_require_code_grant": False, "verify_key": "0", "approximate_guild_count": 1}
        return app | {"flags": self.content_intent << 19, "interactions_endpoint_url": self.interactions_url}

    def _set_commands(self, commands):
        require(len({command["name"] for command in commands}) == len(commands) <= 100, "commands")
        for named in (*commands, *(option for command in commands for option in command["options"])):
            require(re.fullmatch("[-_a-z0-9]{1,32}", named["name"]) and 1 <= len(named["description"]) <= 100, named)
        self.commands = commands
        return commands

    def _open_dm(self, arguments):
        require(arguments["recipient_id"] in NAMES, "recipient_id")
        return self.channels[self.dm_channel(arguments["recipient_id"])]

    def _member(self, _, user):
        return self.membership(user)

    def _channel(self, _, channel):
        return self.channels[channel]

    def _edit_channel(self, arguments, channel):
        require(arguments == {"archived": False}, arguments)
        self.set_archived(channel, False)
        return self.channels[channel]

    def _archived_threads(self, query, channel):
        self._need(channel, HISTORY)
        limit = int(query.get("limit", 50))
        require(2 <= limit <= 100 and query.keys() <= {"before", "limit"}, query)
        threads = [c for c in self.channels.values() if c.get("parent_id") == channel and self._archived(c["id"])]
        dated = {thread["thread_metadata"]["archive_timestamp"]: thread for thread in threads}
        found = [dated[at] for at in sorted(dated, reverse=True) if at < query.get("before", "9999")]
        return {"threads": found[:limit], "members": [], "has_more": len(found) > limit}

    def _typing(self, _, channel):
        return None

    def _history(self, query, channel):
        limit = int(query.get("limit", 50))
        require(1 <= limit <= 100 and not {"before", "after"} <= query.keys(), query)
        after, before = int(query.get("after", 0)), int(query.get("before", 2**63))
        found = [m for m in self.history[channel].values() if after < int(m["id"]) < before]
        return (found[:limit] if "after" in query else found[-limit:])[::-1] if self._allowed(channel, HISTORY) else []

    def _message(self, _, channel, message):
        if message not in self.history[channel]:
            raise Refusal(404, 10008, "Unknown Message", expected=True)
        return self.history[channel][message]

    def _send(self, arguments, channel):
        require(arguments.keys() <= _CONTENT | {"nonce", "enforce_nonce", "attachments", "upload"}, list(arguments))
        require(len(arguments.get("nonce", "")) <= 25, "nonce")
        place = self.place_of(channel)
        if self.channels[channel]["type"] == 15:
            raise Refusal(400, 50008, "Cannot send messages in a non-text channel")
        if place.chat in self.closed_dms:
            raise Refusal(403, 50007, "Cannot send messages to this user", expected=True)
        self._need(channel, VIEW)
        self._need(channel, SEND_IN_THREADS if place.thread else SEND)
        if self.channels[channel].get("thread_metadata", {}).get("locked"):
            raise Refusal(403, 160005, "Thread is locked", expected=True)
        if arguments.get("enforce_nonce") and arguments["nonce"] in self.nonces:
            return self._message(None, *self.nonces[arguments["nonce"]])
        shown = Message("", place, "")
        if "upload" in arguments:
            self._need(channel, ATTACH)
            if len(arguments["upload"]) > 10 * 2**20:
                raise Refusal(413, 40005, "Request entity too large")
            shown.files = {arguments["attachments"][0]["filename"]: arguments["upload"]}
            shown.pictures = [name for name in shown.files if re.search(r"\.(png|jpe?g|gif|webp)$", name, re.I)]
        self._show(shown, arguments)
        files = [self.attachment(name, "application/octet-stream", data) for name, data in shown.files.items()]
        content = arguments.get("content", "").strip()
        message = self.post(channel, BOT, content, components=arguments.get("components", []), attachments=files)
        shown.id, self.nonces[arguments.get("nonce")] = message["id"], (channel, message["id"])
        self.sent.append(shown)
        return message

    def _own(self, channel, message):
        self._message(None, channel, message)
        if self._archived(channel):
            raise Refusal(400, 50083, "Thread is archived", expected=True)
        if not (own := [shown for shown in self.sent if shown.id == message]):
            raise Refusal(403, 50005, "Cannot edit a message authored by another user")
        return own[0]

    def _edit(self, arguments, channel, message):
        require(arguments.keys() <= _CONTENT, list(arguments))
        shown, stored = self._own(channel, message), self.history[channel][message]
        self._show(shown, {"components": stored["components"], "flags": shown.raw.get("flags", 0)} | arguments)
        shown.edits += 1
        stored.update(content=arguments["content"].strip(), components=shown.raw["components"])
        return stored

    def _delete(self, _, channel, message):
        self.sent.remove(self._own(channel, message))
        del self.history[channel][message]

    def _show(self, shown, arguments):
        content, rows = arguments.get("content", ""), arguments.get("components", [])
        if not (content.strip() or shown.files):
            raise Refusal(400, 50006, "Cannot send an empty message")
        require(len(content.encode("utf-16-le")) <= 4000, "content must be 2000 or fewer in length")
        buttons = [button for row in rows for button in row["components"]]
        require(len(rows) <= 5 and all(1 <= len(row["components"]) <= 5 for row in rows), "rows")
        require(all(1 <= len(b["label"]) <= 80 and 1 <= len(b["custom_id"]) <= 100 for b in buttons), "buttons")
        require(len({button["custom_id"] for button in buttons}) == len(buttons), "custom_id is duplicated")
        seen = read(content)
        shown.text, shown.code, shown.raw = seen.text, seen.code, arguments
        shown.buttons = {button["label"]: button["custom_id"] for button in buttons}
        if arguments.get("allowed_mentions") != {"parse": []}:
            shown.pings += re.findall(r"@everyone|@here|<@[!&]?\d+>", content)
        shown.unfurls |= bool(seen.links) and not arguments.get("flags", 0) & 4

    def _start_thread(self, arguments, channel, message):
        self._need(channel, CREATE_THREADS)
        self._message(None, channel, message)
        if self.channels[channel]["type"] != 0:
            raise Refusal(400, 50024, "Cannot execute action on this channel type")
        require(arguments["name"].strip() and len(arguments["name"].encode("utf-16-le")) <= 200, "name")
        if message in self.channels:
            raise Refusal(400, 160004, "A thread has already been created for this message", expected=True)
        return self.make_thread(message, channel, arguments["name"], BOT)

    def _callback(self, arguments, interaction, token):
        state = self.interactions[token]
        if state["response"]:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        require(
            state["id"] == interaction and arguments["type"] in ((4, 5, 6, 7) if state["click"] else (4, 5)), "type"
        )
        state["response"] = arguments

    def _follow_up(self, arguments, token):
        require(arguments["flags"] & 64, "an answer to a click must be private")
        return self._tell(arguments, token)

    def _edit_response(self, arguments, token):
        require(self.interactions[token]["response"] == {"type": 5, "data": {"flags": 64}}, "no private response")
        return self._tell(arguments, token)

    def _tell(self, arguments, token):
        if not self.interactions[token]["response"]:
            raise Refusal(404, 10015, "Unknown Webhook")
        self._show(told := Message(self.new_id(), Place(""), ""), arguments)
        require(not (told.pings or told.unfurls), "a private answer pings or unfurls")
        self.interactions[token]["told"] = told.text
        return {"id": told.id}
