"""A card that waits through an upgrade still covers its call, though the tool has gained options."""

import hashlib
import json
from pathlib import Path

import pytest

from sayso.config.approvals import ApprovalSettings
from sayso.core.contracts.tools import Assessment
from sayso.core.policy.rules import RuledCall
from sayso.core.policy.ruling import rule_on


@pytest.mark.parametrize(
    ("tool", "released", "added"),
    [
        ("web_fetch", {"url": "https://example.org"}, {"part": "", "line": 1, "look": False}),
        ("read_file", {"path": "a", "line": 1, "limit": 2000, "column": 1}, {"part": "", "look": False}),
        ("send_file", {"path": "a"}, {"caption": ""}),
    ],
)
def test_a_new_option_counts_only_once_it_is_used(tool, released, added):
    def digest(arguments):
        call = RuledCall(tool, arguments, Assessment("ask"), "main", "owner", Path("/workspace"))
        return rule_on(call, ApprovalSettings(), "ask", []).digest

    stored = hashlib.sha256(json.dumps([tool, released, "", []], sort_keys=True).encode()).hexdigest()
    assert digest(released | added) == stored != digest(released | added | {"part": "2"})
