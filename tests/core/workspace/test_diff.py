"""Diffs of large and repetitive files are right, and show no more than what changed."""

import random

import pytest

from sayso.core.workspace.line_changes import MAX_LINES, Change, line_changes
from sayso.core.workspace.text import diff
from tests.core.workspace.patching import applied

ROWS = 6000
TABLES = {
    "distinct": [f"{number},row\n" for number in range(ROWS)],
    "few values": random.Random(1).choices(["a\n", "b\n", "c\n"], k=ROWS),
    "blank lines": ["\n" if number % 2 else f"{number}\n" for number in range(ROWS)],
    "all equal": ["a\n"] * ROWS,
}
each_table = pytest.mark.parametrize("rows", TABLES.values(), ids=TABLES)


def signs(old, new):
    """The first character of each row of the diff, which is checked on the way."""
    found = diff("file", "".join(old), "".join(new))
    assert applied("".join(old), found) == "".join(new)
    return "".join(row[0] for row in found.split("\n")[2:])


@each_table
def test_each_changed_row_stands_beside_its_old_self(rows):
    every_second = [row if number % 2 else f"x{row}" for number, row in enumerate(rows)]
    assert signs(rows, every_second) == "@" + "-+ " * (ROWS // 2)
    assert signs(rows, [f"x{row}" for row in rows]) == "@" + "-" * ROWS + "+" * ROWS


@each_table
def test_a_block_that_comes_or_goes_is_all_that_shows(rows):
    longer = ["first\n", *rows[:2000], *["new\n"] * 2500, *rows[2000:], "last\n"]
    assert signs(rows, longer).replace(" ", "") == "@+@" + "+" * 2500 + "@+"
    assert signs(longer, rows).replace(" ", "") == "@-@" + "-" * 2500 + "@-"


@each_table
def test_moved_rows_are_all_that_shows(rows):
    # Where all rows are equal, two replaced rows say the same as one moved row.
    assert signs(["moved\n", *rows], [*rows, "moved\n"]) in ("@-   @   +", "@-+   @   -+")
    moved = signs(["first\n", *rows], [*rows[1500:], *rows[:1500]])
    assert moved.count("-") <= 1501 and moved.count("+") <= 1500


@each_table
def test_a_diff_of_shuffled_rows_is_right(rows):
    assert "+" in signs(rows, random.Random(2).sample([*rows, "new\n"], ROWS + 1))


def test_changes_share_a_hunk_only_if_their_context_meets():
    rows = TABLES["distinct"][:30]
    changed = ["changed\n" if number in (5, 12, 20) else row for number, row in enumerate(rows)]
    assert signs(rows, changed) == "@   -+      -+   @   -+   "


def test_more_lines_than_the_limit_are_one_change():
    same = ["a"] * MAX_LINES
    changes = line_changes(["kept", "b", *same, "b"], ["kept", "c", *same, "c"])
    assert changes == [Change(1, MAX_LINES + 3, 1, MAX_LINES + 3)]
