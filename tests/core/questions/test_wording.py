"""The limits of a question, and the option that a typed answer means."""

import pytest

from sayso import ToolError
from sayso.core.questions.wording import MAX_OPTION, MAX_OPTIONS, MAX_QUESTION, checked, option_meant


@pytest.mark.parametrize(
    ("typed", "options", "meant"),
    [
        ("2", ["Red", "Blue"], "Blue"),
        (" 1. ", ["Red", "Blue"], "Red"),
        ("dark  blue.", ["Red", "Dark blue"], "Dark blue"),
        ("3", ["Red", "Blue"], None),
        ("0", ["Red", "Blue"], None),
        ("1 of each", ["Red", "Blue"], None),
        ("2", ["2", "4", "8"], "2"),
        ("3", ["2", "4", "8"], None),
        ("2", ["2 people", "4 people"], None),
        ("us", ["US", "us"], "us"),
        ("Us", ["US", "us"], None),
        ("1", [], None),
    ],
)
def test_the_option_that_is_meant(typed, options, meant):
    assert option_meant(typed, options) == meant


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (" \u200b", [], "A question takes 1 to 3,000"),
        ("x" * (MAX_QUESTION + 1), [], "A question takes 1 to 3,000"),
        ("?", [f"option {n}" for n in range(MAX_OPTIONS + 1)], "at most 10 options"),
        ("?", ["x" * (MAX_OPTION + 1)], "An option takes 1 to 70"),
        ("?", ["\u200b"], "An option takes 1 to 70"),
        ("?", ["a b", "a\nb"], "Two options are the same"),
    ],
    ids=range(6),
)
def test_a_question_over_a_limit_is_refused(text, options, cause):
    with pytest.raises(ToolError, match=cause):
        checked(text, options)
