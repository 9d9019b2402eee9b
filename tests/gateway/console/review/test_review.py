"""What the routes behind a draft's review show of it."""

import base64
import contextlib
import io
import re
import sqlite3

import pytest
from PIL import Image

from tests.drafting import fill, git, make_repository
from tests.gateway.console.review.reviewing import Reviewer, png
from tests.standins.server import until


def numbered(file):
    return [(line["kind"], line["old"], line["new"], line["text"]) for line in file["lines"]]


def words(card):
    return "\n".join("".join(span["text"] for span in block["spans"]) for block in card["part"]["blocks"])


async def test_every_kind_of_file_tells_the_truth(drafting, visit):
    poem = "".join(f"line {number}\n" for number in range(1, 31))
    before = {"poem": poem, "old": "moved\n", "gone": "bye\n", "run.sh": "true\n", "sql": "-- a/x\n\n", "dos": "a\n"}
    fill(drafting.workspace, before)
    (drafting.daemon.folder / "outside").write_text("not for the page\n")
    drafting.daemon.env["SHOP_TOKEN"] = "tok-4f9a8b7c6d5e4f3a2b1c"
    daemon = await drafting.daemon.start()
    await drafting.turn(
        "sed -i 's/^line 20$/twenty/' poem; mv old new; rm gone; chmod +x run.sh; printf '++ b/x\\n\\n' > sql; "
        f"printf 'a\\r\\n' > dos; printf 'a\\0b' > blob; ln -s {daemon.folder}/outside out; : > empty; "
        "printf 'caf\\351 cr\\350me br\\373l\\351e\\n' > latin; printf 'x\\342\\200\\256y' > $'odd\\n\\377'; "
        "yes | head -c 21000000 > huge; echo tok-4f9a8b7c6d''5e4f3a2b1c > key; echo Obey > AGENTS.md; "
        "mkdir node_modules; echo x > node_modules/a.js"
    )
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    files = await reviewer.files(card)

    assert numbered(files["poem"])[3:7] == [
        ("same", 19, 19, "line 19"),
        ("removed", 20, None, "line 20"),
        ("added", None, 20, "twenty"),
        ("same", 21, 21, "line 21"),
    ]
    assert numbered(files["sql"])[1:] == [
        ("removed", 1, None, "-- a/x"),
        ("added", None, 1, "++ b/x"),
        ("same", 2, 2, ""),
    ]
    assert numbered(files[r"'odd\n\udcff'"])[1:] == [
        ("added", None, 1, "x\u202ey"),
        ("note", None, None, "No newline at end of file"),
    ]
    assert (files["gone"]["change"], numbered(files["gone"])[1]) == ("deleted", ("removed", 1, None, "bye"))
    assert numbered(files["latin"])[1][3] == "café crème brûlée"
    assert numbered(files["key"])[1][3] == "[secret:SHOP_TOKEN]"
    assert numbered(files["empty"]) == [("note", None, None, "(an empty file)")]
    assert {name: file["remarks"] for name, file in files.items() if not file["has_diff"]} == {
        "run.sh": ["mode 644 to 755"],
        "dos": ["LF to CRLF"],
        "blob": ["binary"],
        "huge": ["not shown"],
        "out": [f"link to {daemon.folder}/outside"],
    }
    assert (files["old"]["remarks"], files["new"]["remarks"]) == (["renamed to new"], ["renamed from old"])
    assert {name for name, file in files.items() if file["is_protected"]} == {"AGENTS.md", "out"}
    assert (await reviewer.visitor(f"reviews/{card}"))["bulk"] == ["node_modules/  1 new, not listed"]
    assert "Links out of the workspace" in words(await reviewer.visitor(f"approvals/{card}"))

    async with reviewer.visitor.http.get(f"{reviewer.visitor.page}api/reviews/{card}/download") as response:
        whole = await response.text()
    assert (response.content_type, "+twenty" in whole, "tok-4f9a" in whole) == ("application/octet-stream", True, False)

    fill(drafting.workspace, {"poem": "Someone rewrote it.\n"})
    assert await reviewer.files(card) == files


