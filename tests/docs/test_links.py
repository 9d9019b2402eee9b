"""Whatever a page points to in the repository exists: a link's file, its heading, a path, and a test's name."""

import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.daemon import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]
FOLDERS = "bench|channels|config|core|deploy|docs|examples|gateway|skills/bundled|src/sayso|tests"
PATH = re.compile(rf"(?<![\w/.~-])(?:{FOLDERS})/[\w./-]*+(?!\*)")
MODULE = re.compile(r"python -m ([\w.]+)")


def tokens(markdown):
    for block in MarkdownIt("commonmark").enable("table").parse(markdown):
        yield block
        yield from block.children or ()


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    blocks = MarkdownIt("commonmark").parse(page.read_text())
    titles = [blocks[index + 1].content for index, block in enumerate(blocks) if block.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def leads_somewhere(link, page):
    address = urlsplit(link)
    if address.scheme:
        return True
    target = page.parent / address.path if address.path else page
    return target.exists() and (not address.fragment or address.fragment in anchors(target))


def is_module(name):
    path = ROOT / name.replace(".", "/").replace("sayso", "src/sayso", 1)
    is_ours = (ROOT / path.relative_to(ROOT).parts[0]).is_dir()
    return not is_ours or path.with_suffix(".py").exists() or (path / "__main__.py").exists()


def dead_ends(page):
    found = []
    for token in tokens(page.read_text()):
        link = token.attrGet("href") or token.attrGet("src")
        if link and not leads_somewhere(link, page):
            found.append(link)
        if token.type in ("code_inline", "fence"):
            found += [path for path in PATH.findall(token.content) if not (ROOT / path).exists()]
            found += [name for name in MODULE.findall(token.content) if not is_module(name)]
    return found


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links_and_paths_exist(page):
    assert dead_ends(page) == []


def test_each_kind_of_dead_end_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `page`\n[good](#a-page) [heading](page.md#gone) ![file](gone.png)\n"
        "`core/loop/` `core/gone.py` `python -m tests.chaos` `python -m tests.gone`"
    )
    assert dead_ends(page) == ["page.md#gone", "gone.png", "core/gone.py", "tests.gone"]


def test_the_tests_that_the_guarantees_name_exist():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    files = [*ROOT.glob("tests/**/test_*.py"), *ROOT.glob("gateway/testing/suite/*.py")]
    code = "\n".join(path.read_text() for path in files)
    assert named
    assert named - set(re.findall(r"def (test_\w+)", code)) == set()
