"""Paging through a document."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso.core.contracts.tools import ToolError
from sayso.core.workspace.documents.document import Document, Part
from sayso.core.workspace.documents.excerpt import MAX_BYTES, MAX_PICTURES, Wanted, excerpt

PAGES = Document("a PDF", "page", tuple(Part(f"text {number}") for number in range(1, 10)))
SHEETS = Document("a workbook", "sheet", tuple(Part(f"text {name}", name) for name in ("2", "Q1\u00a0sales", "a,b")))


def texts(document, part):
    return [line[5:] for line in excerpt("file", document, Wanted(part), str).lines if line.startswith("text ")]


@pytest.mark.parametrize(
    ("document", "part", "expected"),
    [
        (PAGES, "3", "3"),
        (PAGES, " pages 2 - 4, 9", "2349"),
        (PAGES, "8-", "89"),
        (PAGES, "8\u201399", "89"),
        (SHEETS, "2", ["2"]),
        (SHEETS, "q1 SALES", ["Q1\u00a0sales"]),
        (SHEETS, "a,b", ["a,b"]),
        (SHEETS, "3", ["a,b"]),
    ],
)
def test_a_part_is_asked_for_as_people_write_it(document, part, expected):
    assert texts(document, part) == list(expected)


@pytest.mark.parametrize("part", ["0", "10", "5-2", "last", "1,,2", "9" * 5000])
def test_a_part_that_is_not_there_is_refused_with_what_is(part):
    with pytest.raises(ToolError, match=r"There is no page .* is a PDF with 9 pages"):
        texts(PAGES, part)


@settings(deadline=None, max_examples=25)
@given(
    st.lists(st.tuples(st.integers(0, 5), st.sampled_from([1, 900, 12_000]), st.booleans()), min_size=1, max_size=9),
    st.sampled_from([3, 2000]),
)
def test_following_next_gives_every_word_and_scan_once(shapes, limit):
    parts = tuple(
        Part("\n".join(f"<{page}.{line}> {'é' * width}" for line in range(count)), is_scanned=is_scanned)
        for page, (count, width, is_scanned) in enumerate(shapes)
    )
    seen, drawn, wanted = "", [], Wanted(limit=limit)
    while True:
        found = excerpt("file", Document("a PDF", "page", parts), wanted, str)
        assert len("\n".join(found.lines).encode()) < MAX_BYTES + 1000 and len(found.to_draw) <= MAX_PICTURES
        seen, drawn = (
            seen + "".join(line for line in found.lines if not line.startswith(("[", "("))),
            drawn + found.to_draw,
        )
        if not (more := re.search(r'Next: part=("[^"]*")(?:, line=(\d+))?\]$', found.lines[-1])):
            break
        wanted = Wanted(json.loads(more[1]), int(more[2] or 1), limit)
    assert seen == "".join(part.text for part in parts).replace("\n", "")
    assert drawn == [index for index, part in enumerate(parts) if part.is_scanned]