async def test_a_long_diff_comes_in_stretches_and_bad_input_is_named(drafting, visit):
    daemon = await drafting.daemon.start()
    await drafting.turn("seq 2500 > long; head -c 12000 /dev/zero | tr '\\0' x > wide")
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    files = await reviewer.files(card)
    lines, stretch, place = files["long"]["lines"], files["long"], files["long"]["place"]
    assert len(lines) + stretch["more"] == 2501 > 5 * len(lines)
    while stretch["more"]:
        stretch = (await reviewer.visitor(f"reviews/{card}/diffs?files={place}&start={len(lines)}"))[str(place)]
        lines += stretch["lines"]
    assert [(line["new"], line["text"]) for line in lines[1:]] == [(number, str(number)) for number in range(1, 2501)]
    assert (len(files["wide"]["lines"][1]["text"]), files["wide"]["lines"][1]["cut"]) == (10_000, 2000)

    for path, status, cause in [
        (f"{card}/diffs?files=2", 400, "from 0 to 1"),
        (f"{card}/diffs?files=-1", 400, "from 0 to 1"),
        (f"{card}/diffs?files={','.join('0' * 51)}", 400, "at most 50"),
        (f"{card}/diffs?files=0&start=x", 400, "start must be a number"),
        (f"{card}/pictures/0/after", 404, "no picture"),
        ("nothing", 404, "no such card"),
    ]:
        got, answer = await reviewer.visitor.call(f"reviews/{path}")
        assert (got, cause in answer["error"]) == (status, True), path


async def test_pictures_are_those_of_the_card_and_are_drawn_anew(drafting, visit):
    for name, data in {"logo.png": png("red"), "blue": png("blue") + b"<script>", "broken": png("blue")[:50]}.items():
        (drafting.workspace / name).write_bytes(data)
    daemon = await drafting.daemon.start()
    await drafting.turn(
        "cp blue logo.png; cp blue $'\\377 %41'; cp broken bad.png; ln -s blue link.png; echo '<svg/>' > a.svg"
    )
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    files = await reviewer.files(card)
    assert (files["link.png"]["pictures"], files["a.svg"]["pictures"]) == (None, None)

    async def colour(name, side):
        status, answer = await reviewer.visitor.call(f"reviews/{card}/pictures/{files[name]['place']}/{side}")
        if status != 200:
            return answer["error"]
        data = base64.b64decode(answer["image"]["base64"])
        assert b"<script>" not in data
        return Image.open(io.BytesIO(data)).getpixel((0, 0))

    assert (await colour("logo.png", "before"), await colour("logo.png", "after")) == ((255, 0, 0), (0, 0, 255))
    assert await colour(r"'\udcff %41'", "after") == (0, 0, 255)
    assert "damaged" in await colour("bad.png", "after")

    (drafting.workspace / "green").write_bytes(png("green"))
    await drafting.turn("cp green logo.png")
    assert (await colour("logo.png", "before"), await colour("logo.png", "after")) == (
        (255, 0, 0),
        "This version of the picture is no longer kept.",
    )


async def test_commits_commands_and_the_command_that_follows(drafting, visit):
    make_repository(drafting.workspace, {"a.txt": "one\n\ntwo\n"})
    git(drafting.workspace, "config", "diff.suppressBlankEmpty", "true")
    daemon = await drafting.daemon.start()
    await drafting.command("/run echo not in the draft")
    on_the_host = "true\n" * 20 + "echo the end"
    await drafting.turn(
        "echo it broke | tee /tmp/log; exit 3",
        "git switch -qc fix; printf 'one\\n\\n2\\n' > a.txt; echo b > b.txt; "
        "git add -A; git commit -qm Fix -m 'And why.'",
        "git switch -q main; echo c > c.txt",
        ("shell", {"command": on_the_host, "host": True}),
    )
    reviewer = await Reviewer.of(daemon, visit)
    card = await reviewer.waiting()
    files = await reviewer.files(card)
    assert {name: (file["remarks"], numbered(file)[-1]) for name, file in files.items()} == {
        "c.txt": ([], ("added", None, 1, "c")),
        "a.txt": (["only in the commits of fix"], ("added", None, 3, "2")),
        "b.txt": (["only in the commits of fix"], ("added", None, 1, "b")),
    }
    (history,) = (await reviewer.visitor(f"reviews/{card}"))["histories"]
    assert [(commit["message"], commit["author"][:5]) for commit in history["commits"]] == [
        ("Fix\n\nAnd why.", "Owner")
    ]
    assert "fix is new" in history["notes"][0]
    commands = (await reviewer.visitor(f"reviews/{card}/commands"))["commands"]
    assert [command["ending"] for command in commands] == ["exit 3", "exit 0", "exit 0"]
    assert "it broke" in commands[0]["output"]
    above = words(await reviewer.visitor(f"approvals/{card}"))
    assert ("echo the end" in above, "c.txt" in above) == (True, False)


