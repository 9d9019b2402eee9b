"""Which command is stopped when a supply runs short, for figures that a test can't safely bring about on a machine."""

import subprocess

import psutil
import pytest

from sayso.core.sandbox.resources.family import Family, ResourceUse
from sayso.core.sandbox.resources.limits import MEGABYTE
from sayso.core.sandbox.resources.room import Supply, supplies
from sayso.core.sandbox.resources.shortage import Draw, to_blame


def first_stop(kind, free, *, others=0, holding=0, traced=True, **taking):
    """Who is stopped, and the megabytes left then. At each look, each command takes its amount."""
    supply = Supply(kind, "test", 100_000 * MEGABYTE, int)
    names = {Draw(supply): name for name in taking}
    for look in range(free):
        if (left := free - look * (others + sum(taking.values()))) < 0:
            break
        usages = {}
        for draw, name in names.items():
            taken = look * taking[name] * MEGABYTE
            used = holding * MEGABYTE + taken * traced
            usages[draw] = ResourceUse(memory=used, written=used, activity=look if name == "busy" else taken)
        if blamed := to_blame(usages, left * MEGABYTE):
            return names[blamed], left
    return None


@pytest.mark.parametrize("kind", ["memory", "disk space"])
def test_the_command_that_takes_most_is_stopped_near_the_reserve(kind):
    assert first_stop(kind, 2000, idle=0, slow=1, fast=9) == ("fast", 460)
    assert first_stop(kind, 2000, a=2, b=2, c=2, d=4) == ("d", 460)
    assert first_stop(kind, 2000, traced=False, busy=0, hidden=10, idle=0) == ("hidden", 250)


@pytest.mark.parametrize("kind", ["memory", "disk space"])
def test_a_command_may_take_half_of_what_is_left_on_a_nearly_full_machine(kind):
    assert first_stop(kind, 400, build=10) == ("build", 170)


@pytest.mark.parametrize("kind", ["memory", "disk space", "inodes"])
def test_an_idle_command_is_never_blamed_for_other_programs(kind):
    assert first_stop(kind, 2000, others=10, holding=30, idle=0) is None


def test_a_busy_command_is_not_blamed_for_one_sudden_fall_or_for_another_commands_writes():
    assert first_stop("disk space", 2000, others=1900, busy=0) is None
    supply = Supply("disk space", "test", 100_000 * MEGABYTE, int)
    server, clone = Draw(supply), Draw(supply)
    assert not to_blame({server: ResourceUse()}, 2000 * MEGABYTE)
    for taken in range(0, 200, 10):
        usages = {server: ResourceUse(activity=taken), clone: ResourceUse(written=taken * MEGABYTE, activity=taken)}
        assert not to_blame(usages, (400 - taken) * MEGABYTE)


def test_a_large_command_outlasts_other_programs_until_half_of_the_reserve_is_gone():
    assert first_stop("memory", 2000, others=10, holding=300, server=0) == ("server", 250)
    assert first_stop("disk space", 2000, others=10, holding=300, server=0) is None


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux counts a process's writes")
def test_what_goes_through_a_pipe_is_not_written_to_a_disk():
    script = "head -c 20M /dev/zero | wc -c >/dev/null; echo; read"
    pipe = subprocess.PIPE
    with subprocess.Popen(["bash", "-c", script], stdin=pipe, stdout=pipe, start_new_session=True) as command:
        command.stdout.readline()
        family = Family(command.pid, ())
        family.update({command.pid}, 10)
        usage = family.usage()
    assert usage.written < MEGABYTE < usage.activity


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux has /proc")
def test_free_swap_counts_as_memory(tmp_path, monkeypatch):
    megabytes = {"MemTotal": 1000, "MemFree": 50, "MemAvailable": 100, "SwapTotal": 2000, "SwapFree": 1500}
    megabytes |= dict.fromkeys(("Buffers", "Cached", "Shmem", "Active", "Inactive"), 10)
    (tmp_path / "meminfo").write_text("".join(f"{name}: {size * 1024} kB\n" for name, size in megabytes.items()))
    (tmp_path / "vmstat").write_text("pswpin 0\npswpout 0\n")
    monkeypatch.setattr(psutil, "PROCFS_PATH", str(tmp_path))
    [memory] = (supply for supply in supplies([]) if (supply.kind, supply.source) == ("memory", "machine"))
    assert (memory.free(), memory.reserve) == (1600 * MEGABYTE, 125 * MEGABYTE)
