"""Takes out of a text whatever should not be in a public bug report."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ....core.secrets.masking import Secrets
from ....core.text.invisible import printable
from ....core.text.markup import clip

LONGEST = 600
"""The most characters that are kept of one text."""
_READ = 5000
_WORD = r"""[^\s'"(<,=@]"""
_SHAPES = {
    r"(?i)(upstream proxy) \S+ (?=\()": r"\1 ",  # Its address says where someone works. Its variable follows.
    r"(?<=://)\S*@": "[hidden]@",  # A URL's user and password.
    r"(://[^\s?#]*[?#])[^\s'\")]+": r"\1[hidden]",  # Its query.
    r"/(?:home|Users)/[^/\s]+": "~",
    rf"(?<!{_WORD})(?!\w+://){_WORD}+(?<!:)@[\w.-]*\w": "[hidden]",  # An email address, or user:password@host.
    r"(?<![\w\]])[@!#][^\s:]+:[\w.-]*\w": "[id]",  # An account or a room on a named server.
    r"(?<![\w*.-])[\w.-]*\*{3,}[\w*.-]*": "[hidden]",  # A key that a provider has half masked.
    r"\b(?=[^\W\d]*\d)\w{20,}": "[hidden]",  # Such as an organisation's id, or a key that Sayso doesn't know.
    r"\b(?:\d{9,}|[A-Z](?=[A-Z]*\d)[A-Z\d]{8,})\b": "[id]",
}


class Redactor:
    """Hides the secrets, people and folders that it is told of, and whatever else has the shape of one."""

    def __init__(self, secrets: Secrets, env: Mapping[str, str], people: Iterable[str], home: Path) -> None:
        """`people` are ids and names. `home` is Sayso's."""
        self._secrets = secrets
        folders = {Path.home(): "~", home: "[home]", home.resolve(): "[home]"}
        masks = dict.fromkeys(filter(None, people), "[person]")
        masks |= {env[name]: f"[{name}]" for name in ("SSL_CERT_FILE", "SSL_CERT_DIR") if env.get(name)}
        masks |= {str(folder): mask for folder, mask in folders.items() if folder.name}
        # In any case of letters, since a library may put an error's whole text in lower case.
        masks |= {value: mask for value in env.values() if (mask := secrets.text(value)) != value}
        self._masks = {text.lower(): mask for text, mask in masks.items()}
        longest_first = "|".join(map(re.escape, sorted(masks, key=len, reverse=True)))
        self._known = re.compile(rf"(?<!\w)(?:{longest_first})(?!\w)", re.IGNORECASE)

    def __call__(self, text: str) -> str:
        """One line. It is cut last, since half of a secret would not be recognised."""
        text = self._known.sub(lambda found: self._masks.get(found[0].lower(), "[hidden]"), self._secrets.text(text))
        text = text[:_READ]
        for shape, mask in _SHAPES.items():
            text = re.sub(shape, mask, text)
        return clip(printable(text), LONGEST)
