"""A command in a draft is confined as any other is. Its `/tmp` lasts, and background processes share the draft."""

import os
import shutil

import pytest

import tests.daemon
from tests.accounts import Account
from tests.core.drafts.scene import holders
from tests.drafting import fill
from tests.standins.model import text_of
from tests.standins.server import until
from tests.workbench import alive, unique_sleep

TOKEN = "deploy-token-0123456789"
SERVER = r"""
use IO::Socket::UNIX;
my $server = IO::Socket::UNIX->new(Local => "/tmp/server", Listen => 1) or die $!;
while (my $client = $server->accept) {
    open my $log, ">>", "served.txt"; print $log "served\n"; close $log;
    open my $page, "<", "page.txt"; print {$client} <$page>; close $page; close $client;
}
"""
FETCH = """for n in $(seq 400); do [ -S /tmp/server ] || sleep 0.05; done
perl -MIO::Socket::UNIX -e 'my $server = IO::Socket::UNIX->new("/tmp/server"); print <$server>'"""


def read(path):
    return ("read_file", {"path": str(path)})


def write(path, content="x"):
    return ("write_file", {"path": str(path), "content": content})


def background(command):
    return ("process", {"action": "start", "command": command})


@pytest.mark.parametrize("unprivileged", [False, pytest.param(True, marks=pytest.mark.slow)])
async def test_a_command_has_no_more_rights_than_outside_a_draft(drafting, unprivileged, monkeypatch):
    daemon, home = drafting.daemon, drafting.daemon.home
    (home / ".env").write_text(f"DEPLOY={TOKEN}\n")
    fill(daemon.folder, {"user/.netrc": "a dotfile", "manuals/page": "a manual", "project/mine": "mine"})
    daemon.configure(sandbox={"read_only": [str(daemon.folder / "manuals")]})
    account = Account(daemon, unprivileged=unprivileged)
    account.take_files()
    monkeypatch.setattr(tests.daemon, "SAYSO", (*account.prefix, *tests.daemon.SAYSO))
    await daemon.start()
    private = [home / ".env", home / "config.toml", home / "sayso.db", daemon.folder / "user/.netrc", "/etc/shadow"]
    private.append(f"/proc/{daemon.process.pid}/environ")
    rights = (
        "id -u; id -g; stat -c %u:%g mine; grep -E '^(Cap|NoNewPrivs|Seccomp:)' /proc/self/status; ls /proc/self/fd"
    )

    in_draft, reached, written, closed, environment = await drafting.turn(
        f"touch made; {rights}",
        "touch made; " + "; ".join(f"head -c 1 {path} | grep -q . && echo READ" for path in private),
        f"echo x > {daemon.folder}/manuals/page; echo x > /etc/made; mount -t tmpfs x /tmp || echo refused",
        "touch closed; chmod 0 closed; cat closed; rm -f closed",
        "touch made; env",
    )
    assert in_draft.startswith(f"{account.uid}\n{account.gid}\n{account.uid}:{account.gid}\n")
    assert in_draft.count("\t0000000000000000") == 5
    assert in_draft in await drafting.command(f"/run {rights}")
    assert "READ" not in reached
    assert written.count("Read-only file system") == 2
    assert "refused" in written
    assert "Permission denied" in closed
    assert not any(text in environment for text in ("SAYSO_HOME", "TELEGRAM", "DEPLOY"))
    assert not (drafting.workspace / "made").exists()

    sleep = unique_sleep()
    await drafting.turn(f"setsid {sleep} & touch begun")
    await until(lambda: not alive(sleep) and not holders(daemon))
    await drafting.turn(background(f"setsid {sleep} & {sleep}"))
    await until(lambda: alive(sleep) == 2 and len(holders(daemon)) == 1)
    await daemon.kill()
    await until(lambda: not alive(sleep) and not holders(daemon))


