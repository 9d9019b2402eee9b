"""Writes out what Block Kit draws: people's rich text and tables, and apps' layouts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ..shown import button, label, lines, quoted, table, unknown
from .text import dated, linked, readable, unescaped
from .web import Json

_MARKS = (("bold", "*"), ("italic", "_"), ("strike", "~"), ("code", "`"))
_WORDS = ("title", "name", "subtitle", "label", "text", "description", "status", "join_url")
"""The keys whose strings are shown, in the order in which they are drawn. Other strings are ids and settings."""
_UNSEEN = {"confirm", "fallback", "icon", "slack_icon", "slack_file", "style", "column_settings", "workflow"}
_NOTHING_TO_READ = {"divider", "context_actions"}


@dataclass(frozen=True, slots=True)
class Layout:
    """Turns blocks into text. Slack keeps adding kinds, so one that is not named here gives whatever words it has."""

    names: Mapping[str, str]
    """Of people, channels and user groups, by id."""

    def text(self, node: Any) -> str:
        """The words of a block, of an element or of a list of them."""
        if isinstance(node, list):
            return lines(*map(self.text, node))
        if not isinstance(node, dict):
            return readable(node, self.names) if isinstance(node, str) else ""
        match kind := node.get("type", ""):
            case "plain_text":
                return unescaped(node.get("text", ""))
            case "raw_text" | "raw_number" | "markdown":
                return str(node.get("text") or node.get("value", ""))
            case "rich_text":
                return lines(
                    *(self._passage(element).removesuffix("\n") or " " for element in node.get("elements", ()))
                )
            case "table" | "data_table":
                rows = [[self.text(cell) for cell in row] for row in node.get("rows", ())]
                return lines(self.text(node.get("caption")), table(rows))
            case "data_visualization":
                return lines(label("Chart", self.text(node.get("title"))), self._chart(node.get("chart", {})))
            case "image":
                return label("Image", *dict.fromkeys((self.text(node.get("title")), node.get("alt_text"))))
            case "video":
                return lines(label("Video", node.get("title_url") or node.get("video_url", "")), self._parts(node))
            case "button" | "workflow_button":
                return button(self.text(node.get("text")), node.get("url", ""))
            case "context" | "actions":
                return " ".join(filter(None, map(self.text, node.get("elements", ()))))
        if "options" in node or "option_groups" in node or kind.endswith(("select", "picker", "_input")):
            return self._field(node)
        if not kind or kind in _NOTHING_TO_READ:
            return "" if kind else self._parts(node)
        return self._parts(node) or self.text(node.get("fallback")) or unknown(kind)

    def _parts(self, node: Json) -> str:
        inner = (key for key, value in node.items() if isinstance(value, dict | list) and key not in _UNSEEN)
        last = ("accessory", "actions")
        keys = dict.fromkeys((*_WORDS, *sorted(inner, key=last.__contains__)))
        return lines(*(self.text(node.get(key)) for key in keys))

    def _field(self, node: Json) -> str:
        """A menu, a set of checkboxes or an input, with what is chosen in it."""
        grouped = (option for group in node.get("option_groups", ()) for option in group.get("options", ()))
        options = [self.text(option.get("text")) for option in (*node.get("options", ()), *grouped)]
        initial = (value for key, value in node.items() if key.startswith("initial_"))
        chosen = ", ".join(lines(*map(self.text, initial)).splitlines())
        prompt = self.text(node.get("placeholder") or node.get("text"))
        return label("Options" if options else "Field", prompt, " | ".join(options), chosen and f"chosen: {chosen}")

    def _chart(self, chart: Json) -> str:
        series = chart.get("series") or [{"data": chart.get("segments", ())}]
        return lines(
            *(
                " ".join(filter(None, (one.get("name"), f"{point.get('label')}: {point.get('value')}")))
                for one in series
                for point in one.get("data", ())
            )
        )

    def _passage(self, element: Json) -> str:
        """A paragraph, a list, a quote or code. Every line of what is quoted starts with `>`."""
        leaves, kind = element.get("elements", ()), element.get("type")
        if kind == "rich_text_list":
            indent, first = "    " * element.get("indent", 0), element.get("offset", 0) + 1
            ordered = element.get("style") == "ordered"
            items = enumerate(map(self._passage, leaves), first)
            text = lines(*(f"{indent}{f'{number}.' if ordered else '•'} {item}" for number, item in items))
        elif kind == "rich_text_preformatted":
            text = f"```{element.get('language', '')}\n{''.join(map(self._leaf, leaves))}\n```"
        else:
            text = self._styled(leaves, _MARKS) if leaves else ""
        if kind == "rich_text_quote" or element.get("border"):
            return quoted(text)
        return text

    def _styled(self, leaves: Sequence[Json], marks: Sequence[tuple[str, str]]) -> str:
        """With the marks that are typed for each style. A mention gets none, so that the bot's can be taken out."""
        if not marks:
            return "".join(map(self._leaf, leaves))
        (style, mark), pieces = marks[0], []
        for has_it, run in groupby(
            leaves, lambda leaf: "user_id" not in leaf and bool(leaf.get("style", {}).get(style))
        ):
            text = self._styled(list(run), marks[1:])
            core = text.strip()
            pieces.append(text.replace(core, f"{mark}{core}{mark}", 1) if has_it and core else text)
        return "".join(pieces)

    def _leaf(self, leaf: Json) -> str:
        match kind := leaf.get("type", ""):
            case "text":
                return str(leaf.get("text", ""))
            case "user" | "canvas_user_mention":
                return f"@{self._name(leaf['user_id'])}"
            case "usergroup" | "team":
                return f"@{self._name(leaf[f'{kind}_id'])}"
            case "channel":
                return f"#{self._name(leaf['channel_id'])}"
            case "broadcast":
                return f"@{leaf['range']}"
            case "emoji":
                return _emoji(leaf)
            case "date":
                return dated(leaf["timestamp"], leaf.get("fallback", ""))
        words = leaf.get("text") or leaf.get("label") or leaf.get("value") or ""
        return linked(leaf.get("url", ""), str(words)) or unknown(kind)

    def _name(self, id: str) -> str:
        return self.names.get(id) or id


def _emoji(leaf: Json) -> str:
    """A workspace's own emoji has only a name."""
    points = leaf.get("unicode")
    return "".join(chr(int(point, 16)) for point in points.split("-")) if points else f":{leaf['name']}:"
