"""The architecture page maps the whole code."""

import re
from dataclasses import fields

from sayso.core.loop.hooks import Hooks
from tests.daemon import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()


def test_every_folder_is_on_the_map():
    packages = [path.parent for top in ("core", "gateway", "channels") for path in ROOT.glob(f"{top}/*/__init__.py")]
    names = [f"{package.relative_to(ROOT)}/" for package in packages]
    assert "core/loop/" in names
    assert [name for name in names if f"`{name}`" not in PAGE] == []


def test_the_hooks_are_those_of_the_code():
    table = PAGE[PAGE.index("| Hook |") :].partition("\n\n")[0]
    listed = {name for row in table.splitlines() for name in re.findall(r"`(\w+)`", row.split("|")[1])}
    assert listed == {field.name for field in fields(Hooks)}
