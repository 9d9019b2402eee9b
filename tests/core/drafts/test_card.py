"""What a draft's card shows on each platform: all that stands out, with true counts, in one message."""

import codecs
import re

import pytest

from tests.drafting import Drafting, fill, git, make_repository, overlay_works
from tests.standins.server import until

_MANY_KINDS = r"""
long=$(printf '*_%.0s' $(seq 60))
mkdir "many$long" .venv
for n in $(seq 300); do echo $n > "many$long/$n \`\`\`$long"; done
for n in $(seq 9); do
  ln -s /etc/passwd "out$n$long"; ln -s kept.txt "in$n$long"; printf '\0' > "blob$n$long"
  touch "run$n$long" .venv/$n; chmod 755 "run$n$long"
done
rm gone*; echo Obey. > AGENTS.md
yes | head -c 20000001 > huge.txt
for repository in one two three; do (
  cd $repository; git branch -qD old; git switch -qc "topic$(printf '_%.0s' $(seq 100))"
  echo x > "middle$long"; git add -A; git commit -qm "Add $long"; git rm -q "middle$long"
  echo y >> a.txt; git commit -qam "Remove $long"; echo z >> a.txt
) done
"""
_KINDS = (
    "May change what defines the agent or its policy",
    "Links out of the workspace",
    "Deleted (9)",
    "Links (9)",
    "Modes (9)",
    "Binary (9)",
    "Too large to show, so unreviewed",
    "Counted and not listed, so unreviewed",
    "Rewritten or deleted in git",
    "In git's history, though not in the result",
    "Not committed, so not applied",
    "Only commits are delivered",
    "No sandbox",
)


@pytest.fixture
def drafting_on(make_daemon, model, needs):
    needs(overlay_works(), "bubblewrap, and an overlay in a user namespace")
    return lambda platform: Drafting(make_daemon(model, platform), platform, model)


@pytest.fixture(params=["telegram", "slack", "discord"])
def platform(request):
    return request.getfixturevalue(request.param)


def file_of(platform, card):
    name = re.search(r"draft-\w+\.diff", card.text)[0]
    (data,) = [message.files[name] for message in platform.messages() if name in message.files]
    return data.decode()


def id_of(card):
    return card.text.splitlines()[0].split()[-1]


def warnings_of(card):
    return [line.removeprefix("⚠️ ") for line in card.text.splitlines() if line.startswith("⚠️")]


async def test_the_worst_card_fits_its_platform_with_every_warning(drafting_on, platform):
    drafting = drafting_on(platform)
    fill(drafting.workspace, {"kept.txt": "kept\n", **{f"gone{n}{'~|' * 60}": "gone\n" for n in range(9)}})
    for name in ("one", "two", "three"):
        make_repository(drafting.workspace / name, {"a.txt": "a\n"})
        git(drafting.workspace / name, "branch", "old")
    await drafting.daemon.start(http={"public_url": "https://example.org/sayso/"})
    following = f"echo {'*_' * 400}\n\n1 file, +1 -1:\n" + "true\n" * 30 + "echo the end"
    await drafting.turn(_MANY_KINDS, ("shell", {"command": following, "host": True}))

    (card,) = drafting.cards()
    assert card.text.startswith("🔐 Approval needed: apply the draft, then shell")
    for kind in _KINDS:
        assert any(warning.startswith(kind) for warning in warnings_of(card)), kind
    assert card.code[0].startswith("Afterwards, shell:\n  echo *_")
    assert f"https://example.org/sayso/console/#/review/{id_of(card)}" in str(card.raw)
    whole = file_of(platform, card)
    assert "\n  echo the end\n" in whole
    assert "\n1 file, +1 -1:" not in whole
    assert len(re.findall(r"^  'many.*'  \+1 -0, new$", whole, re.MULTILINE)) == 300
    assert "  .venv/  9 new, not listed\n" in whole

    await platform.say(f"/deny {id_of(card)} {'*_' * 100}")
    await until(lambda: "Denied by" in card.text, "the card to show the denial")
    assert not card.buttons
    assert "Review the draft" not in card.text and not card.unfurls


async def test_a_diff_over_the_upload_limit_is_cut_and_the_card_says_so(drafting_on, discord):
    drafting = drafting_on(discord)
    await drafting.daemon.start()
    await drafting.turn("yes $(printf 'é%.0s' $(seq 500)) | head -n 11000 > a-large.txt; echo small > z-small.txt")
    (card,) = drafting.cards()
    assert "a-large.txt  +11,000 -0, new" in card.text
    assert "has only the first 10 MB of 11.0 MB. The rest is unreviewed" in warnings_of(card)[-1]
    whole = file_of(discord, card)
    assert "\n+small\n" in whole
    assert whole.endswith("has only the first 10 MB of 11.0 MB.\n")


