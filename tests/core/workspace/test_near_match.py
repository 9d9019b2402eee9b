"""Patches whose old text differs from the file in ways that a model can't see."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso.core.contracts.tools import ToolError
from sayso.core.workspace.text import Text


@pytest.mark.parametrize(
    ("saved", "old", "new", "expected"),
    [
        ("Total:\u00a012\u202f€ net\n", "Total: 12 €", "Total: 15 €", "Total:\u00a015\u202f€ net\n"),
        ("It\u2019s “fine” \u2013 ok", 'It\'s "fine" - ok', 'It\'s "good" - ok', "It\u2019s “good” \u2013 ok"),
        ("pass\u200bword = 1\n", "password = 1", "password = 2", "pass\u200bword = 2\n"),
        ("\ufeffa\u00a0b\n", "a b", "a c", "\ufeffa\u00a0c\n"),
        ("one  \r\ntwo\r\n", "one\ntwo", "one\nnew\ntwo", "one  \r\nnew\r\ntwo\r\n"),
        ("a\n  \nb\n", "a\n\nb", "a\n\nc", "a\n  \nc\n"),
        ("Cafe\u0301 open\n", "Café open", "Café shut", "Cafe\u0301 shut\n"),
        ("Café open\n", "Cafe\u0301 open", "Cafe\u0301 shut", "Café shut\n"),
        ("\u1112\u1161\u11ab 1\n", "한 1", "한 2", "\u1112\u1161\u11ab 2\n"),
        ("Bob\t\t12\n", "Bob 12", "Bob 13", "Bob\t\t13\n"),
        ("bad \udcff here\n", "bad \ufffd here", "bad \ufffd there", "bad \udcff there\n"),
        ("all:\n\tcc a\n", "all:\n    cc a", "all:\n    cc b\n    strip b", "all:\n\tcc b\n\tstrip b\n"),
        ("\t\tgo()\n", "    go()", "    if a:\n      go()", "\t\tif a:\n\t\t\tgo()\n"),
        ("if a:\n  go()\n", "if a:\n\tgo()", "if a:\n\tif b:\n\t\tgo()", "if a:\n  if b:\n    go()\n"),
        ("if a: go()\n\tgo()\n", "    go()", "    stop()", "if a: go()\n\tstop()\n"),
        ("a b\na\u00a0b\n", "a b", "x", "x\na\u00a0b\n"),
    ],
)
def test_a_near_match_is_patched_and_the_rest_is_kept(saved, old, new, expected):
    assert Text("file", saved).patched(old, new, every=False).raw == expected


def test_a_heap_of_accents_does_not_hang_the_search():
    heap = "a" + "\u0301\u0323" * 500_000
    assert Text("file", f"{heap} 1\u00a0kg").patched("1 kg", "2 kg", every=False).raw == f"{heap} 2\u00a0kg"


@pytest.mark.parametrize(
    ("saved", "old", "said"),
    [
        ("a\u00a0b\na\u202fb\n", "a b", "occurs 2 times"),
        (
            "x\nWait\u2026 and\u00a0see\n",
            "Wait... and see",
            "line 2:\nWait\u2026 and\u00a0see\nIt has U+2026 horizontal",
        ),
        ("x\nthe \u0441at sat down\n", "the cat sat down", "U+0441 cyrillic small letter es where old_text has `c`"),
        (
            "one\ntwo\u00a0is 2\nthree\n",
            "one\ntwo is 3\nthree",
            "`2` where old_text has `3`. Easy to miss in it: U+00A0",
        ),
        (
            "if a:\n    go()\n",
            "if a:\n  go()",
            "line 2:\n    go()\nIts indent is 4 spaces where old_text has 2 spaces.",
        ),
        ("if a:\n\tgo()\n", "if a:\ngo()", "line 2:\n\tgo()\nIt has"),
        ("    if a: go()\n", "    go()", "line 1:\n    if a: go()"),
        ("  x = 1\n  # max x = 1\n", "    x = 1", "Its indent is 2 spaces"),
        ("Cafe\u0301\u00a0x", "Cafe x", "does not occur"),
        ("something else\n", "quick brown fox", "No line is like it"),
        ("a\u00a0b", " ", "does not occur"),
        ("", "a", "No line is like it"),
        ("a", "a " * 50_001, "up to 100,000 characters"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_otherwise_the_nearest_line_is_shown(saved, old, said):
    with pytest.raises(ToolError) as refusal:
        Text("file", saved).patched(old, "new", every=False)
    assert said in str(refusal.value)


def test_replace_all_takes_near_matches_only_where_there_is_no_exact_one():
    assert Text("file", "1\u00a0kg, 1\u202fkg").patched("1 kg", "2 kg", every=True).raw == "2\u00a0kg, 2\u202fkg"
    patched = Text("file", "1 kg, 1\u202fkg").patched("1 kg", "2 kg", every=True)
    assert (patched.raw, patched.remark[-4:]) == ("2 kg, 1\u202fkg", ": 1.")
    with pytest.raises(ToolError, match="limit of 1,000 replacements"):
        Text("file", "1\u00a0kg " * 1001).patched("1 kg", "2 kg", every=True)


_PARTS = ["a", "é", "e\u0301", "\u0301", " ", "\t", "\u00a0", "\u200b", "\n", "\r\n", "\r", "'", "\u2019", "x" * 500]
texts = st.lists(st.sampled_from(_PARTS), max_size=30).map("".join)


@given(texts, texts)
def test_nothing_round_a_near_match_changes(before, after):
    text = Text("file", f"{before}<1\u00a0kg \r\n\tof> {after}")
    assert text.patched("<1 kg\n    of>", "<2 kg\n    of>", every=False).raw == text.raw.replace("<1", "<2")


@given(texts, texts)
def test_a_patch_that_changes_nothing_keeps_every_character_or_is_refused(saved, old):
    saved = saved.replace("\r", "")
    old = old.replace("\r", "")
    try:
        assert Text("file", saved).patched(old, old, every=True).raw == saved
    except ToolError as refusal:
        assert "does not occur" in str(refusal)
