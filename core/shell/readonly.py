"""The programs that only read, and the arguments with which they stop doing so."""

import re
from collections.abc import Sequence

from .syntax import Word
from .wrappers import program

_ALWAYS = """
    : b2sum base32 base64 basename cat cd cksum cmp column comm cut df diff dirname du echo egrep exit expand expr
    factor false fgrep fmt fold free getconf grep groups head hexdump id join jq locale ls lsb_release lscpu md5sum nl
    nproc numfmt od paste pgrep printenv ps pwd readlink realpath rev seq sha1sum sha224sum sha256sum sha384sum
    sha512sum sleep stat strings tac tail tr true tty type uname unexpand uptime wc whereis which whoami zcat zgrep
"""

_UNLESS = {
    "find": r"-(delete|exec|execdir|ok|okdir|fls|fprint.*)",
    "sort": r"-[a-zA-Z]*o.*|--(o|co).*",
    "shuf": r"-[a-zA-Z]*o.*|--o.*",
    "tree": r"-[a-zA-Z]*[oR].*",
    "file": r"-[a-zA-Z]*C.*|--co.*",
    "rg": r"--(pre|hostname-bin)(=.*)?",
    "fd": r"-[a-zA-Z]*[xX].*|--exec.*",
    "git": r"--(ou|ext-diff|open-files|exec).*|-[a-zA-Z]*O.*",
}
"""The programs that only read, unless an argument matches. GNU programs take any unambiguous start of a long option."""

_LONGEST = 5_000  # Keeps the matching quick.
_ANY = r"(\0[^\0]*)*"
_OPERAND = r"\0[^\0-][^\0]*"
_ADDRESS = r"(\d+|\$|/[^/\\\[\0\n]*/)"
_SED_PATTERN = r"([^/\\\[\0\n]|\\[^\0\n]|\[\^?(\[:\w+:\]|[^]/\\\[\0\n])+\])*"
_SED = rf" *({_ADDRESS}(,\+?{_ADDRESS})?)?!?([pdq=]|s/{_SED_PATTERN}/([^/\\\0\n]|\\[^\0\n])*/[gipI\d]*)"
_SED_SCRIPT = rf"\0{_SED}(;{_SED})*;?"
_AWK = r"(?![^\0]*(system|getline|@|\\\n|print[^\0]*[>|]))[^\0-][^\0]*"
_PIP = rf"\0(list|freeze|check|show)(\0-[fv]|\0--format=\w+|{_OPERAND})*"
_GIT_READS = (
    "status|log|diff|show|blame|grep|shortlog|describe|rev-parse|rev-list|ls-files|ls-tree|cat-file|show-ref"
    "|merge-base|diff-tree|for-each-ref|count-objects|check-ignore|name-rev"
)
_GIT_LISTS = r"(\0(-[arv]+|--(all|remotes|verbose|show-current|merged|no-merged|sort=[^\0]*|format=[^\0]*)))*"
_ONLY = {
    "git": r"(\0--no-pager|\0-C\0[^\0]+)*\0("
    rf"({_GIT_READS}|stash\0(list|show)|worktree\0list|reflog\0show|remote\0get-url){_ANY}"
    rf"|(branch|tag){_GIT_LISTS}(\0(-l|--list|--contains)({_OPERAND})*)?|remote(\0-v)?|reflog(\0-n\0\d+|\0-\d+)?"
    rf"|config(\0--(local|global))?\0(-l|--list|(--get\0)?\w+\.[\w.-]+)|--version)",
    "sed": rf"(\0-[nEr]+)*((\0-e{_SED_SCRIPT})+|{_SED_SCRIPT})({_OPERAND})*",
    "awk": rf"(\0-F\0?[^\0]+|\0-v\0\w+=[^\0]*)*\0{_AWK}({_OPERAND})*",
    "uniq": r"(\0-[cdiu]+|\0-[fsw]\0?\d+)*(\0[^\0*?\[-][^\0*?\[]*)?",
    "xxd": r"(\0-[lscg]\0?\d+|\0-[pbu])*(\0[^\0*?\[-][^\0*?\[]*)?",
    "date": r"(\0(-[uR]|-I\w*|--utc|--iso-8601(=\w+)?|--date=[^\0]*|-[dr]\0[^\0]+|\+[^\0]*))*",
    "hostname": r"(\0-[fsiI])?",
    "env": "",
    "set": r"(\0-[eux]+|\0-[eux]*o\0pipefail)+",
    "read": r"(\0-r)?(\0[a-z_]+(?<!_proxy))*",
    "command": rf"\0-[vV]{_ANY}",
    "tar": rf"\0(-?(?=[a-z]*t)[tvzjJ]+f|--list\0-f)\0[^\0:]+({_OPERAND})*",
    "node": r"\0-v",
    "java": r"\0-version",
    "go": r"\0(version|env(\0-json|\0[A-Z\d_]+)*)",
    "npm": rf"\0(-v|(ls|list)(\0--(depth=\d+|all|json)|{_OPERAND})*)",
    **dict.fromkeys(("pip", "pip3"), _PIP),
    **dict.fromkeys(("python", "python3"), rf"\0(-V|-m\0(pip{_PIP}|json\.tool(\0[^\0*?\[-][^\0*?\[]*)?))"),
    "uv": rf"\0pip{_PIP}",
    "unzip": rf"\0-l({_OPERAND})+",
}
"""The programs that count as read-only just if their arguments, each after a NUL, match."""

