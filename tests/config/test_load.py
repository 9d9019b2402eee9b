"""`config.toml` and `.env`, as people really save them."""

import pytest

from sayso.config.load import ConfigError, load

CONFIG = '[model]\nname = "modèle-4"\n\n[access]\nowners = ["telegram:1001"]\n\n[approvals]\nexpires = "90m"\n'
DOTENV = "SAYSO_TEST_TOKEN=123:abc\nSAYSO_TEST_NAME=Café\n"


def loaded(home, config=b"", dotenv=b""):
    (home / "config.toml").write_bytes(config)
    (home / ".env").write_bytes(dotenv)
    config = load(home)
    return config.settings, {name: config.env[name] for name in config.secret_names}


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.rstrip().encode(),
        lambda text: text.replace("\n", " \t\n  ").encode(),
        lambda text: text.replace("\n", " # a note\n").encode(),
        lambda text: text.replace('"', "'").replace("=123:abc", '="123:abc"').replace("=Café", " = 'Café'").encode(),
        lambda text: text.replace("SAYSO", "export SAYSO").replace('"telegram:1001"', '" Telegram: 1001 ",').encode(),
        lambda text: text.replace('"90m"', "5400").encode(),
        lambda text: text.replace('"90m"', '"1h 30m"').encode(),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, save):
    clean = loaded(tmp_path, CONFIG.encode(), DOTENV.encode())
    assert (clean[0].approvals.expires, clean[1]["SAYSO_TEST_NAME"]) == (5400, "Café")
    assert loaded(tmp_path, save(CONFIG), save(DOTENV)) == clean


def test_a_number_may_stand_for_a_string(tmp_path):
    settings, _ = loaded(tmp_path, b"[[routes]]\nchat = -100500\ntopic = 7")
    assert (settings.routes[0].chat, settings.routes[0].topic) == ("-100500", "7")


@pytest.mark.parametrize(
    ("config", "dotenv", "said"),
    [
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"", "config.toml is a binary file (image/png)"),
        ("[model]\nname = “x”".encode(), b"", "config.toml is not valid TOML: Invalid value (at line 2"),
        ("[model]\nname =\xa0'x'".encode(), b"", "That line has a no-break space"),
        (b"", "A=1\nTOKEN=“123”".encode(), ".env, line 2: expected NAME=value. That line has curly quotes"),
        (b"[acess]", b"", "unknown key acess; the nearest is access"),
        (b"owners = []", b"", "unknown key owners; the nearest is access.owners"),
        (b"[agents.ops]\nworkspce = 'x'", b"", "unknown key agents.ops.workspce; the nearest is workspace"),
        (b"[access]\nowners = [1001]", b"", "access.owners.1: '1001' is not an id"),
        (b"[access]\nowners = 'telegram:1'", b"", "access.owners: Input should be a list"),
        (b"[approvals]\nexpires = 'soon'", b"", "approvals.expires: 'soon' is not a length of time"),
        (b"[[routes]]\nagent = 'ops'", b"", "there is no [agents.ops]"),
        (b"[[routes]]\nplatform = 'slak'", b"", "the platform 'slak'; there are telegram, slack"),
        (b"[schedules]\ntimezone = 'Berlin'", b"", "schedules.timezone: invalid timezone: Berlin"),
        (b"#" * 1_000_001, b"", "over the limit of 1,000,000 bytes"),
        (b"", b"A=1\n\nTOKEN 123\n", ".env, line 3: expected NAME=value"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(tmp_path, config, dotenv, said):
    with pytest.raises(ConfigError) as raised:
        loaded(tmp_path, config, dotenv)
    assert said in str(raised.value)


def test_the_environment_wins(tmp_path, monkeypatch):
    monkeypatch.setenv("SAYSO_TEST_TOKEN", "outside")
    assert loaded(tmp_path, b"", DOTENV.encode())[1]["SAYSO_TEST_TOKEN"] == "outside"
