"""What rules and grants must know about programs: which run other code, and which have subcommands."""

import re
from collections.abc import Sequence

COMMAND_TOOLS = ("shell", "process")
"""Tools that run whatever they are given."""
GIT_START = r"git( -[cC] \S+){0,30}"
"""A pattern for git and the options that may stand before its subcommand."""

_INTERPRETER = re.compile(
    r"(a|ba|da|z|k|c|tc|fi|rba)?sh|(i?python|pypy|perl|ruby|php|lua|luajit|tclsh)[\d.]*|"
    r"node(js)?|deno|bun|tsx|ts-node|irb|pwsh|powershell|osascript|R|Rscript|julia|java|groovy|expect|source|\."
)
_WRAPPER = re.compile(
    r"sudo|doas|su|runuser|pkexec|env|exec|eval|command|builtin|trap|time|timeout|nice|ionice|nohup|setsid|stdbuf|"
    r"taskset|chrt|flock|watch|xargs|parallel|find|fd|[gmn]?awk|sed|busybox|chroot|unshare|nsenter|strace|ltrace|gdb|"
    r"script|screen|tmux|ssh|at|systemd-run|npx|pnpx|bunx|uvx|n?vim?|ex|emacs|sqlite3|psql|mysql",
)
_RUNNING = frozenset({"run", "exec", "x", "dlx", "eval", "shell", "ssh", "debug", "foreach", "config", "tool"})
"""Subcommands that run what follows them, or arrange for it to be run."""
_ONE_LEVEL = re.compile(
    r"git|hg|svn|npm|pnpm|yarn|pip3?|pipx|uv|poetry|pdm|hatch|conda|mamba|micromamba|cargo|rustup|go|gem|bundle|"
    r"composer|mvn|gradlew?|dotnet|make|just|rake|docker|docker-compose|podman|kubectl|oc|helm|terraform|tofu|pulumi|"
    r"systemctl|apt|apt-get|dnf|yum|apk|brew|snap|nix|fly|flyctl|heroku|vercel|vault|openssl|rclone|restic|sayso"
)
_TWO_LEVELS = re.compile(
    r"gh|glab|aws|az|gcloud|doctl|ip|service|uv pip|git (stash|remote|submodule|worktree)|kubectl rollout|"
    r"(docker|podman) (compose|container|image|volume|network|system)|terraform state"
)


def program(word: str) -> str:
    return word.rpartition("/")[2]


def interprets(word: str) -> bool:
    return bool(_INTERPRETER.fullmatch(program(word)))


def wraps(word: str) -> bool:
    return bool(_WRAPPER.fullmatch(program(word)))


def naming_words(words: Sequence[str]) -> int:
    """How many leading words name the action: 1 for `touch`, 2 for `git commit`, 3 for `gh pr list`."""
    name = program(words[0])
    if _TWO_LEVELS.fullmatch(name) or _TWO_LEVELS.fullmatch(" ".join((name, *words[1:2]))):
        return 3
    return 2 if _ONE_LEVEL.fullmatch(name) else 1


def runs_others(words: Sequence[str]) -> bool:
    """Whether the later words may themselves be a command or a program's text."""
    if not words:
        return False
    named = words[1 : naming_words(words)]
    later = words[1:] if any(word.startswith("-") for word in named) else named
    return wraps(words[0]) or interprets(words[0]) or not _RUNNING.isdisjoint(later)
