"""How long drafts are kept, and what erasing a session or a person does to them."""

import json

import pytest

from tests.drafting import make_repository
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.telegram import NAMES
from tests.workbench import alive, unique_sleep

DAY = 86400


def holding(daemon, word):
    """Whether any file of a draft or of a `/tmp` has the word."""
    files = (path for path in (daemon.home / "drafts").rglob("*") if path.is_file())
    return any(word.encode() in path.read_bytes() for path in files)


async def listed(daemon):
    return {row["chat"]: row for row in json.loads((await daemon.cli("sessions", "list", "--json")).out)}


@pytest.mark.slow
async def test_a_waiting_draft_and_its_session_stay_and_the_rest_expires(drafting, telegram):
    daemon, group = drafting.daemon, telegram.group()
    await daemon.start()
    await drafting.turn("echo apples > dropped.txt; echo pears > /tmp/note", place=group)
    await drafting.decide("Deny", group)
    await drafting.turn("mkdir __pycache__; echo quinces > __pycache__/spent.pyc", place=group)
    await drafting.turn("echo plums > waiting.txt; echo figs > /tmp/note")
    await drafting.command("/stop")  # With no card left, only the draft itself can keep the session.
    assert not drafting.cards()

    assert "1 conversation with a waiting draft" in await drafting.command("/forget history")
    sessions = await listed(daemon)
    assert sorted(row["draft"] for row in sessions.values()) == ["", "waiting"]
    assert "waiting" in (await daemon.cli("sessions", "list")).out
    (waiting,) = (row["id"] for row in sessions.values() if row["draft"])
    assert "has a waiting draft" in (await daemon.cli("sessions", "delete", waiting, "--yes")).err
    await daemon.kill()
    drafts = daemon.home / "drafts"
    leftovers = [drafts / ".sayso-trial-a", *(path.with_name("spent") for path in drafts.glob("*/tmp"))]
    for leftover in leftovers:
        (leftover / "closed").mkdir(parents=True)
        (leftover / "closed").chmod(0)

    daemon.move_clock(30 * DAY)  # A leap of the clock counts only once it has stood for a week.
    assert "Nothing is old enough" in (await daemon.cli("sessions", "prune")).out
    daemon.move_clock(38 * DAY)
    assert "dropped drafts: 1, /tmp folders: 1" in (await daemon.cli("sessions", "prune")).out
    assert not [word for word in ("apples", "pears", "quinces") if holding(daemon, word)]
    assert not any(leftover.exists() for leftover in leftovers)
    daemon.configure(retention={"sessions": "1h"})
    assert "sessions: 1" in (await daemon.cli("sessions", "prune")).out
    assert [row["id"] for row in (await listed(daemon)).values()] == [waiting]

    await daemon.start()
    assert await drafting.turn("cat waiting.txt /tmp/note") == ["plums\nfigs"]
    await drafting.command("/draft discard")
    question = await drafting.command("/forget history")
    assert "Their dropped drafts and the files in their /tmp go too." in question
    await telegram.click(telegram.messages()[-1], "Erase")
    await telegram.reply("conversations: erased")
    assert not [*drafts.iterdir(), *daemon.home.glob("locks/draft-*"), *daemon.home.glob("locks/erasing-*")]


async def test_a_draft_on_another_branch_waits_only_while_it_has_work(drafting):
    async def state():
        (session,) = (await listed(drafting.daemon)).values()
        return session["draft"]

    make_repository(drafting.workspace, {"notes.txt": "one\n"})
    await drafting.daemon.start()
    await drafting.turn("git checkout -qb other && echo two >> notes.txt && git commit -qam Two")
    await drafting.decide()
    assert await state() == ""
    await drafting.turn("echo three >> notes.txt")
    assert await state() == "waiting"


@pytest.mark.slow
async def test_what_a_process_is_using_stays_until_its_session_is_erased(drafting, telegram):
    daemon = drafting.daemon
    server = unique_sleep()
    command = unique_sleep()
    await daemon.start()
    await drafting.turn("echo figs > /tmp/note", ("process", {"action": "start", "command": server}))
    for days in (30, 38):
        daemon.move_clock(days * DAY)
        assert (await daemon.cli("sessions", "prune")).code == 0
    assert holding(daemon, "figs")

    daemon.move_clock(0)
    await telegram.say(do("shell", command=f"echo plums > new.txt; {command}"))
    await until(lambda: alive(command))
    (session,) = (await listed(daemon)).values()
    erased = await daemon.cli("sessions", "delete", session["id"], "--yes", "--force")
    assert "These go too (waiting drafts: 1, /tmp folders: 1)." in erased.out
    assert not alive(server)
    assert not alive(command)
    assert not holding(daemon, "figs")
    assert await drafting.turn("ls; find /tmp -type f -name note") == ["(no output)"]
    stored = daemon.query("SELECT data FROM journal UNION ALL SELECT data FROM inbox")
    assert not [row for (row,) in stored if server in row or command in row]


async def test_erasing_a_person_takes_their_drafts_and_spares_the_work_of_others(drafting, telegram):
    daemon, group, member = drafting.daemon, telegram.group(), telegram.member
    server = unique_sleep()
    await daemon.start(agents={"main": {"workspace": None}})
    private = {"user": member, "place": telegram.dm(member)}
    await drafting.turn("echo apples > dropped.txt; echo pears > /tmp/note", **private)
    await drafting.command("/draft discard", **private)
    await drafting.turn("echo plums > waiting.txt", ("process", {"action": "start", "command": server}), **private)
    await drafting.turn("echo quinces > alone.txt", user=member, place=group)
    await drafting.command("/draft discard", user=member, place=group, mention=True)
    await drafting.turn("echo figs > theirs.txt", user=member, place=group)
    await drafting.turn("echo dates > owners.txt", place=group)

    erased = await daemon.cli("people", "erase", telegram.id_of(member), "--yes")
    assert erased.code == 0, erased
    rows = [" ".join(line.split()) for line in erased.out.splitlines()]
    for kind in ("waiting drafts", "dropped drafts", "/tmp folders", "drafts in shared sessions with only their work"):
        assert f"{kind} 1" in rows
    assert "In drafts that have others' work too, their changes" in erased.out
    assert not alive(server)
    assert not [word for word in ("apples", "pears", "plums", "quinces", NAMES[member]) if holding(daemon, word)]

    await drafting.command("/draft apply", place=group, mention=True)
    await drafting.decide(place=group)
    assert not list(daemon.home.glob(f"instances/main/*{member}*"))
    assert sorted(path.name for path in daemon.workspace(telegram.id_of(group.chat)).iterdir()) == [
        "owners.txt",
        "theirs.txt",
    ]