async def test_tmp_is_the_sessions_own_and_no_link_leads_out(drafting, telegram, model):
    daemon, group = drafting.daemon, telegram.group()
    fill(daemon.folder, {"user/.netrc": "a dotfile", "project/real.txt": "real\n"})
    private = daemon.folder / "user/.netrc"
    await daemon.start()

    results = await drafting.turn(
        write("/tmp/plot/draw.sh", "echo chart"),
        "sh /tmp/plot/draw.sh > $TMPDIR/chart.txt",
        read("/tmp/chart.txt"),
        ("list_files", {"path": "/tmp/plot"}),
        ("send_file", {"path": "/tmp/chart.txt"}),
    )
    assert results[2:4] == ["chart", "/tmp/plot/draw.sh"]
    assert await telegram.file("chart.txt") == b"chart\n"
    assert not drafting.cards()
    for result in await drafting.turn("cat /tmp/chart.txt", read("/tmp/chart.txt"), place=group):
        assert "No such file" in result or "does not exist" in result
        assert "outside the sandbox" not in result

    targets = {"file": private, "folder": private.parent, "root": "/", "up": "../../..", "proc": "/proc/1/root"}
    links = [f"ln -s {target} {place}/{name}" for name, target in targets.items() for place in (".", "/tmp")]
    await drafting.turn("; ".join([*links, 'echo draft > real.txt; ln -s "$PWD/real.txt" /tmp/inside']))
    ways = ["file", "folder/.netrc", f"root{private}", "up/config.toml", f"proc{private}"]
    paths = [f"{place}/{way}" for way in ways for place in (".", "/tmp")]
    steps = [*map(read, paths), *(("send_file", {"path": path}) for path in paths[:2])]
    await drafting.turn(*steps, ("search_files", {"pattern": "dotfile|owners", "path": "/tmp"}))
    assert not any(text in model.seen() for text in ("a dotfile", "[access]", "Sent ./", "Sent /tmp/f"))
    assert await drafting.turn(read("/tmp/inside")) == ["draft"]
    await drafting.turn(*map(write, paths[:6]), write("/tmp/inside"))
    assert (private.read_text(), drafting.read("real.txt")) == ("a dotfile", "real\n")
    assert "[access]" in (daemon.home / "config.toml").read_text()

    await daemon.restart()
    await drafting.decide("Deny")
    assert await drafting.turn("cat /tmp/chart.txt") == ["chart"]


async def test_a_card_for_a_script_in_tmp_shows_it_and_is_bound_to_it(drafting, model):
    await drafting.daemon.start()
    await drafting.turn(
        write("/tmp/job.sh", "echo as shown"), ("shell", {"command": "sh /tmp/job.sh", "network": True})
    )
    (first,) = drafting.cards()
    assert "echo as shown" in first.text
    (script,) = (drafting.daemon.home / "drafts").glob("*/tmp/job.sh")
    script.write_text("echo swapped")
    await drafting.decide()
    (second,) = drafting.cards()
    assert "echo swapped" in second.text
    await drafting.decide()
    assert text_of(model.requests[-1]["messages"][-1]) == "swapped"

    name = f"/tmp/{drafting.daemon.folder.parent.name}-{os.getpid()}.sh"
    await drafting.turn(write(name, "echo the session's"), ("shell", {"command": f"ls {name}; true", "host": True}))
    await drafting.decide()
    assert "the machine's /tmp" in text_of(model.requests[-1]["messages"][-1])


async def test_a_secret_that_a_draft_makes_is_masked(drafting, telegram, model):
    fill(drafting.workspace, {f"data/{number}": "" for number in range(60)} | {"settings.txt": "", "keys.txt": ""})
    (drafting.workspace / "live.env").symlink_to("settings.txt")
    (drafting.workspace / "keys.txt").write_text("REAL_KEY=k3Yt5R-real0")
    await drafting.daemon.start()
    places = {"DEEP_KEY": "api/.env", "TMP_KEY": "/tmp/.env", "LINKED_KEY": "settings.txt"}
    making = [f"printf '{name}=k3Y%s-{len(name)}x9Z\\n' t5R | tee {path}" for name, path in places.items()]
    results = await drafting.turn("mkdir api", *making, "ln -s keys.txt .env; cat .env")
    assert results[1:] == [f"{name}=[secret:{name}]" for name in (*places, "REAL_KEY")]
    await drafting.decide()
    fill(drafting.workspace, {"new/.env": "OWN_KEY=k3Yt5R-own00"})
    (result,) = await drafting.turn("cat api/.env new/.env", place=telegram.group())
    assert result == "DEEP_KEY=[secret:DEEP_KEY]\nOWN_KEY=[secret:OWN_KEY]"
    assert "k3Yt5R" not in str([model.requests, telegram.sent])


