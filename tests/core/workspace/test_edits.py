"""A patch and its diff, against plain and slow ways of getting the same."""

import re

from hypothesis import given
from hypothesis import strategies as st

from sayso.core.workspace.text import Text, diff
from tests.core.workspace.patching import applied

texts = st.lists(st.sampled_from(["a", "b", "\n", "\n", "\r\n"]), max_size=60).map("".join)


@given(texts, texts, texts, texts)
def test_a_diff_leads_from_the_old_text_to_the_new(start, old, new, end):
    old, new = start + old + end, start + new + end
    assert applied(old, diff("file", old, new)) == new


@given(texts, texts.filter(bool), texts)
def test_a_patch_leaves_the_endings_of_other_lines_alone(start, old, end):
    raw = start + old + end
    pattern = r"\r?\n".join(old.replace("\r\n", "\n").split("\n"))
    assert Text("file", raw).patched(old, "new", every=True).raw == re.sub(pattern, "new", raw)
