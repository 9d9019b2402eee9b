"""A patch and its diff, against plain and slow ways of getting the same."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.core.workspace.text import Text, diff

texts = st.lists(st.sampled_from(["a", "b", "\n", "\n", "\r\n"]), max_size=60).map("".join)


def applied(old, unified):
    """What `patch` would make of `old`. It checks each hunk's place, counts and context."""
    before, after, at = re.findall(r"[^\n]*\n|[^\n]+", old), [], 0
    body = unified.split("\n", 2)[2] + "\n"
    for heading, hunk in re.findall(r"^@@ (.*) @@\n((?:[^@][^\n]*\n)*)", body, re.MULTILINE):
        rows = re.findall(r"([-+ ])([^\n]*)\n(\\ No newline at end of file\n)?", hunk)
        removed, added = ([text + "\n" * (not bare) for s, text, bare in rows if s != other] for other in "+-")
        (start, count), (new_start, new_count) = (map(int, [*s[1:].split(","), 1][:2]) for s in heading.split())
        start -= bool(count)
        assert (before[start : start + count], len(added)) == (removed, new_count)
        after += before[at:start]
        assert len(after) == new_start - bool(new_count)
        after, at = after + added, start + count
    return "".join(after + before[at:])


@given(texts, texts, texts, texts)
def test_a_diff_leads_from_the_old_text_to_the_new(start, old, new, end):
    old, new = start + old + end, start + new + end
    assert applied(old, diff("file", old, new)) == new


@pytest.mark.slow
def test_a_diff_that_is_too_costly_to_find_replaces_the_region():
    lines = [f"{number}\n" for number in range(30_000)]
    old = "".join(lines)
    new = "".join(line if number % 2 or number < 100 else f"x{line}" for number, line in enumerate(lines))
    found = diff("file", old, new)
    assert found.splitlines()[2:4] == ["@@ -98,29903 +98,29903 @@", "-97"]
    assert applied(old, found) == new

    for place in random.Random(1).sample(range(30_000), 5):
        lines[place] = "changed\n"
    assert diff("file", old, "".join(lines)).count("\n@@") == 5


@given(texts, texts.filter(bool), texts)
def test_a_patch_leaves_the_endings_of_other_lines_alone(start, old, end):
    raw = start + old + end
    pattern = r"\r?\n".join(old.replace("\r\n", "\n").split("\n"))
    assert Text("file", raw).patched(old, "new", every=True).raw == re.sub(pattern, "new", raw)
