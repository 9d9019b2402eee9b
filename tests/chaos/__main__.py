"""`python -m tests.chaos`: rounds of kills and faults. Exits with 1 if a guarantee was broken."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.disk import enter_namespace
from tests.chaos.driver import PLATFORMS, play
from tests.chaos.fleet import Solo
from tests.chaos.sabotage import SABOTAGE

ROUND = 50
"""Kills on one home."""


async def main(options):
    counts, broken, began = Counter(), 0, time.monotonic()
    for seed, done in enumerate(range(0, options.kills, ROUND), options.seed):
        folder = Path(tempfile.mkdtemp(prefix=f"sayso-chaos-{seed}-"))
        mode = options.mode or ("ask" if seed % 2 else "draft")
        fleet = partial(Solo, sabotage=options.sabotage, drafts=mode == "draft")
        kills = min(ROUND, options.kills - done)
        verdict = await play(folder, fleet, seed=seed, kills=kills, on=options.on, patience=options.patience)
        counts, broken = counts + verdict.counts, broken + len(verdict.violations)
        took = time.monotonic() - began
        print(f"seed {seed}, {mode}: {kills} kills, {len(verdict.violations)} violations, {took:.0f} s")
        for rule, details in verdict.violations:
            print(f"  {rule}: {details}")
        if verdict.violations:
            print(f"  The log, the home and the transcripts are in {folder}")
        else:
            shutil.rmtree(folder)
    for name, count in sorted(counts.items()):
        print(f"{count:8,} {name}")
    print(f"{broken:8,} violations")
    return bool(broken)


parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
parser.add_argument("--kills", type=int, default=1000)
parser.add_argument("--seed", type=int, default=1, help=f"of the first round; each has {ROUND} kills and the next seed")
parser.add_argument("--mode", choices=("ask", "draft"), help="of every round; by default, drafts for even seeds")
parser.add_argument("--on", nargs="+", choices=PLATFORMS, default=PLATFORMS, help="the platforms; by default, all")
parser.add_argument("--patience", type=float, default=60, help="seconds without progress before a verdict is final")
parser.add_argument("--sabotage", choices=SABOTAGE, default="", help="break this rule on purpose")
options = parser.parse_args()
enter_namespace()
sys.stdout.reconfigure(line_buffering=True)
sys.exit(asyncio.run(main(options)))
