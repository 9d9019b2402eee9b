"""Tells a secret in a `.env` file from a setting, by its name and the shape of its value."""

import re
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|PRIVATE|HOOK|(TOKEN|KEY)(?![A-Z])|DATABASE_UR[LI]|SESSION_?ID"
    r"|(?<![A-Z])(PASS|PWD?|PIN|AUTH|SALT|DSN|KEYS)(?![A-Z0-9])"
)
_COMMON = re.compile(
    r"true|false|yes|no|on|off|none|null|\d{1,3}|enabled|disabled|default|production|development|staging|test|testing"
    r"|local|localhost|127\.0\.0\.1|0\.0\.0\.0|telegram|discord|postgres|postgresql|mysql|root|admin|user|password"
    r"|secret|example|change[-_ ]?me|x+|\.+|<[^<>]*>|your[-_ ][a-z_ -]*|\$\{\w+\}",
    re.IGNORECASE,
)
"""Words that everyone knows, and what stands in a template until someone fills it in."""

_WORD = r"[A-Za-z0-9][\w.:+-]{0,63}"
_ORIGIN = r"https?://[\w.-]+(:\d+)?(/(api|openai|v\d\w*))*/?"
_SETTINGS = {
    "ENV|ENVIRONMENT|STAGE|MODE|LEVEL|FORMAT|REGION|LANG|LANGUAGE|LOCALE|LC_[A-Z]+|ENCODING|TERM|EDITOR": _WORD,
    "PROVIDER|BACKEND|DRIVER|ENGINE|ALGORITHM|TYPE|METHOD|VERSION|BRANCH": _WORD,
    "MODEL": r"[\w.:@/-]{1,100}",
    "PORT|BYTES|SIZE|LIMIT|LENGTH|TIMEOUT|TTL|INTERVAL|EXPIRY|EXPIRES_IN|MS|SECONDS|MINUTES": r"[\d.]+ ?[A-Za-z]{0,8}",
    "(DIR|FOLDER|FILE|BUNDLE)|[A-Z]*(PATH|HOME)": r"(/|~/|\.\.?/)[\w ./:-]*",
    "NO_PROXY": r"[\w .,:/*\[\]-]+",
    "PROXY": r"(\w+://)?[\w.:\[\]-]+/?",
    "(BASE|API|APP|SITE|PUBLIC)_URL|API_BASE|ENDPOINT|ORIGIN|HOST": _ORIGIN,
}
"""The endings of settings' names, each with the shape of its value."""
_LABELS = r"IDS?|USERS?|USERNAME|OWNERS?|CHAT|CHANNEL|NAME|HOST|HOSTNAME|DOMAIN|EMAIL"
_LABEL = r"[\w .,:@#-]+"
_CHAT = r"telegram:-?\d+(/\d+)?|slack:[A-Z0-9]{3,12}|discord:\d+"
_LOOPBACK = r"\w+://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/\d*)?"
_ORDINARY = re.compile(r"(([A-Z]?[a-z]{1,20}|[A-Z]{1,20}|\d{1,10})([ _.,:/@-]+|\Z))+")
"""Words and short numbers, as a person would choose them and no generator of keys would."""


def is_secret(name: str, value: str) -> bool:
    """For Sayso's own `.env`, where a value is secret unless it plainly isn't."""
    name = name.upper()
    if is_common(value) or _is_zone(value) or re.fullmatch(f"{_CHAT}|{_LOOPBACK}", value):
        return False
    if not re.search("HOOK|SECRET", name) and _is_setting(name, value):
        return False
    if _SECRET_NAME.search(name):
        return True
    is_label = _ends(name, _LABELS) and re.fullmatch(_LABEL, value) and not password_in(f"//{value}")
    return len(value) >= 8 and not is_label


def is_secret_in_project(name: str, value: str) -> bool:
    """For a workspace's `.env`. Its ordinary words stand in the project's code too, which a mask would spoil."""
    return is_secret(name, value) and bool(_SECRET_NAME.search(name.upper()) or not _is_ordinary(value))


def is_common(value: str) -> bool:
    return bool(_COMMON.fullmatch(value))


def password_in(url: str) -> str:
    try:
        return urlsplit(url).password or ""
    except ValueError:
        return ""


def _is_setting(name: str, value: str) -> bool:
    return any(_ends(name, endings) and re.fullmatch(shape, value) for endings, shape in _SETTINGS.items())


def _is_ordinary(value: str) -> bool:
    return bool(re.fullmatch(_ORIGIN, value) if "://" in value else _ORDINARY.fullmatch(value))


def _ends(name: str, endings: str) -> bool:
    return bool(re.search(rf"(^|_)({endings})$", name))


def _is_zone(value: str) -> bool:
    try:
        return bool(re.fullmatch(r"[A-Z][\w/+-]{1,40}", value) and ZoneInfo(value))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
