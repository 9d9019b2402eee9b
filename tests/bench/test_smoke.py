import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.daemons import ROOT, nanobot
from bench.isolation import can_isolate, isolated


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_a_quick_run_fills_every_table(tmp_path, needs):
    needs(can_isolate(), "a network namespace")
    command = [sys.executable, "-m", "bench", "--quick", "--cache", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    comparison, start, turn, mid_turn, stored, long, search, replies, taps, turns, cards, proxy, documents = (
        [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]
        for table in run.stdout.split("\n\n")[1:]
    )
    assert len(comparison) == 10
    assert all(re.fullmatch(r"[\d,.]+", sayso) for _, _, sayso, _ in comparison)
    assert 1000 < next(int(row[2].replace(",", "")) for row in comparison if "bytes" in row[0]) <= 8000
    assert len(start) == 6
    assert len(turn) > 1 and round(sum(float(share) for _, share in turn)) == 100
    assert [row[0] for row in mid_turn] == ["20"]
    assert [row[:2] for row in stored] == [["0", "0"], ["1,000", "100"]]
    assert [int(row[0].replace(",", "")) // 10 for row in long] == [100]
    assert [(row[0], row[-1]) for row in search] == [("10,000", "10")] * 4
    assert [len(row) for row in replies] == [2] * 7
    assert [row[1:] for row in taps] == [["8", "1"], ["2", "0"], ["10", "2"], ["9", "1"]]
    assert [len(row) for row in turns] == [5] * 8
    assert [row[0] for row in cards] == ["300"]
    assert [len(row) for row in proxy] == [4] * 8 and all(float(cell.replace(",", "")) > 0 for cell in proxy[0][1:])
    assert [len(row) for row in documents] == [3] * 4


@pytest.mark.slow
def test_a_small_run_of_the_consoles_benchmark_fills_its_tables():
    command = [sys.executable, "-m", "bench.console", "--sessions", "200", "--seconds", "0.2"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert [len(table.splitlines()[2:]) for table in run.stdout.split("\n\n")[1:]] == [17, 4]


@pytest.mark.skipif(isolated(), reason="this machine has no network")
def test_the_peer_gets_no_command_where_there_is_a_network(tmp_path):
    with pytest.raises(RuntimeError, match="loopback"):
        nanobot(Path("python"))(tmp_path, "http://127.0.0.1:1")
