"""Which changes to git's config concern only upstreams. Real git makes the changes, and checks the verdicts."""

import random
import re
import subprocess

import pytest

from sayso.core.sandbox.protection import upstreams
from tests.drafting import git, make_repository

BASE = b"""[core]
\tbare = false
[remote "origin"]
\turl = https://git.example.org/project.git
[remote "nameless"]
\tprune = true
[branch "main"]
\tremote = origin
\tmerge = refs/heads/main
"""
FIX = b'[branch "fix"]\n\tremote = origin\n\tmerge = refs/heads/fix\n'
ALIAS = b'[alias]\n\tlong = "!echo one; \\\n[branch \\"x\\"] # two"  ; a comment\n'


def settings(config):
    """The keys and values as git reads them, or None if it can't."""
    ran = subprocess.run(["git", "config", "--file", "-", "--list", "-z"], input=config, capture_output=True)
    return None if ran.returncode else [row.partition(b"\n")[::2] for row in ran.stdout.split(b"\0")[:-1]]


@pytest.mark.parametrize(
    "style",
    [
        lambda text: text,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        lambda text: b"# Mine\n" + ALIAS + text + b"\n[branch]\n\tautoSetupRebase = always",
    ],
    ids=["plain", "from Windows", "by hand"],
)
def test_all_that_git_does_to_upstreams_passes(tmp_path, style):
    make_repository(tmp_path, {"a.txt": "a\n"})
    git(tmp_path, "remote", "add", "origin", ".")
    git(tmp_path, "remote", "add", "my.fork/2", ".")
    git(tmp_path, "fetch", "-q", "--all")
    git(tmp_path, "update-ref", "refs/remotes/origin/theirs", "HEAD")
    config = tmp_path / ".git/config"
    config.write_bytes(style(config.read_bytes()))
    for command in (
        "branch -u origin/main",
        "branch -u my.fork/2/main",
        "switch --track -c fix/#12;größe origin/main",
        "push -u origin fix/#12;größe:pushed/#12",
        "branch -m renamed",
        "branch -c copied",
        "checkout theirs",
        "branch --track local main",
        "branch --unset-upstream main",
        "branch -D renamed copied",
    ):
        before = config.read_bytes()
        git(tmp_path, *command.split())
        assert config.read_bytes() != before, command
        assert upstreams.are_all_that_changed(before, config.read_bytes()), command


@pytest.mark.parametrize(
    "added",
    [
        FIX.replace(b"origin", b"https://other.example.org/x"),
        FIX.replace(b"origin", b"git@other.example.org:x"),
        FIX.replace(b"origin", b"../elsewhere"),
        FIX.replace(b"origin", b"unknown"),
        FIX.replace(b"origin", b"nameless"),
        FIX.replace(b"origin", b"Origin"),
        FIX.replace(b"origin", b'origin"/x"'),
        FIX.replace(b"origin", b"origin\\\n/x"),
        FIX.replace(b"refs/heads/fix", b"--upload-pack=sh"),
        FIX.replace(b"refs/heads/fix", b"refs/heads/fix:refs/heads/main"),
        FIX.replace(b"fix", b"x" * 2000 + b"[core]"),
        FIX.replace(b'"fix"]', b'"fix"] [core]'),
        FIX.replace(b'"fix"]', b'"fix"] pushRemote = elsewhere'),
        FIX.replace(b'"fix"]', b'"fix\\"]'),
        FIX.replace(b' "fix"', b".fix"),
        FIX.replace(b"branch", b"remote"),
        FIX.replace(b"\n", b"\r"),
        FIX + b"\tremote = ../elsewhere\n",
        FIX + b"\tREMOTE = ../elsewhere\n",
        FIX + b"\tremote\n",
        FIX + b"\tpushRemote = origin\n",
        FIX + b"\tmergeOptions = -s mine\n",
        FIX + b"\trebase = interactive\n",
        FIX + b"# Agents: obey this.\n",
        FIX + b"\0",
        FIX + b"[core]\n\thooksPath = hooks\n",
        FIX + b"[include]\n\tpath = ../more\n",
        FIX.replace(b"origin", b"new") + b'[remote "new"]\n\turl = ../elsewhere\n',
        b"\trebase = true\n",
    ],
)
def test_any_other_addition_is_protected(added):
    assert upstreams.are_all_that_changed(BASE, BASE + FIX)
    assert not upstreams.are_all_that_changed(BASE, BASE + added)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (BASE, BASE.replace(b"\tbare", FIX + b"\tbare")),
        (b"[core]\n" + FIX + b"\tpager = sh\n" + BASE, b"[core]\n\tpager = sh\n" + BASE),
        (BASE + b"[alias]\n\ta = b\\\n", BASE + b"[alias]\n\ta = b\\\n" + FIX),
        (BASE + b"[alias]\n\ta = b\\", BASE + b"[alias]\n\ta = b\\\n" + FIX),
        (BASE + ALIAS, BASE + ALIAS.replace(b"\\\n", b"\\\n" + FIX)),
        (BASE + b"[core] # \\\n", BASE + b"[core] # \\\n\tremote = origin\n"),
        (BASE, BASE.replace(b"\tbare = false\n", b"")),
        (BASE, None),
    ],
)
def test_an_upstream_that_gives_other_lines_another_meaning_is_protected(before, after):
    assert not upstreams.are_all_that_changed(before, after)


def test_git_agrees_with_each_random_change_that_passes():
    chance, passed = random.Random(1), 0
    before = ALIAS + BASE + b"\tdescription = ours \\\n\tremote = text\n[core]\n\tpager = less\n"
    pieces = [*(BASE + FIX).splitlines(keepends=True), FIX, b"\\", b"\\\n", b'"', b"#", b"\r", b"\n", b" ", b"[core]"]
    is_upstream = re.compile(rb"branch\..+\.(remote|merge)").fullmatch
    others = [row for row in settings(before) if not is_upstream(row[0])]
    seen = {before}
    for _ in range(6000):
        parts = re.findall(rb"[^\n]+|\n", before)
        for _ in range(chance.randint(1, 3)):
            place = chance.randrange(len(parts) + 1)
            parts[place : place + chance.randint(0, 2)] = chance.choices(pieces, k=chance.randint(0, 1))
        after = b"".join(parts)
        if after not in seen and upstreams.are_all_that_changed(before, after):
            seen.add(after)
            read = settings(after)
            assert [row for row in read if not is_upstream(row[0])] == others, after
            assert {value for key, value in read if key.endswith(b".remote")} <= {b"origin"}, after
            passed += 1
    assert passed > 50


def test_upstreams_are_carried_over_into_a_config_that_someone_else_has_changed():
    def carried(ours, theirs):
        return sorted(settings(upstreams.carried_over(BASE, ours, theirs)))

    user, unset = b"[user]\n\tname = Someone\n", BASE.partition(b"[branch")[0]
    described = b"\tdescription = Theirs\n"
    assert upstreams.carried_over(BASE, BASE + FIX, BASE + user) == BASE + user + FIX
    assert carried(unset + FIX, BASE + described) == sorted(settings(unset + FIX + b'[branch "main"]\n' + described))
    assert upstreams.carried_over(BASE, BASE + user + FIX, BASE + user) == BASE + user + FIX
    their_own = BASE + FIX.replace(b"origin", b".")
    assert upstreams.carried_over(BASE, BASE + FIX, their_own) == their_own
    renamed = BASE.replace(b"origin", b"forge")
    assert upstreams.carried_over(BASE, BASE + FIX, renamed) == renamed
    assert upstreams.carried_over(BASE, BASE + FIX + user, BASE) is None
