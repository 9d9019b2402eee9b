"""Gives an edited text back the secrets that the page was shown only as masks."""

import re
from collections import defaultdict
from collections.abc import Callable

from ....core.secrets.scrubbing import storable
from ...http.wire import Refusal

_MASKS = re.compile(r"(\[secret:\w+\]|\[hidden\])")
_PLAIN_WORD = "[hidden]"
"""It masks a login's code or a sign-in link, but people also just write it."""


def unmasked(edited: str, original: str, mask: Callable[[str], str]) -> str:
    """`edited`, with each mask replaced by what it hid in `original`. Raises `Refusal` where that is in doubt."""
    hidden, pieces = _hidden_in(storable(original), mask(original)), _MASKS.split(edited)
    places: dict[str, list[int]] = defaultdict(list)
    for place in range(1, len(pieces), 2):
        places[pieces[place]].append(place)
    for name, used in places.items():
        for place, value in zip(used, _values(name, hidden.get(name, []), len(used)), strict=True):
            pieces[place] = value
    text = "".join(pieces)
    if mask(text) != mask(edited):  # A short secret is recognised only by the name before it.
        raise Refusal(400, "After this change a masked secret would show. Keep the text before its mask as it was.")
    return text


def _values(name: str, hidden: list[str], count: int) -> list[str]:
    """What stands for each of the `count` uses of one mask."""
    if len(hidden) == count:
        return hidden
    if len(set(hidden)) == 1:
        return hidden[:1] * count
    if hidden:
        raise Refusal(400, f"{name} stands for several values in this file, so keep all of its uses, or none.")
    if name == _PLAIN_WORD:
        return [name] * count
    raise Refusal(400, f"{name} masks a secret that this file doesn't hold. Name the variable that holds it instead.")


def _hidden_in(text: str, masked: str) -> dict[str, list[str]]:
    """By mask, the parts of the text that it took the place of, in order."""
    first, *rest = _MASKS.split(masked)
    hidden: dict[str, list[str]] = defaultdict(list)
    start = len(first)
    for number, (name, following) in enumerate(zip(rest[::2], rest[1::2], strict=True), 1):
        if number == len(rest) // 2:
            end = len(text) - len(following)
        else:
            end = text.find(following, start + (len(name) if text.startswith(name, start) else 1))
        hidden[name].append(text[start:end])
        start = end + len(following)
    return hidden
