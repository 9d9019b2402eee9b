"""The tables in which workflows keep their records."""

from ....core.workflows.runs import RUNS

TABLES = (RUNS,)
