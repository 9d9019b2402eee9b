"""Reads a message as Discord's clients do: left to right, the first rule that matches."""

import re
from dataclasses import dataclass, field

_RULES = {
    "fence": r"```(?:[a-zA-Z0-9_+\-.#]+?\n)?\n*([^\n].*?)\n*```",
    "escape": r"\\([^0-9A-Za-z\s])",
    "code": r"(`+)(.*?[^`])\1(?!`)",
    "link": r"\[((?:\\.|[^\]\\])+)\]\(<?(https?://[^\s>)]+)>?\)",
    "url": r"""<(https?://[^ >]+)>|(https?://[^\s<]+[^<.,:;"')\]\s])""",
    "bold": r"\*\*((?:\\.|[^\\])+?)\*\*(?!\*)",
    "underline": r"__((?:\\.|[^\\])+?)__(?!_)",
    "italic": r"\*(?=\S)((?:\*\*|\\.|[^*\\])+?)(?<=\S)\*(?!\*)|\b_((?:\\.|[^\\_])+?)_\b",
    "strike": r"~~((?:\\.|[^\\])+?)~~",
    "spoiler": r"\|\|(.+?)\|\|",
    "heading": r"(?<![^\n])(?:> )?#{1,3} +([^\n]*)",
    "line": r"(?<![^\n])(?:-# |> |>>> | *[-*] | *\d+\. )",
    "mention": r"<[@#][!&]?\d+>|<t:\d+(?::\w)?>|<a?:\w+:\d+>",
    "emoji": r":(closed_lock_with_key|smile|100|b):",
}
_COMPILED = {name: re.compile(rule, re.DOTALL) for name, rule in _RULES.items()}
_IN_A_LABEL = {name: rule for name, rule in _COMPILED.items() if name not in ("escape", "link", "url", "fence")}


@dataclass
class Seen:
    text: str = ""
    code: list = field(default_factory=list)
    links: list = field(default_factory=list)
    label_ends: list = field(default_factory=list)
    """For each link with a label, where in `text` that ends, and the address."""
    markup: list = field(default_factory=list)
    """The name of each rule that changed how something looks."""


def read(content, seen=None, rules=_COMPILED):
    seen, at = seen or Seen(), 0
    while at < len(content):
        name, match = next(((n, m) for n, rule in rules.items() if (m := rule.match(content, at))), (None, None))
        at = match.end() if match else at + 1
        if name not in (None, "escape", "url"):
            seen.markup.append(name)
        match name:
            case None:
                seen.text += content[at - 1]
            case "fence":
                seen.code.append(match[1])
                seen.text += match[1]
            case "escape":
                seen.text += match[1]
            case "code":
                seen.text += re.sub("^ (?= *`)|(?<=`) $", "", match[2])
            case "link":
                seen.links.append(match[2])
                read(match[1], seen, _IN_A_LABEL)
                seen.label_ends.append((len(seen.text), match[2]))
            case "heading":
                read(match[1].rstrip().rstrip("#"), seen, {n: rule for n, rule in rules.items() if n != "heading"})
            case "url":
                seen.links.append(match[1] or match[2])
                seen.text += seen.links[-1]
            case "mention":
                seen.text += "@someone"
            case "emoji":
                seen.text += "🔐" if "lock" in match[1] else "🙂"
            case "bold" | "underline" | "italic" | "strike" | "spoiler":
                read(match[match.lastindex], seen, rules)
    return seen
