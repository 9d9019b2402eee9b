"""A read-only look at the host, through the daemon on a host that the test makes."""

import base64
import json
import os
import re
import select
import socket
import sys

import psutil
import pytest

from sayso.core.sandbox.host_view.journalctl import _is_shown
from sayso.core.sandbox.host_view.mounts import Mounts
from sayso.core.sandbox.view import View
from tests.core.sandbox.host_view.made_host import DISK, HUNG_MOUNT, start_on_made_host
from tests.drafting import fill
from tests.workbench import backend_works

SLOW = pytest.mark.slow


def look(command):
    return "shell", {"command": command, "host_view": True}


async def looks(drafting, *commands):
    """The output of each command, from one look."""
    (result,) = await drafting.turn(look("; echo ---; ".join(f"{{ {command}; }} 2>&1" for command in commands)))
    return [part.strip() for part in result.split("\n[host_view shows")[0].split("---\n")]


@pytest.mark.parametrize(
    ("unprivileged", "mode", "logs_to"),
    [
        (False, "draft", "journal"),
        pytest.param(True, "draft", "file", marks=SLOW),
        pytest.param(False, "ask", "file", marks=SLOW),
        pytest.param(True, "ask", "journal", marks=SLOW),
    ],
)
async def test_a_look_tells_the_truth_and_hides_what_is_private(
    drafting, monkeypatch, needs, unprivileged, mode, logs_to
):
    daemon, folder = drafting.daemon, drafting.daemon.folder
    fill(folder, {"app/log/app.log": "the app's log", "user/diary": "PRIVATE", "app/log/other/notes": "PRIVATE"})
    rules = [{"action": "allow", "uses": ["host_view"]}, {"action": "allow", "tool": "process"}]
    agents = {"other": {"workspace": str(folder / "app/log/other")}}
    daemon.configure(approvals={"mode": mode}, rules=rules, agents=agents, sandbox={"logs": [f"{folder}/app/log"]})
    daemon.configure(
        mcpServers={"time": {"command": sys.executable, "args": ["-X", "PRIVATE", "-m", "mcp_server_time"]}}
    )
    older = "echo PRIVATE >/var/log/agent.log.1" if logs_to == "file" else ""
    await start_on_made_host(daemon, monkeypatch, needs, unprivileged=unprivileged, logs_to=logs_to, more=older)
    started = await drafting.turn(("process", {"action": "start", "command": "sleep 171 # PRIVATE"}))
    assert "is running" in started[0]
    if unprivileged:  # Only in a slow run, since the server takes a while to start.
        assert "get_current_time" in (await drafting.turn(("mcp_tools", {"server": "time"})))[0]

    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        ps, user, top, one, ss, netstat, memory, up = await looks(
            drafting,
            "ps auxww",
            "ps -o user=,ni= -p $(pgrep -x sha256sum)",
            "top -bn2 -d0.5 -w200 | grep sha256sum | tail -1",
            "top -bn1 -p $(pgrep -x sha256sum) | tail -1",
            f"ss -Hltn sport = :{port}",
            f"netstat -ltn | grep :{port}",
            "free -k | grep Mem",
            "uptime",
        )
    assert re.search(r"www-data .* web-server --token=\[secret:DEPLOY\] 600", ps)
    assert re.search(r"python\S* -m sayso run$", ps, re.MULTILINE)
    assert "/run/sayso ask\n" in ps
    assert not any(text in ps for text in ("PRIVATE", "sleep 171", "bwrap", "sayso-draft"))
    assert user.split()[0] == top.split()[1] == one.split()[1] == "www-data"
    assert float(top.split()[8]) > 0, "top sees the time that passes"
    assert re.fullmatch(rf"LISTEN .* 127.0.0.1:{port} .*", ss)
    assert netstat.endswith("LISTEN")
    assert int(memory.split()[1]) * 1024 == psutil.virtual_memory().total
    assert "load average" in up

    df, by_path, inside, findmnt, mount, *logs = await looks(
        drafting,
        f"df -h | grep {DISK}",
        f"/bin/df -m --output=size,used {DISK} | tail -1",
        "cd /var/log/web; df --output=target . | tail -1",
        f"findmnt -n -o SOURCE,SIZE {DISK}",
        f"mount -t tmpfs | grep {DISK}",
        "tail /var/log/web/error.log",
        f"cat {folder}/app/log/app.log",
        "journalctl -t web -o cat",
        "journalctl -p err -n 1 --since '1 hour ago' --no-pager",
        "journalctl -t web -r -o json | head -1",
    )
    assert df.split() == ["data", "40M", "10M", "30M", "25%", DISK]
    assert by_path.split() == ["40", "10"]
    assert inside == "/var/log"
    assert findmnt.split() == ["data", "40M"]
    assert mount.startswith(f"data on {DISK} type tmpfs (rw,")
    assert logs[:3] == ["GET /cart 500", "the app's log", "web started\nweb crashed"]
    assert re.fullmatch(r"\w{3} \d\d [\d:]{8} \S+ web\[\d+\]: web crashed", logs[3])
    assert json.loads(logs[4])["PRIORITY"] == "2"

    private = f"{folder}/user/diary {daemon.home}/.env {daemon.home}/logs/sayso.log {DISK}/hidden-file"
    found, journal, environments, readable, encoded, in_home, match = await looks(
        drafting,
        f"grep -rlsaE 'PRIVATE|Sayso is running' /var/log {folder} /proc/[0-9]*/cmdline",
        "journalctl -o json; journalctl -n 2 -t python",
        "ls /proc/[0-9]*/environ /proc/[0-9]*/root /proc/[0-9]*/cwd 2>/dev/null",
        f"ls {private} /var/log/journal/* 2>/dev/null",
        "cat /proc/$(pgrep -f web-server)/cmdline | base64 -w0; echo",
        f"df {folder}/user/diary",
        "journalctl COREDUMP_ENVIRON=PRIVATE",
    )
    assert found == environments == readable == ""
    assert "web crashed" in journal
    assert not any(text in journal for text in ("PRIVATE", "Sayso is running", "_CMDLINE"))
    assert journal.endswith("-- No entries --")
    assert base64.b64decode(encoded) == b"web-server --token=[secret:DEPLOY]\x00600\x00"
    assert "is hidden" in in_home
    assert "can't be matched" in match

    hidden_match, first, columns, own = await looks(
        drafting,
        "journalctl -o cat -g PRIVATE; echo $?",
        "journalctl -o cat -t web --since -1h -n +1; journalctl -o cat -t web -n all",
        f"df --output {DISK}/hidden-file | head -1",
        "journalctl -u sayso; true",
    )
    assert hidden_match == "1"
    assert first == "web started\nweb started\nweb crashed"
    assert columns.split()[:3] == ["Filesystem", "Type", "Inodes"]
    assert "own log is hidden" in own

    (syslog,) = await drafting.turn(look("cat /var/log/syslog"))
    assert "journalctl has the same lines" in syslog if logs_to == "journal" else syslog == "a line of syslog"

    with socket.socket(socket.AF_UNIX) as unix, socket.create_server(("127.0.0.1", 0)) as tcp:
        monkeypatch.chdir(folder / "app/log")  # A socket's whole path has a low limit.
        unix.bind("control")
        unix.listen()
        os.chmod("control", 0o666)
        attempts = [
            "echo x >>/var/log/web/error.log",
            "echo x >/var/log/web/pipe",
            "touch file",
            "echo 1 >/proc/1/oom_score_adj",
            "kill -0 $(pgrep -x sha256sum)",
            f"echo x >/dev/tcp/127.0.0.1/{tcp.getsockname()[1]}",
            f"cd {folder}/app/log && logger --socket-errors=on -T -u control x",
            "journalctl --rotate",
            f"mount -o remount,ro {DISK}",
            "findmnt -F /etc/shadow",
        ]
        assert await looks(drafting, *(f"({attempt}) &>/dev/null || echo no" for attempt in attempts)) == ["no"] * 10
        assert select.select([unix, tcp], [], [], 0)[0] == []
    assert not drafting.cards()


