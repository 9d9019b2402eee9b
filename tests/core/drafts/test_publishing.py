"""Which commands with the network come after the draft. Nothing here runs a command."""

from pathlib import Path

import pytest

from sayso.core.drafts.publishing import could_publish
from sayso.core.shell.judge import judge

NEVER = [
    "pip install release-notes ssh-audit 2>&1 | tail -3",
    "python3 -m venv .venv && . .venv/bin/activate && PIP_QUIET=1 .venv/bin/pip install -e . > log && pytest",
    "uv sync && uv run python -m pytest -k upload",
    "cd web && timeout 100 npm ci && npm run build",
    "cargo build --release",
    "make test",
    "git -C lib fetch origin release && git pull --rebase && git commit -m 'Before the push'",
    "gh pr view 3; gh release download v1",
    "curl -fsSL -o a.tgz https://example.org/release/a.tgz && tar xf a.tgz",
    "wget -T 5 https://example.org/a",
    "curl -d @body.json http://localhost:8000/upload",
    "curl -F f=@a.txt 127.0.0.1:$PORT/deploy",
]
UNLESS_WITH_A_SERVER = [
    "sh ship.sh",
    "./run",
    "python client.py",
    "uv run main.py",
    "npm run ship",
    "make ship",
    "a; if",
]
ALWAYS = [
    "git push",
    "git -C lib push origin main",
    "npm ci && npm publish",
    "bash -c 'docker push app'",
    "sh deploy.sh",
    "make test deploy",
    "python -m twine upload dist/*",
    "gh pr create --fill",
    "scp -r dist example.org:",
    "aws s3 sync . s3://example",
    "tar c . | curl --data-binary @- https://example.org",
    "curl -sT a.txt https://localhost.example.org/",
    "curl -T a.txt http://localhost/ https://example.org/",
    "wget --post-file=a.txt example.org",
    "git push; if",
]


@pytest.mark.parametrize(
    ("commands", "alone", "with_server"),
    [(NEVER, False, False), (UNLESS_WITH_A_SERVER, True, False), (ALWAYS, True, True)],
    ids=["never", "unless with a server", "always"],
)
def test_what_could_publish_the_draft(commands, alone, with_server):
    for command in commands:
        parts = judge(command, Path("/project"), Path("/home/user")).parts
        assert could_publish(command, parts, with_server=False) == alone, command
        assert could_publish(command, parts, with_server=True) == with_server, command
