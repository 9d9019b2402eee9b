"""Which commands with the network come after the draft. Nothing here runs a command."""

from pathlib import Path

import pytest

from sayso.core.drafts.publishing import could_publish, suspects_for
from sayso.core.sandbox.command_call import CommandCall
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
UNKNOWN = [
    "sh ship.sh",
    "./install.sh",
    "python client.py",
    "uv run main.py",
    "npm run ship",
    "make ship",
    "node -e 'rows.push(1)'",
    "a; if",
]
NAMED_FOR_SENDING = [
    "sh deploy.sh",
    "python tools/release/notes.py",
    "make test deploy",
    "scp -r dist example.org:",
    "aws s3 sync . s3://example",
]
KNOWN_SENDERS = [
    "git push",
    "git -C lib push origin main",
    "npm ci && npm publish",
    "bash -c 'docker push app'",
    "python -m twine upload dist/*",
    "gh pr create --fill",
    "tar c . | curl --data-binary @- https://example.org",
    "curl -sT a.txt https://localhost.example.org/",
    "curl -T a.txt http://localhost/ https://example.org/",
    "wget --post-file=a.txt example.org",
    "git push; if",
]
HOSTS = ["example.org"]


@pytest.mark.parametrize(
    ("options", "with_server", "publishing"),
    [
        ({"network": True}, False, KNOWN_SENDERS + NAMED_FOR_SENDING + UNKNOWN),
        ({"hosts": HOSTS, "secrets": ["TOKEN"]}, False, KNOWN_SENDERS + NAMED_FOR_SENDING + UNKNOWN),
        ({"network": True}, True, KNOWN_SENDERS + NAMED_FOR_SENDING),
        ({"hosts": HOSTS}, False, KNOWN_SENDERS + NAMED_FOR_SENDING),
        ({}, False, KNOWN_SENDERS),
    ],
    ids=["the network", "hosts and a secret", "with a server", "hosts", "only the free hosts"],
)
def test_what_could_publish_the_draft(options, with_server, publishing):
    for command in NEVER + UNKNOWN + NAMED_FOR_SENDING + KNOWN_SENDERS:
        parts = judge(command, Path("/project"), Path("/home/user")).parts
        suspects = suspects_for(CommandCall(command, **options), with_server=with_server)
        assert could_publish(command, parts, suspects) == (command in publishing), command