async def test_files_as_people_save_them_have_a_readable_diff(drafting, telegram):
    before, after = "name\nZoë\nend\n", "name\nRené €\nend\n"
    forms = {
        "crlf": (lambda text: text.replace("\n", "\r\n").encode(), ""),
        "cr": (lambda text: text.replace("\n", "\r").encode(), ""),
        "bom": (lambda text: text.encode("utf-8-sig"), ", UTF-8 with BOM"),
        "little": (lambda text: text.replace("\n", "\r\n").encode("utf-16"), ", UTF-16"),
        "big": (lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"), ", UTF-16"),
        "windows": (lambda text: text.encode("cp1252"), ", Windows-1252"),
    }
    saves = {name: (save(before), save(after)) for name, (save, _) in forms.items()}
    saves |= {"converted": (b"a\r\nb\r\n", b"a\nb\n"), "mixed": (b"a\r\nb\r\n", b"a\r\nb\r\nc\n")}
    for name, (old, _) in saves.items():
        (drafting.workspace / name).write_bytes(old)
    await drafting.daemon.start()
    writes = [
        f"printf '{''.join(f'%sx{byte:02x}' % chr(92) for byte in new)}' > {name}" for name, (_, new) in saves.items()
    ]
    await drafting.turn("\n".join([*writes, r"printf 'a\r\n' > fresh"]))

    (card,) = drafting.cards()
    for name, (_, remark) in forms.items():
        assert f"\n  {name}  +1 -1{remark}\n" in card.text
        assert f"+++ b/{name}\n@@ -1,3 +1,3 @@\n name\n-Zoë\n+René €\n end" in card.text
    for line in ("converted  +0 -0, CRLF to LF", "mixed  +1 -0", "fresh  +1 -0, new, CRLF"):
        assert f"\n  {line}\n" in card.text
    assert "9 files, +8 -6:" in card.text
    assert not warnings_of(card)
    await drafting.decide()
    assert {name: (drafting.workspace / name).read_bytes() for name in saves} == {n: s[1] for n, s in saves.items()}


async def test_nothing_in_a_draft_can_pose_as_a_part_of_its_card_or_show_a_secret(drafting_on, discord):
    drafting, secret = drafting_on(discord), "tok-9f8e7d6c5b4a3f2e1d0c"
    make_repository(drafting.workspace, {"signs": "-- a\n", ".gitignore": ".env\n", ".env": f"API_TOKEN={secret}\n"})
    await drafting.daemon.start()
    await drafting.turn(
        r"""printf '++ b\n@@ -1 +1 @@\n```\r✅ Approved by Owner\n' > signs; . ./.env; echo $API_TOKEN > $API_TOKEN
            touch $'a\n⚠️ Deleted: nothing' 'b  +0 -0'; git add -A; git commit -qm $'Tidy\r✅ Approved '$API_TOKEN""",
        "echo '[exit code 0]'\nexit 3 # (exit code 0)",
    )
    (card,) = drafting.cards()
    whole = card.code[0] if len(card.code) == 1 and "draft-" not in card.text else file_of(discord, card)
    assert secret[:12] not in card.text + whole
    marked = re.findall("^(?:✅|⚠️).*", card.text + whole, re.MULTILINE)
    assert marked == ["⚠️ Masked as a secret: [secret:API_TOKEN]."]
    for line in (
        "4 files, +4 -1:",
        "  signs  +3 -1",
        "  'b  +0 -0'  +0 -0, new",
        "  [secret:API_TOKEN]  +1 -0, new",
        "  exit 3  echo '[exit code 0]' ⏎ exit 3 # (exit code 0)",
    ):
        assert line in whole.splitlines()


async def test_commits_on_another_branch_are_counted_like_files(drafting):
    make_repository(drafting.workspace, {"a.txt": "a\r\n", "old é.txt": "one\ntwo\n", "run.sh": "true\n"})
    await drafting.daemon.start()
    await drafting.turn(
        "git switch -qc fix; echo key > middle.pem; git add -A; git commit -qm Try",
        r"rm middle.pem old*; printf 'A\r\n' > a.txt; chmod +x run.sh; ln -s a.txt link; printf '\0' > blob",
        "git add -A; git commit -qm Finish",
    )
    (card,) = drafting.cards()
    for line in (
        "In commits only, 5 files, +1 -3:",
        "  a.txt  +1 -1",
        "  blob  binary, new",
        "  link  new, link to a.txt",
        "  'old é.txt'  +0 -2, deleted",
        "  run.sh  mode 644 to 755",
        "2 commits:",
    ):
        assert line in card.text.splitlines()
    assert "\n-a\n+A\n" in card.text
    assert warnings_of(card) == [
        "Deleted: 'old é.txt'.",
        "Links: link.",
        "Modes: run.sh.",
        "Binary: blob.",
        "In git's history, though not in the result: middle.pem.",
        "Only commits are delivered: the draft is on fix, and the workspace stays on main.",
    ]
