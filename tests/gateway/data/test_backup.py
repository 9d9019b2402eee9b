"""Backup and restore, beside a running daemon and without one."""

import asyncio
import io
import os
import signal
import subprocess
import sys
import tarfile

import pytest

from sayso.config.load import Config
from sayso.config.settings import Settings
from sayso.gateway.data.archive import MANIFEST, BadArchive, pack, unpack
from sayso.gateway.data.swap import is_staged, swap_in
from tests.daemon import SAYSO, SOURCE
from tests.standins.discord import Discord
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.slack import Slack
from tests.standins.telegram import Telegram
from tests.standins.web import Visitor, local_link


@pytest.mark.parametrize("kind", [Telegram, Slack, Discord])
async def test_a_live_restore_brings_the_past_back_and_does_nothing_twice(kind, model, make_daemon):
    async with kind() as platform:
        daemon = make_daemon(model, platform)
        (daemon.home / ".env").write_text("OLD_TOKEN=0123456789\n")
        await daemon.start()
        workspace, archive = daemon.workspace(platform.id_of(platform.owner)), daemon.folder / "b.tar.gz"
        await platform.say("remember plums")
        await platform.reply("Echo: remember plums")
        await platform.say(do("shell", command="echo ran >> log.txt; echo finished"))
        card = await platform.card()
        (workspace / "notes.txt").write_text("then")
        made = await daemon.cli("backup", str(archive))
        assert (made.code, archive.stat().st_mode & 0o777) == (0, 0o600)
        assert "leaves out .env" in made.out

        await platform.click(card, "Approve")
        await platform.reply("Result: finished")
        await platform.say("after the backup")
        await platform.reply("Echo: after the backup")
        await daemon.settled()
        (workspace / "notes.txt").write_text("now")
        unasked = await daemon.cli("restore", str(archive))
        assert "--yes" in unasked.err and "used since then: 1\n" in unasked.out and "remember plums" in unasked.out
        assert "changed since then: 2\n" in unasked.out and "workspace/notes.txt" in unasked.out
        restored = await daemon.cli("restore", "--yes", str(archive))
        assert "Stopped what was pending then" in restored.out, restored
        await platform.reply("It may have been done since, so I stopped it")
        await platform.say("and now")
        await platform.reply("and now")
        assert "remember plums" in str(model.requests[-1]) and "after the backup" not in str(model.requests[-1])
        assert sum("after the backup" in text for text in platform.texts()) == 1
        assert daemon.query("SELECT tag FROM records WHERE kind = 'card'") == [("cancelled",)]
        assert {path.name: path.read_text() for path in workspace.iterdir()} == {"notes.txt": "then"}
        assert [path.read_text() for path in daemon.home.glob("replaced/**/notes.txt")] == ["now"]
        assert (daemon.home / ".env").read_text() == "OLD_TOKEN=0123456789\n"
        await daemon.kill()


async def test_on_a_new_machine_a_job_that_fell_due_is_skipped_and_a_later_one_stays(
    daemon, telegram, model, make_daemon
):
    (daemon.home / ".env").write_text("OLD_TOKEN=0123456789\n")
    for when, text in (("in 1h", "later"), ("in 1s", "pay the rent")):
        added = await daemon.cli("schedule", "add", when, text, "--kind", "reminder", "--deliver", "telegram:1001")
        assert added.code == 0, added
    await asyncio.sleep(1)
    assert "holds .env" in (await daemon.cli("backup", "--with-secrets")).out
    other = make_daemon(model, telegram)
    restored = await other.cli("restore", "-y", str(next(daemon.folder.glob("sayso-backup-*.tar.gz"))))
    assert "(job runs: 1)" in restored.out, restored
    await other.start()
    await telegram.reply("“pay the rent” fell due after that")
    await other.settled()
    assert len(telegram.texts()) == 1
    assert other.query("SELECT COUNT(*) FROM inbox") == [(1,)]
    assert (other.home / ".env").read_text() == "OLD_TOKEN=0123456789\n"


