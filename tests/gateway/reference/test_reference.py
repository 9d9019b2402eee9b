"""The generated pages and the example config agree with the code."""

import re

from sayso.config.load import parse_settings
from sayso.gateway.reference.pages import pages
from tests.daemon import ROOT


async def test_the_generated_pages_are_current_and_whole():
    generated = await pages()
    stale = [name for name, text in generated.items() if (ROOT / "docs" / name).read_text(encoding="utf-8") != text]
    assert not stale, "run `make docs`"
    assert '| `expires` | duration | `"1d"` |' in generated["config.md"]
    assert "| `shell` | conditional | **`command`**" in generated["tools.md"]
    assert "### `sayso sessions show ID`" in generated["commands.md"] and "| `/stop" in generated["commands.md"]
    assert not re.findall(r"^\| `\w+` .*\|  \|$", generated["config.md"], re.M), "each key needs a description"


def test_every_example_in_the_example_config_is_valid():
    path = ROOT / "config" / "example.toml"
    settings = parse_settings(path, re.sub(r"^#(?=\S)", "", path.read_text(), flags=re.M))
    assert (settings.retention.sessions, list(settings.agents)) == (180 * 86400, ["main"])
    assert settings.approvals.mode == parse_settings(path, "").approvals.mode