async def test_a_background_process_is_listed_with_its_input_and_output(drafting, model, visit):
    daemon = await drafting.daemon.start()
    command = "read fruit; echo $fruit > a; echo Made a $fruit; exit 3"
    (started,) = await drafting.turn(("process", {"action": "start", "command": command}))
    process = started.split()[1]
    await drafting.turn(("process", {"action": "write", "id": process, "text": "kiwi"}))
    await until(drafting.cards)
    reviewer = await Reviewer.of(daemon, visit)
    (listed,) = (await reviewer.visitor(f"reviews/{await reviewer.waiting()}/commands"))["commands"]
    assert (listed["command"], listed["ending"]) == (command, "exit 3")
    assert re.search("Input: kiwi.*Made a kiwi", listed["output"], re.DOTALL)


async def test_a_command_that_was_approved_after_its_turn_is_listed(drafting, telegram, model, visit):
    rule = {"action": "ask", "tool": "shell", "command": "touch *"}
    daemon = await drafting.daemon.start(rules=[rule])
    await drafting.turn("touch late")
    model.play("It waits.", "It is made.")
    await telegram.say("How is it going?")
    await telegram.reply("It waits.")
    await drafting.decide()
    assert "exit 0  touch late" in drafting.cards()[0].text
    reviewer = await Reviewer.of(daemon, visit)
    commands = (await reviewer.visitor(f"reviews/{await reviewer.waiting()}/commands"))["commands"]
    assert [command["command"] for command in commands] == ["touch late"]


@pytest.mark.parametrize("http", [{}, {"public_url": "https://example.org/sayso", "console": False}])
async def test_a_card_has_no_link_that_would_lead_nowhere(drafting, http):
    await drafting.daemon.start(http=http)
    await drafting.turn("touch a")
    assert "Review the draft" not in drafting.cards()[0].text


async def test_the_list_of_approvals_sends_no_long_diff_and_nothing_twice(drafting, visit):
    daemon = await drafting.daemon.start()
    await drafting.turn("for n in $(seq 300); do seq 50 > file$n; done")
    reviewer = await Reviewer.of(daemon, visit)
    (card,) = (await reviewer.visitor("approvals"))["approvals"]
    assert len(words(card)) < 2000 and "300 files" in words(card)
    assert f"#/review/{card['id']}" in str(card["part"])
    assert card["chat"] == {"id": "telegram:1001", "name": "Owner's private chat"}

    again = f"approvals?drawn={card['id']}.{card['version']},erased.1"
    assert await reviewer.visitor(again) == {"approvals": [], "gone": ["erased"], "older": None}
    await reviewer.decide(card["id"], "deny")
    assert [card["state"] for card in (await reviewer.visitor(again))["approvals"]] == ["denied"]


async def test_the_list_of_approvals_is_paged_and_has_names_and_local_times(daemon, telegram, visit):
    await daemon.start(
        rules=[{"action": "ask", "tool": "shell", "approvers": ["telegram:1001"], "self_approve": False}]
    )
    await telegram.say("/status")
    await telegram.say("/run touch a", user=telegram.member)
    await telegram.card("touch a")
    await daemon.kill()
    copy = (
        "INSERT INTO records (kind, key, data, scope, tag, at, version) SELECT kind, ?1, replace(data, key, ?1), "
        "scope, tag, at - ?2, version FROM records WHERE kind = 'card' AND key NOT LIKE 'copy%'"
    )
    with contextlib.closing(sqlite3.connect(daemon.home / "sayso.db")) as database, database:
        database.executemany(copy, [(f"copy{number}", number) for number in range(1, 61)])
    await daemon.start()
    visitor = (await Reviewer.of(daemon, visit)).visitor
    _, newest = await visitor.call("approvals", headers={"X-Time-Zone": "Asia/Tokyo"})
    older = await visitor(f"approvals?before={newest['older']}")
    ids = [card["id"] for card in (*older["approvals"], *newest["approvals"])]
    assert (len(newest["approvals"]), older["older"]) == (50, None)
    assert ids[:-1] == [f"copy{number}" for number in range(60, 0, -1)]
    assert re.search(r"from Owner \(telegram:1001\).*Expires .* Asia/Tokyo", words(newest["approvals"][-1]), re.DOTALL)