_VERSIONED = """
    bash cargo cc clang cmake curl docker gcc java make mypy node npm perl pip pip3 pnpm pytest python python3 ruby ruff
    rustc tsc uv yarn
"""
_TESTS_THAT_EVALUATE = ("-v", "-R", "-eq", "-ne", "-lt", "-le", "-gt", "-ge")

_FILTERS = {
    "head": r"(\0-[nc]\0?[+-]?\d+|\0-\d+)?",
    "tail": r"(\0-[nc]\0?[+-]?\d+|\0-\d+)?",
    "wc": r"(\0-[lwcm]+)*",
    "sort": r"(\0-[nrhuVfb]+|\0-[nrhuVfb]*k\0?\d[\d,.nrh]*|\0-t\0?[^\0])*",
    "uniq": r"(\0-[cdiu]+)*",
    "cut": r"(\0-d\0?[^\0]|\0-[fc]\0?[\d,-]+)+",
    "tr": _ANY,
    "column": r"(\0-t)?",
    "cat": "",
    "true": "",
    "echo": _ANY,
    "grep": rf"(\0-[ivEFwxcnoq]+|\0-[ABCm]\0?\d+)*{_OPERAND}",
    "jq": r"(\0-[rcSse]+)*(\0(?![^\0]*(env|ENV|import|include))[^\0-][^\0]*)?",
}


def is_read_only(words: Sequence[Word]) -> bool:
    name, arguments = program(words[0]), [word.text for word in words[1:]]
    if name in _ALWAYS.split():
        return True
    if name in ("[", "[[", "test"):
        return not set(arguments) & set(_TESTS_THAT_EVALUATE if name == "[[" else _TESTS_THAT_EVALUATE[:2])
    if name == "printf":
        return bool(arguments) and not (words[1].computed or arguments[0].startswith("-"))
    if any(word.computed for word in words):  # It could be any option.
        return False
    if name in _VERSIONED.split() and arguments == ["--version"]:
        return True
    if name in _UNLESS and any(re.fullmatch(_UNLESS[name], argument, re.DOTALL) for argument in arguments):
        return False
    return _matches(_ONLY[name], words) if name in _ONLY else name in _UNLESS


def is_filter(words: Sequence[Word]) -> bool:
    """Whether it reads nothing but its standard input, so that it is harmless even with no sandbox round it."""
    pattern = _FILTERS.get(program(words[0]))
    return pattern is not None and not any(word.computed or word.glob for word in words) and _matches(pattern, words)


def _matches(pattern: str, words: Sequence[Word]) -> bool:
    arguments = "".join(f"\0{word.text}" for word in words[1:])
    return len(arguments) <= _LONGEST and bool(re.fullmatch(pattern, arguments))
