"""What commands may use, alone and together, through the daemon on each real backend.

Every command here is bounded by itself, so a limit that fails to hold fails the test and leaves the machine alone.
"""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import tests.daemon
from tests.standins.server import until
from tests.workbench import alive, backend_works, unique_sleep

pytestmark = pytest.mark.parametrize("backend", ["bubblewrap", "landlock"])
PYTHON = os.path.realpath(sys.executable)


def python(code):
    return f"{PYTHON} -c {shlex.quote(f'import mmap, os, socket, tempfile, threading, time; {code}')}"


def holding(megabytes):
    return python(f"held = b'x' * {megabytes} * 2**20; time.sleep(30)")


def threads(count, seconds):
    return python(f"[threading.Thread(target=time.sleep, args=[{seconds}]).start() for _ in range({count})]")


@pytest.fixture
def start(bench, needs, backend):
    needs(backend_works(backend), f"a working {backend}")

    async def start(**limits):
        await bench.daemon.start("--yolo", sandbox={"backend": backend, "read_only": [sys.base_prefix], **limits})

    return start


@pytest.fixture
def with_mounts(needs, monkeypatch):
    """Has the daemon start in a mount namespace of its own, after a script has mounted things there."""
    unshare = ("unshare", "--user", "--map-root-user", "--mount")
    needs(subprocess.run([*unshare, "true"], capture_output=True).returncode == 0, "user namespaces")

    def prepare(script):
        wrapped = (*unshare, "sh", "-ec", f'{script}; exec "$@"', "sh", *tests.daemon.SAYSO)
        monkeypatch.setattr(tests.daemon, "SAYSO", wrapped)

    return prepare


@pytest.mark.slow
async def test_a_command_is_stopped_at_each_limit_and_told_which(bench, start, backend):
    await start(max_megabytes=100, max_processes=20)
    memory = "[stopped at the limit of 100 MB of memory. An owner can raise sandbox.max_megabytes in the config]"
    shared = python("m = mmap.mmap(-1, 200 * 2**20); [m.write(b'x' * 2**20) for _ in range(200)]; time.sleep(30)")
    for greedy in (holding(200), f"for n in 1 2 3 4; do {holding(40)} & done; wait", shared):
        assert await bench.shell(greedy) == memory
    assert await bench.shell(f"(setsid {holding(200)} &); sleep 30") == memory

    sleep = unique_sleep()
    for spawn in (f"{sleep} &", f"(setsid {sleep} &);"):
        result = await bench.shell(f"for n in $(seq 40); do {spawn} done; sleep 30")
        assert "limit of 20 processes. An owner can raise sandbox.max_processes" in result
        await until(lambda: not alive(sleep))
    assert "limit of 160 threads. An owner can raise sandbox.max_processes" in await bench.shell(threads(200, 30))

    scratch = "limit of 100 MB of scratch space ($TMPDIR, HOME). An owner can raise sandbox.max_megabytes"
    for folder in ("$TMPDIR", "$HOME", *["/dev/shm"] * (backend == "bubblewrap")):
        assert scratch in await bench.shell(f"head -c 150M /dev/zero > {folder}/big && sleep 30")
    unnamed = "f = tempfile.TemporaryFile(); [f.write(b'x' * 2**20) for _ in range(150)]; time.sleep(30)"
    assert scratch in await bench.shell(python(unnamed))
    if backend == "bubblewrap":
        assert (await bench.shell("touch /file /dev/file")).count("Read-only file system") == 2

    started = await bench.call("process", action="start", command=holding(200))
    await bench.telegram.reply("was stopped at the limit of 100 MB of memory")
    assert "raise sandbox.max_megabytes" in await bench.call("process", action="poll", id=started.split()[1])

    forked = python("held = b'x' * 50 * 2**20; [os.fork() for _ in range(3)]; time.sleep(1)")
    mapped = python("m = mmap.mmap(os.open('big', os.O_RDWR), 0); m[::4096]; time.sleep(1)")
    if await bench.shell("stat -f -c %T .") == "tmpfs":  # There a mapped file is memory.
        mapped = "true"
    stall = "[(os.POSIX_SPAWN_OPEN, 0, 'fifo', os.O_RDONLY, 0)]"
    spawning = python(f"held = b'x' * 60 * 2**20; os.posix_spawn('/bin/true', ['true'], {{}}, file_actions={stall})")
    within = (
        f"cd $TMPDIR; mkfifo fifo; {spawning} & sleep 2; : > fifo; wait",
        forked,
        f"head -c 150M /dev/zero > big; {mapped}; exec 3<big; rm big; sleep 1",
        "for n in $(seq 15); do sleep 1 & done; wait",
        "for n in $(seq 200); do /bin/true; done",
        threads(120, 1),
    )
    for command in within:
        assert await bench.shell(command) == "(no output)"
    assert (
        await bench.shell(python("held = b'x' * 200 * 2**20; time.sleep(1)"), host=True, approve=True) == "(no output)"
    )


