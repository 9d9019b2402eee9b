"""A message fits an event, keeps every character, and has the homeserver fetch nothing."""

import json

import pytest

from sayso.channels.markdown.blocks import parse
from sayso.channels.matrix.render import TEXT_LIMIT, content, measure
from sayso.channels.split import split
from tests.standins.matrix_screen import Screen


@pytest.mark.parametrize("piece", ["word ", "<&>", "😀", "漢\n\n", "- a\n", "> `a`\n\n", "a.org/b "])
def test_every_part_fits_an_encrypted_event(piece):
    for part in split(parse(piece * 6000), TEXT_LIMIT, measure):
        assert len(json.dumps(content(part))) * 4 / 3 < 50_000


@pytest.mark.parametrize(
    "markdown",
    [
        "see https://example.org/?q=secret.",
        "**HTTP://example.org/a** and [the docs](https://example.org/b)",
        "example.org/secret, or www.example.org:8080/x?y",
        "x.https://example.org/a and @example.org/b",
        "# [a *title*](https://example.org)",
    ],
)
def test_no_link_is_previewed(markdown):
    screen = Screen(content(parse(markdown))["formatted_body"])
    assert not (screen.previews or screen.faults)


def test_text_stays_text():
    markdown = '<img src=x> &lt; [a](javascript:alert(1)) [b](https://example.org/"onclick="x)\n\n```"><b>\n</pre>\n```'
    html = content(parse(markdown))["formatted_body"]
    screen = Screen(html)
    assert not screen.faults and screen.code == ["</pre>"] and screen.paragraphs[0].startswith("<img src=x>")
    assert 'href="javascript' not in html and '"onclick' not in html
