"""What Slack accepts in a message, and what it then shows, pings and unfurls."""

import html
import json
import re
import unicodedata
from dataclasses import dataclass, field

_PING = re.compile(r"<(?:@[UW]\w+|!here|!channel|!everyone|!subteam\^\w+)[^>]*>")
_LINK = re.compile(r"https?://\w|\b\w+\.(?:com|org|net)\b")
_STYLES = {"bold", "italic", "strike", "code"}


class Refusal(Exception):
    def __init__(self, error, *, expected=False, **extra):
        self.error, self.expected, self.extra = error, expected, extra


@dataclass
class Content:
    text: str = ""
    buttons: dict = field(default_factory=dict)
    code: list = field(default_factory=list)
    pings: list = field(default_factory=list)
    links: list = field(default_factory=list)


def parsed(text):
    """Text that Slack parses: `text`, or a stream's Markdown."""
    shown = html.unescape(re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)).replace(":closed_lock_with_key:", "🔐")
    return Content(shown.replace("\u2060", ""), pings=_PING.findall(text), links=_LINK.findall(text))


def stored_size(text):
    """In bytes, with each emoji as a shortcode. Most of Slack's are the emoji's name in Unicode, or near it."""
    named = (f":{unicodedata.name(char)}:" if unicodedata.category(char) == "So" else char for char in text)
    return len("".join(named).encode(errors="replace"))


def content_of(arguments, *, edit=False):
    content, blocks = parsed(arguments.get("text", "")), arguments.get("blocks")
    if not (content.text or blocks):
        raise Refusal("no_text")
    if (stored_size if edit else len)(arguments.get("text", "")) > 4000:
        raise Refusal("msg_too_long")
    if not blocks:
        return content
    if len(blocks) > 50 or len(json.dumps(blocks, ensure_ascii=False)) > 13_000:
        raise Refusal("msg_blocks_too_long")
    lines = []
    for block in blocks:
        if block["type"] == "section":
            _require(block["text"]["type"] == "plain_text" and 1 <= len(block["text"]["text"]) <= 3000, block)
            lines.append(block["text"]["text"])
            continue
        _require(block["type"] in ("rich_text", "actions") and block["elements"], block)
        if block["type"] == "actions":
            _buttons(block["elements"], content)
        else:
            lines += [_section(element, content) for element in block["elements"]]
    content.text = "\n".join(lines)
    return content


def _require(valid, node):
    if not valid:
        raise Refusal("invalid_blocks", errors=[str(node)[:200]])


def _buttons(buttons, content):
    _require(len({button["action_id"] for button in buttons}) == len(buttons) <= 25, buttons)
    for button in buttons:
        label = button["text"]
        _require(label["type"] == "plain_text" and 1 <= len(label["text"]) <= 75, button)
        _require(1 <= len(button["value"]) <= 2000 and button.get("style", "primary") in ("primary", "danger"), button)
        content.buttons[label["text"]] = button["value"]


def _section(element, content):
    _require(element["type"] in ("rich_text_section", "rich_text_quote", "rich_text_preformatted"), element)
    _require(element["elements"], element)
    text = ""
    for leaf in element["elements"]:
        _require(set(leaf.get("style", ())) <= _STYLES and leaf.get("text", "absent"), leaf)
        if leaf["type"] == "link":
            content.links.append(leaf["url"])
        elif leaf["type"] in ("user", "usergroup", "broadcast"):
            content.pings.append(leaf)
        else:
            _require(leaf["type"] == "text", leaf)
        text += leaf.get("text") or leaf.get("url", "")
    if element["type"] == "rich_text_preformatted":
        content.code.append(text)
    return text