async def test_by_default_ordinary_work_runs_and_nothing_is_left_behind(bench, start, backend):
    await start()
    assert await bench.shell(threads(1000, 2)) == "(no output)"
    for host in (False, True):
        standing = await bench.shell("sleep 0.5; cat /proc/self/oom_score_adj; nice", host=host, approve=host)
        assert standing == f"1000\n{max(10, os.nice(0))}"
    assert "at most 64 MB" in await bench.shell("fallocate -l 1M small && fallocate -l 65M large")
    assert (bench.daemon.workspace() / "small").stat().st_size == 2**20

    sleep = unique_sleep()
    await bench.shell(f"(setsid {sleep} &); sleep 0.5")
    await until(lambda: not alive(sleep))
    daemon = psutil.Process(bench.daemon.process.pid)
    await bench.call("process", action="start", command=f"echo $TMPDIR | tee $TMPDIR/x > where; setsid {sleep}")
    await until(lambda: alive(sleep))
    daemon.kill()
    await until(lambda: not alive(sleep))
    if backend == "landlock":
        await until(lambda: not Path((bench.daemon.workspace() / "where").read_text().strip()).exists())


async def test_a_pair_of_sockets_works_and_reaches_nothing_outside(bench, start, tmp_path_factory):
    address = str(tmp_path_factory.mktemp("own") / "socket")
    await start()
    assert (
        await bench.shell(python("socket.socketpair(); socket.socketpair(type=socket.SOCK_SEQPACKET)")) == "(no output)"
    )
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as outside:
        outside.bind(address)
        sent = await bench.shell(python(f"socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', {address!r})"))
        assert re.search("PermissionError|FileNotFoundError", sent)
        with pytest.raises(BlockingIOError):
            outside.recv(1, socket.MSG_DONTWAIT)


@pytest.fixture
def small_disk(bench, with_mounts):
    """Puts Sayso's home on a disk of its own, with a reserve of 50 MB."""
    home, copy = bench.daemon.home, bench.daemon.folder / "copy"
    with_mounts(f"cp -a {home} {copy}; mount -t tmpfs -o size=400m disk {home}; cp -a {copy}/. {home}")


@pytest.mark.slow
async def test_a_disk_that_others_fill_stops_no_command_and_can_still_be_used(bench, start, small_disk):
    await start()

    def leave(megabytes):
        home = Path(f"/proc/{bench.daemon.process.pid}/root{bench.daemon.home}")
        with (home / "other").open("ab") as other:
            os.posix_fallocate(other.fileno(), other.tell(), shutil.disk_usage(home).free - megabytes * 2**20)

    await bench.call("process", action="start", command=unique_sleep())
    piping = await bench.call("process", action="start", command="while sleep 0.1; do seq 999999 | wc; done")
    leave(40)
    await bench.shell("sleep 1")
    assert (await bench.call("process", action="list")).count(" running: ") == 2
    await bench.call("process", action="kill", id=piping.split()[1])
    assert await bench.shell("sleep 0.5; head -c 15M /dev/zero > clone; sleep 0.5; rm clone") == "(no output)"
    leave(8)
    assert await bench.shell("sleep 1; touch small") == "(no output)"
    assert (await bench.call("process", action="list")).count(" running: ") == 1


@pytest.mark.slow
async def test_a_command_that_fills_the_disk_is_stopped_while_there_is_room(bench, start, small_disk):
    await start()
    idle = await bench.call("process", action="start", command=unique_sleep())
    for taking in ("head -c 256K /dev/zero >> big", "fallocate -o $((n * 256))K -l 256K big"):
        result = await bench.shell(f"touch big; for n in $(seq 2000); do {taking}; done")
        assert re.fullmatch(r"\[stopped because the machine is running out of disk space, with \d+ MB left.*\]", result)
        assert 0 < int((await bench.shell("df --output=avail -m . | tail -1")).split()[0]) <= 50
        assert await bench.shell("sleep 0.5; echo note > small; rm big") == "(no output)"
    assert "is running" in await bench.call("process", action="poll", id=idle.split()[1])


@pytest.mark.slow
async def test_commands_leave_room_in_the_daemons_cgroup(bench, start, with_mounts, tmp_path):
    """A test can't make a cgroup, so a folder stands in for one, and the test keeps its figures."""
    cgroup = tmp_path / "cgroup"
    cgroup.mkdir()

    def report(name, text):
        (cgroup / "new").write_text(text)
        (cgroup / "new").replace(cgroup / name)

    def use(megabytes):
        report("memory.stat", f"active_anon {megabytes * 2**20}\ninactive_anon 0\ninactive_file {500 * 2**20}\n")

    report("memory.max", str(800 * 2**20))
    report("pids.max", "400")
    report("pids.current", "20")
    use(300)
    with_mounts(f"mount --bind {cgroup} /sys/fs/cgroup")
    await start()
    ready = "open('{}', 'w'); time.sleep(170)"
    commands = {
        "idle": python(ready.format("idle")),
        "large": python("held = b'x' * 100 * 2**20; " + ready.format("large")),
        "crowd": "for n in $(seq 30); do sleep 170 & done; touch crowd; wait",
    }
    ids = {name: (await bench.call("process", action="start", command=c)).split()[1] for name, c in commands.items()}
    await until(lambda: all((bench.daemon.workspace() / name).exists() for name in commands))
    await bench.shell("sleep 1")

    # Others dip into the reserves, and the commands take no more.
    report("pids.current", "360")
    use(720)
    await bench.shell("sleep 1")
    assert (await bench.call("process", action="list")).count(" running: ") == 3
    report("pids.current", "380")
    assert ids["crowd"] in (await bench.telegram.reply("running out of processes, with 20 left")).text
    use(760)
    assert ids["large"] in (await bench.telegram.reply("running out of memory, with 40 MB left")).text
    report("pids.current", "399")
    use(799)
    assert await bench.shell("sleep 1; echo still") == "still"
    assert "is running" in await bench.call("process", action="poll", id=ids["idle"])
