"""Asks `sayso policy check` for verdicts."""

import json

import pytest
import tomlkit
from click.testing import CliRunner

from sayso.gateway.cli.policy import command


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def check(home):
    def run(text, *flags, **config):
        (home / "work").mkdir(exist_ok=True)
        model = {"provider": "openai-compatible", "name": "unused", "base_url": "http://127.0.0.1:1/v1"}
        agents = {"main": {"workspace": "work"}, "ops": {}}
        (home / "config.toml").write_text(
            tomlkit.dumps({"model": model, "agents": agents, "approvals": {"mode": "ask"}} | config)
        )
        result = CliRunner().invoke(command, ["check", "--json", *flags, "--", text], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return run