async def test_a_server_shares_the_draft_until_that_is_applied_or_dropped(drafting, telegram, needs):
    needs(shutil.which("perl", path=os.defpath), "perl")
    fill(drafting.workspace, {"page.txt": "real\n", "server.pl": SERVER})
    await drafting.daemon.start()
    sleep = unique_sleep()
    serve = background(f"rm -f /tmp/server; {sleep} & perl server.pl")
    results = await drafting.turn(
        serve,
        FETCH,
        write("page.txt", "written\n"),
        FETCH,
        "sed -i s/written/edited/ page.txt",
        FETCH,
        read("served.txt"),
    )
    assert [results[1], results[3], *results[5:]] == ["real", "written", "edited", "served\nserved\nserved"]
    assert alive(sleep)
    await drafting.command("/draft apply")
    await drafting.decide()
    await telegram.reply("stopped because the draft was applied")
    assert not alive(sleep)
    assert (drafting.read("page.txt"), drafting.read("served.txt")) == ("edited\n", "served\n" * 3)

    await drafting.turn("rm /tmp/server", serve, FETCH)
    await drafting.command("/draft apply")
    await drafting.decide("Deny")
    await telegram.reply("stopped because the draft was dropped")
    assert not alive(sleep)
    assert drafting.read("served.txt") == "served\n" * 3


async def test_hints_speak_of_the_draft(drafting):
    daemon = drafting.daemon
    fill(daemon.folder, {"project/old/a.txt": "a\n", "user/bin/python": "", "cache/wheel": ""})
    await daemon.start(sandbox={"writable": [str(daemon.folder / "cache")]})
    renamed, unseen, missing, elsewhere, refused, lent = await drafting.turn(
        "perl -e 'rename(q(old), q(new)) or die $!'",
        "mkdir -p env/bin; ln -s /srv/python env/bin/python; env/bin/python",
        "touch a; cat /tmp/missing",
        "touch a; ls /srv/elsewhere",
        "touch closed; chmod 0 closed; cat closed; rm -f closed",
        f"cd {daemon.folder}; touch cac''he$(echo /new)",
    )
    assert "only `mv` can rename a folder" in renamed
    assert "env/bin/python lies outside the sandbox" in unseen
    assert missing.endswith("[exit code 1]")
    assert "/srv/elsewhere lies outside the sandbox" in elsewhere
    assert "a command that names them" not in refused
    assert "outside the draft" in lent
    assert not any(words in unseen + elsewhere for words in ("fresh /tmp", "starts empty"))


@pytest.mark.slow
async def test_a_command_is_stopped_at_each_limit(drafting):
    """Each command is bounded by itself, so a limit that fails to hold leaves the machine alone."""
    await drafting.daemon.start(sandbox={"max_megabytes": 100, "max_processes": 20})
    sleep = unique_sleep()
    memory, processes, in_memory, on_disk, still_works, adds_more, emptied = await drafting.turn(
        "(setsid perl -e '$held = q(x) x (200 * 2**20); sleep 20' &); sleep 20",
        f"for n in $(seq 40); do {sleep} & done; sleep 20",
        "head -c 150M /dev/zero > ~/large; sleep 20",
        "for n in $(seq 30); do head -c 10M /dev/zero >> /tmp/large; sleep 0.1; done",
        "sleep 0.5; sync /tmp/large; echo note > /tmp/note; sleep 1; echo done",
        "for n in $(seq 30); do head -c 1M /dev/zero >> /tmp/large; sleep 0.1; done",
        "rm /tmp/large; head -c 50M /dev/zero > /tmp/small; sleep 1; echo done",
    )
    assert "stopped at the limit of 100 MB of memory" in memory
    assert "stopped at the limit of 20 processes" in processes
    assert "100 MB of scratch space" in in_memory
    assert "100 MB in /tmp" in on_disk
    assert "100 MB in /tmp" in adds_more
    assert (still_works, emptied) == ("done", "done")
    await until(lambda: not alive(sleep))


@pytest.mark.slow
async def test_a_command_that_fills_the_homes_disk_is_stopped_while_there_is_room(drafting, monkeypatch):
    daemon = drafting.daemon
    (daemon.home / "drafts").mkdir()
    script = f'mount -t tmpfs -o size=400m small {daemon.home}/drafts; exec "$@"'
    wrapper = ("unshare", "--user", "--map-root-user", "--mount", "sh", "-ec", script, "sh")
    monkeypatch.setattr(tests.daemon, "SAYSO", (*wrapper, *tests.daemon.SAYSO))
    await daemon.start()
    filling = "for n in $(seq 100); do head -c 5M /dev/zero >> {0} || exit; sleep 0.02; done"
    results = await drafting.turn(filling.format("large"), "rm large", filling.format("/tmp/large"), "rm /tmp/large")
    for result in results[::2]:
        assert result.startswith("[stopped")
        assert "disk" in result
