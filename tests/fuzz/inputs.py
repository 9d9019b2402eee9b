"""Turns arbitrary bytes into input that is likely to mean something to a parser."""

import copy

LINES = ["a\n", "a\n", "b\n", "c\n", "\n", "a\r\n", "a", "\r", "é\n", "\ufeff", "\u2028", "@@\n", "-\n"]
MARKDOWN = [
    *"\\`*_~|[]()<>#-:@.!&1a \n\t\r\0é🙂🔐\u200b\u2028\xa0\x1b",
    *(
        "**",
        "~~",
        "```",
        "```sh\n",
        "\n\n",
        "- ",
        "> ",
        "# ",
        "1. ",
        "    ",
        "|a|b|\n|-|-|\n",
        "---\n",
        "word ",
        "![",
        "](",
    ),
    *(
        "https://a.b/c_d",
        "[a](https://a.b)",
        "[a](tg://user?id=1)",
        "[a]: https://a.b\n",
        "mailto:a@b.c",
        "example.com",
    ),
    *(
        "@someone",
        "`@`",
        "someone",
        "@everyone",
        "<@1>",
        "<@U1>",
        "<!channel>",
        "&amp;",
        "&#x1F510;",
        "&#10;",
        "&#32;",
        "&#xD800;",
        "&lt;",
    ),
    *(":closed_lock_with_key:", ":closed_lock", "_with_key:", "-# "),
]
ACTION = '<action>{"tool": "note", "args": {"text": "a"}}</action>'
ACTIONS = [
    *'<>/"\\{}[]:,`a \n',
    *("<action>", "</action>", "<act", "ion>", "```", "\n\n", "> ", "    ", '"tool"', '"args"', "null", "1e999", "NaN"),
    *('{"tool": "note", "args": {"text": "a"}}', '{"tool": "', "\\ud800"),
    *(ACTION, ACTION, '<action>{"tool": "note", "args": {"text": "', '"}}</action>'),
]
SHELL = [
    *"ab=-#{},$!'\"\\`()<>|&;*?~/.[]1 \t\n\r\0é\xa0",
    *(
        "$(",
        "${",
        "$((",
        "<(",
        "<<",
        "<<<",
        "<<EOF\n",
        "\nEOF\n",
        "&&",
        "||",
        "2>",
        "\\\n",
        "$'",
        "[[ ",
        " ]]",
        " -c ",
        " -- ",
    ),
    *(
        f"{word} "
        for word in ("ls", "cat", "echo", "find", "-exec", "sed", "git", "env", "-S", "sudo", "xargs", "bash")
    ),
    *(f"{word} " for word in ("eval", "timeout", "export", "cd", "rm", "-rf", "dd", "if", "then", "fi", "for", "in")),
    *(f"{word} " for word in ("do", "done", "case", "esac", "while", "function", "sort", "awk", "printf", "command")),
]
_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    10**30,
    float("inf"),
    float("nan"),
    "",
    "x",
    "\ud800",
    "{",
    [],
    [None],
    [{}],
    {},
    {"a": 1},
]


def text(data, pieces, run=300):
    """A byte picks a piece. The highest few repeat the one before, so that short inputs reach the size limits."""
    chosen = [""]
    for byte in data:
        chosen.append(pieces[byte % len(pieces)] if byte < 252 else chosen[-1][:8] * run)
    return "".join(chosen)


def events(data, samples):
    """Three bytes pick one of the samples, a place in it, and what to put there instead."""
    for sample, place, value in zip(data[::3], data[1::3], data[2::3], strict=False):
        event = copy.deepcopy(samples[sample % len(samples)])
        places = list(_places(event))
        holder, key = places[place % len(places)]
        if value < 10:
            del holder[key]
        elif value < 128:
            holder[key] = copy.deepcopy(_VALUES[value % len(_VALUES)])
        yield event


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
        yield node, key
        yield from _places(node[key])