def test_what_an_archive_holds(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    left_out = ".env http-token daemon.json sayso.lock alerts.json guards/a logs/a models/m.gguf replaced/a"
    left_out += (
        " .env.bak sayso-backup-1.tar.gz nodes/a .sayso-trial-a/a drafts/.sayso-trial-b/a drafts/applying/a/slots/0"
    )
    for name in (*left_out.split(), "SOUL.md", "undo/a", "instances/w/.env", "instances/w/logs/café"):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(name)
    outside.write_text("# outside")
    (home / "config.toml").symlink_to(outside)
    (home / "instances/w/link").symlink_to(outside)
    os.mkfifo(home / "instances/w/pipe")
    os.utime(home / "undo/a", (0, 1_700_000_000.25))  # Undo orders its turns by such times.
    lacking = pack(Config(home, Settings(), {}, frozenset()), home / "b.tgz", secrets=False)
    assert (lacking.unread, lacking.bulk) == ([], [home / "sayso-backup-1.tar.gz", home / "models/m.gguf"])
    unpack(home / "b.tgz", copy := tmp_path / "copy")
    files = {str(path.relative_to(copy)): path.is_symlink() for path in copy.rglob("*") if not path.is_dir()}
    assert (copy / "undo/a").stat().st_mtime == 1_700_000_000.25
    plain = ("SOUL.md", "config.toml", "undo/a", "instances/w/.env", "instances/w/logs/café")
    assert files == dict.fromkeys(plain, False) | {"instances/w/link": True}


def test_a_bad_archive_is_refused(tmp_path):
    def archive(name, files):
        with tarfile.open(tmp_path / name, "w:gz") as made:
            for path, data in files.items():
                (entry := tarfile.TarInfo(path)).size = len(data)
                made.addfile(entry, io.BytesIO(data))
        return (tmp_path / name).read_bytes()

    good = archive("good", {MANIFEST: b"{}", "SOUL.md": os.urandom(50_000)})
    cases = [
        (good[:-3000], "is damaged"),
        (good[:20_000] + bytes([good[20_000] ^ 1]) + good[20_001:], "is damaged"),
        (b"plain text", "is not a backup"),
        (archive("other", {"a": b""}), "was not made by"),
        (archive("newer", {MANIFEST: b'{"format": 3}'}), "a newer Sayso"),
        (archive("escaping", {MANIFEST: b"{}", "../escaped": b""}), "outside the destination"),
    ]
    for data, said in cases:
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(BadArchive, match=said):
            unpack(tmp_path / "bad", tmp_path / "out")
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(
    "files",
    [
        {"a": "old", "restoring/leaving/b": "old", "restoring/accepted/a": "new", "restoring/accepted/b": "new"},
        {"a": "new", "restoring/leaving/a": "old", "restoring/leaving/b": "old", "restoring/entering/b": "new"},
    ],
)
def test_a_swap_that_a_crash_cut_short_is_finished(tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    aside = swap_in(tmp_path)
    assert [(folder / name).read_text() for folder in (tmp_path, aside) for name in "ab"] == ["new"] * 2 + ["old"] * 2
    assert not is_staged(tmp_path)


async def test_any_command_finishes_a_restore_that_a_crash_cut_short(daemon):
    await daemon.cli("people", "add", "telegram:1003")
    (entering := daemon.home / "restoring/entering").mkdir(parents=True)
    (daemon.home / "sayso.db").rename(entering / "sayso.db")
    listed = await daemon.cli("people", "list")
    assert "telegram:1003" in listed.out and "Finished a restore" in listed.err and not is_staged(daemon.home)


async def test_a_backup_names_the_folder_of_a_terminal_conversation(daemon):
    (project := daemon.folder / "project").mkdir()
    assert (await daemon.cli("ask", "hello", cwd=project)).code == 0
    assert f"Not in it: {project}\n" in (await daemon.cli("backup")).out


async def test_a_restore_that_is_called_off_never_happens_and_one_that_goes_ahead_signs_everyone_out(daemon, telegram):
    await daemon.start(approvals={"mode": "off"})
    visitor = await Visitor(await local_link(daemon)).sign_in()
    await visitor.http.close()
    (daemon.home / "config.toml").write_text("[aprovals]\n")
    await daemon.cli("backup", "b.tgz")
    daemon.configure()
    await telegram.say(do("shell", command="touch began; until test -e go; do sleep 0.05; done; echo finished"))
    await until((daemon.workspace() / "began").exists)
    for number in (signal.SIGINT, signal.SIGKILL):
        restore = await asyncio.create_subprocess_exec(
            *SAYSO, "restore", "-y", "b.tgz", env=daemon.env, cwd=daemon.folder, stdout=subprocess.PIPE
        )
        said = await restore.stdout.readuntil(b"calls the restore off")
        restore.send_signal(number)
        await restore.wait()
        assert b"afterwards. config.toml: unknown key aprovals" in said and not is_staged(daemon.home)
    (daemon.workspace() / "go").touch()
    await telegram.reply("Result: finished")
    await daemon.restart()
    signins = "SELECT 1 FROM records WHERE kind = 'console_signin'"
    assert (daemon.workspace() / "began").exists() and daemon.query(signins)
    await daemon.kill()
    assert (await daemon.cli("restore", "-y", "b.tgz")).code == 0
    assert not (daemon.workspace() / "began").exists() and not daemon.query(signins)


def test_a_swap_leaves_what_no_backup_holds_in_place_and_follows_no_link(tmp_path):
    home, outside = tmp_path / "home", tmp_path / "outside"
    stay = [home / name for name in (".env.bak", "m.gguf", "models/org/m.gguf", "old/sayso-backup-1.tar.gz")]
    for path in (*stay, outside / "theirs.gguf", home / "later/m.gguf", home / "restoring/accepted/SOUL.md"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    (home / "linked").symlink_to(outside)
    (home / "restoring/accepted/later").symlink_to(outside)
    aside = swap_in(home)
    assert all(path.exists() for path in stay) and (aside / "later/m.gguf").exists()
    assert os.listdir(outside) == ["theirs.gguf"]


def test_read_only_folders_are_removed():
    script = """
import os, pathlib, tempfile
from sayso.gateway.data.removal import remove
with tempfile.TemporaryDirectory() as scratch:
    if os.getuid() == 0:  # Modes mean nothing to root.
        os.chown(scratch, 65534, 65534)
        os.seteuid(65534)
    tree, other = pathlib.Path(scratch, "tree"), pathlib.Path(scratch, "other")
    (tree / "a/b/c").mkdir(parents=True)
    other.mkdir(0o500)
    (tree / "link").symlink_to(other)
    (tree / "a/b").chmod(0)
    (tree / "a").chmod(0o555)
    remove(tree)
    print(os.listdir(scratch), oct(other.stat().st_mode & 0o777))
    os.seteuid(os.getuid())
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=SOURCE, text=True) == "['other'] 0o500\n"
