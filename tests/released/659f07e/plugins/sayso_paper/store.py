"""A store in one JSON file, with no SQL. A commit replaces the whole file, and `search` knows only Latin words."""

import fcntl
import json
import re
import time
from dataclasses import replace
from pathlib import Path

from sayso import Codec, Conflict, journal_types
from sayso import store_types as op

ENTRY, INPUT = Codec(journal_types.Entry), Codec(journal_types.Input)
SESSION, SEND = Codec(journal_types.Session), Codec(op.Send)
TABLES = ("sessions", "inbox", "outbox", "claims", "records", "counters")


async def open_store(url, env):
    return FileStore(Path(url.removeprefix("paper://")))


class NoVectors:
    async def insert(self, model, embeddings):
        pass

    async def query(self, model, instance, vector, limit=10):
        return []

    async def delete(self, session=None):
        pass


class FileStore:
    vectors = NoVectors()

    def __init__(self, path):
        self._path = path

    def _read(self):
        return json.loads(self._path.read_text()) if self._path.exists() else {table: {} for table in TABLES}

    async def commit(self, ops):
        with self._path.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            data = self._read()
            for change in ops:
                apply(data, change, time.time())
            draft = self._path.with_suffix(".new")
            draft.write_text(json.dumps(data))
            draft.replace(self._path)

    async def claimed(self, key):
        return key in self._read()["claims"]

    async def session(self, session_id):
        row = self._read()["sessions"].get(session_id)
        return session_of(row) if row else None

    async def sessions(self, *, instance=None, address=None, until=None, limit=100):
        found = [
            session
            for session in map(session_of, self._read()["sessions"].values())
            if instance in (None, session.instance)
            and (address is None or (session.address and session.address.key == address.key))
            and (until is None or session.updated < until)
        ]
        return sorted(found, key=lambda session: -session.updated)[:limit]

    async def journal(self, session_id, start=None, limit=None):
        row = self._read()["sessions"].get(session_id, {"journal": [], "start": 0})
        numbered = list(enumerate(row["journal"]))[row["start"] if start is None else start :]
        return [(seq, ENTRY.load(text)) for seq, text in numbered[:limit]]

    async def inbox(self, session_id):
        rows = self._read()["inbox"].items()
        return [op.InboxRow(k, INPUT.load(row["data"]), row["due"]) for k, row in rows if row["session"] == session_id]

    async def due(self, after, until):
        data = self._read()
        rows = [row for row in data["inbox"].values() if row["due"] <= until and (after is None or row["due"] > after)]
        busy = [key for key, row in data["sessions"].items() if row["busy"] and after is None]
        return list(dict.fromkeys([*(row["session"] for row in rows), *busy]))

    async def next_due(self, after):
        return min((row["due"] for row in self._read()["inbox"].values() if row["due"] > after), default=None)

    def _sends(self):
        rows = self._read()["outbox"].values()
        return [op.OutboxRow(SEND.load(row["data"]), row["parts"], row["error"], row["at"]) for row in rows]

    async def lanes(self, platform):
        waiting = [row.send.address for row in self._sends() if not row.error]
        return list({address.key: address for address in waiting if address.platform == platform}.values())

    async def outbox(self, address, limit=20):
        return [row for row in self._sends() if row.send.address.key == address.key and not row.error][:limit]

    async def failed_sends(self, limit=100):
        return [row for row in reversed(self._sends()) if row.error][:limit]

    async def record(self, kind, key):
        row = self._read()["records"].get(f"{kind} {key}")
        return op.Record(**row) if row else None

    async def records(self, kind, *, scope=None, tag=None, since=None, until=None, limit=None):
        found = [
            op.Record(**row)
            for row in self._read()["records"].values()
            if row["kind"] == kind
            and scope in (None, row["scope"])
            and tag in (None, row["tag"])
            and (since is None or row["at"] >= since)
            and (until is None or row["at"] < until)
        ]
        return sorted(found, key=lambda record: -record.at)[:limit][::-1]

    async def counters(self, prefix):
        return {key: amount for key, amount in self._read()["counters"].items() if key.startswith(prefix)}

    async def _spoken(self, instance):
        return [
            op.Hit(session.id, seq, entry)
            for session in await self.sessions(instance=instance, limit=None)
            for seq, entry in reversed(await self.journal(session.id, 0))
            if isinstance(entry, journal_types.Said | journal_types.Reply) and entry.text
        ]

    async def search(self, instance, query, limit=10):
        return [hit for hit in await self._spoken(instance) if words(query) & words(hit.entry.text)][:limit]

    async def reindex(self):
        return len(await self._spoken(None))

    async def close(self):
        pass


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def session_of(row):
    return replace(SESSION.load(row["data"]), updated=row["updated"])


def require(condition):
    if not condition:
        raise Conflict


def apply(data, change, now):
    sessions, inbox, outbox, claims, records, counters = (data[table] for table in TABLES)
    match change:
        case op.Claim(key):
            require(key not in claims)
            claims[key] = now
        case op.Open(session):
            row = {"data": SESSION.dump(session), "updated": now, "busy": False, "start": 0, "journal": []}
            sessions.setdefault(session.id, row)
        case op.Append(session, seq, entries, busy):
            require(session in sessions and len(sessions[session]["journal"]) == seq)
            sessions[session].update(busy=busy, updated=now)
            for entry in entries:
                sessions[session]["journal"].append(ENTRY.dump(entry))
                if isinstance(entry, journal_types.Summary):
                    sessions[session]["start"] = entry.start
        case op.Ingest(session, value, due, key, batch):
            for row in inbox.values():
                if batch and (row["session"], row["batch"]) == (session, batch) and row["due"] > now:
                    row["due"] = due
            inbox.setdefault(key, {"session": session, "batch": batch, "due": due, "data": INPUT.dump(value)})
        case op.Take(key, required):
            require(inbox.pop(key, None) or not required)
        case op.Send(_, _, session, key):
            outbox.setdefault(key, {"session": session, "data": SEND.dump(change), "parts": 0, "error": "", "at": now})
        case op.Sending(key, parts, error):
            if key in outbox:
                outbox[key].update(parts=max(parts, outbox[key]["parts"]), error=error)
        case op.Sent(key):
            outbox.pop(key, None)
        case op.Put(record, expect):
            name = f"{record.kind} {record.key}"
            version = records[name]["version"] if name in records else 0
            require(expect in (None, version))
            fields = ("kind", "key", "data", "scope", "tag", "at")
            records[name] = {field: getattr(record, field) for field in fields} | {"version": version + 1}
        case op.Delete(kind, key):
            records.pop(f"{kind} {key}", None)
        case op.Count(key, amount):
            counters[key] = counters.get(key, 0) + amount
        case op.Erase(session, unused_since):
            erase(data, session, unused_since)
        case op.Prune(before):
            data["claims"] = {key: at for key, at in claims.items() if at >= before}
        case _:
            raise TypeError(f"This store doesn't know {change!r}.")


def erase(data, session, unused_since):
    row = data["sessions"].pop(session, None)
    if unused_since is not None:
        require(row and row["updated"] <= unused_since and not row["busy"])
        waiting = [*data["inbox"].values(), *(send for send in data["outbox"].values() if not send["error"])]
        require(all(other["session"] != session for other in waiting))
    for table, column in (("inbox", "session"), ("outbox", "session"), ("records", "scope")):
        data[table] = {key: other for key, other in data[table].items() if other[column] != session}