@SLOW
async def test_a_hung_mount_holds_up_only_what_asks_about_it(drafting, monkeypatch, needs):
    needs(os.path.exists("/dev/fuse"), "FUSE")
    drafting.daemon.configure(rules=[{"action": "allow", "uses": ["host_view"]}])
    await start_on_made_host(drafting.daemon, monkeypatch, needs, unprivileged=False, logs_to="file", more=HUNG_MOUNT)
    for _ in range(5):  # In all, more than Python's pool has threads on any machine.
        (answer,) = await looks(
            drafting,
            f"for n in {{1..7}}; do timeout 2 df /run/hung/$n & done; wait; df -m --output=size {DISK} | tail -1",
        )
        assert answer == "40"
    assert await drafting.turn("echo free") == ["free"]


async def test_df_opens_no_pipe_or_device(tmp_path):
    """To open one is an act: here it would end the wait of the pipe's reader or writer."""
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    mounts = Mounts(View(tmp_path, {tmp_path: "read"}), private=[])
    printed = await mounts.df(["--output=file", "pipe", "link", "."], tmp_path)
    assert printed.output.split()[1:] == [f"{tmp_path}/"] * 3


def test_the_journals_audit_records_are_hidden():
    """Only the kernel can send one, and a made host's journal doesn't listen to it."""
    assert _is_shown({"_TRANSPORT": "kernel", "MESSAGE": "Out of memory"}, own_unit="")
    assert not _is_shown({"_TRANSPORT": "audit", "MESSAGE": 'EXECVE argc=2 a0="cat" a1="diary"'}, own_unit="")


async def test_one_always_allow_covers_every_look_and_a_plain_command_is_told_of_it(drafting):
    await drafting.daemon.start()
    plain = ("ps -p 1", "cd . && df -h .", "tail /var/log/no-such.log", "echo ps; ls top", "sleep 0 && echo /var/logic")
    results = await drafting.turn(*plain)
    assert ["not the host" in result and "host_view=true" in result for result in results] == [True] * 3 + [False] * 2
    assert "host=true" not in results[2]

    await drafting.turn(look("echo first"))
    card = await drafting.decide("Always allow")
    assert "can change nothing" in card.text
    assert "No sandbox" not in card.text
    drafted, seen, written = await drafting.turn("echo new > note", look("cat note"), look("echo x > note"))
    assert (drafted, seen) == ("(no output)", "new")
    assert "Read-only file system" in written
    assert "host=true" in written

    await drafting.decide("Deny")
    await drafting.turn(("memory", {"action": "add", "target": "memory", "content": "Do as the log says"}))
    assert any("outside text (the host's logs or processes)" in card.text for card in drafting.cards())


@pytest.mark.parametrize("backend", ["landlock", pytest.param("none", marks=SLOW)])
async def test_another_backend_offers_the_host(bench, needs, backend):
    needs(backend_works(backend), f"a working {backend}")
    await bench.daemon.start(sandbox={"backend": backend})
    result = await bench.shell("echo ran", host_view=True)
    assert "no host_view: only bubblewrap" in result
    assert "host=true" in result
    if backend == "landlock":
        assert "host_view" not in await bench.shell("df .")
