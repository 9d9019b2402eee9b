"""Tells a secret in a `.env` file from a setting, by its name and the shape of its value."""

import re
from urllib.parse import urlsplit

from ..clock.zone import is_known

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PHRASE|MNEMONIC|CREDENTIAL|COOKIE|PRIVATE|HOOK|(TOKEN|KEY)(?![A-Z])|DATABASE_UR[LI]|SESSION_?ID"
    r"|(?<![A-Z])(PW|PWD|PIN|PAT|AUTH|SALT|DSN|KEYS|CREDS)(?![A-Z0-9])|((?<!BY)(?<!COM)PASS|(?<!OLD)(?<=.)PWD)(?![A-Z])"
)
_COMMON = re.compile(
    r"true|false|yes|no|on|off|none|null|\d{1,3}|enabled|disabled|default|production|development|staging|test|testing"
    r"|local|localhost|127\.0\.0\.1|0\.0\.0\.0|telegram|discord|postgres|postgresql|mysql|root|admin|user|password"
    r"|secret|example|change[-_ ]?(me|this)|x+|\.+|<[^<>]*>|your[-_ ][a-z_ -]*|-----[A-Z0-9 ]+-----"
    r"|\$\{\w+\}|(?-i:\$[A-Z]+(_[A-Z0-9]+)+)",
    re.IGNORECASE,
)
"""Words that everyone knows, what stands in a template until someone fills it in, and another variable's name."""

_WORD = r"[A-Za-z0-9][\w.:+-]{0,63}"
_ORIGIN = r"https?://[\w.-]+(:\d+)?(/(api|openai|v\d\w*))*/?"
_SETTINGS = {
    "ENV|ENVIRONMENT|STAGE|MODE|LEVEL|FORMAT|REGION|LANG|LANGUAGE|LOCALE|LC_[A-Z]+|ENCODING|TERM|EDITOR": _WORD,
    "PROVIDER|BACKEND|DRIVER|ENGINE|ALGORITHM|TYPE|METHOD|VERSION|BRANCH": _WORD,
    "MODEL|MODEL_(NAME|ID)|LLM": r"[\w.:@/-]{1,100}",
    "PORT|BYTES|SIZE|LIMIT|LENGTH|TIMEOUT|TTL|INTERVAL|EXPIRY|EXPIRES_IN|MS|SECONDS|MINUTES": r"[\d.]+ ?[A-Za-z]{0,8}",
    "(DIR|FOLDER|FILE|BUNDLE)|[A-Z]*(PATH|HOME)": r"(/|~/|\.\.?/)[\w ./:-]*",
    "NO_PROXY": r"[\w .,:/*\[\]-]+",
    "PROXY": r"(\w+://)?[\w.:\[\]-]+/?",
    "(BASE|API|APP|SITE|PUBLIC)_URL|API_BASE|ENDPOINT|ORIGIN|HOST": _ORIGIN,
}
"""The endings of settings' names, each with the shape of its value."""
_LABELS = r"IDS?|USERS?|USERNAME|OWNERS?|CHAT|CHANNEL|NAME|HOST|HOSTNAME|DOMAIN|EMAIL"
_LABEL = r"[\w .,:@#-]+"
_CHAT = r"telegram:-?\d+(/\d+)?|slack:[A-Z0-9]{3,12}|discord:\d+|[a-z]+:(@[\w.=+-]+:[\w.-]+|![\w-]+(:[\w.-]+)?)"
_LOOPBACK = r"\w+://(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d+)?(/\d*)?"

_ABOUT_A_SECRET = (
    "NAME|PREFIX|HEADER|TABLE|DOMAINS?|PATH|FILE|DIR|PORT|AGE|DAYS|HOURS|EXPIRES_IN|SAMESITE|GUARD|BROKER|MODEL"
    "|REDIRECT|SESSION_COOKIE|APPLICATION_CREDENTIALS|(PARTITION|SORT|PRIMARY|ROUTING|CACHE|STORAGE)_KEY|AUTH_UR[LI]"
)
"""Endings that make a name such as `TOKEN_HEADER` a setting's."""
_OWN_PAGES = "(API|BASE|APP|SITE|AUTH|NEXTAUTH|CALLBACK|REDIRECT|GRAPHQL)_(UR[LI]|ENDPOINT)"
"""Under any other name, the path of an address on another machine may be all that guards it, as a webhook's is."""
_ACCOUNTS = "DB|DATABASE|USER|USERNAME|NAME"
_DATABASE_FILE = r"(sqlite3?:|file:)[\w./:-]+"
_URL = re.compile(r"""[\w+]{1,30}://(?P<host>[^\s,"'/?#]*)(?P<rest>[^\s,"']*)""")
_BETWEEN_WORDS = re.compile(r"""[\s_.,:/@*=?&~\[\]<>()"'\\-]+|\$\{[A-Z_]+\}|\$[A-Z_]+\b""")
_PLAIN_WORD = re.compile(r"([A-Z]?[a-z]{1,20}([A-Z][a-z]{2,20})*|[A-Z]{1,20})\d?|v\d+|\d{1,10}[A-Za-z]{0,2}|")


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
    name = name.upper()
    if not is_secret(name, value) or value.upper() in name or re.fullmatch(_DATABASE_FILE, value):
        return False
    if _SECRET_NAME.search(name) and not _ends(name, _ABOUT_A_SECRET):
        return True
    return not (all(_is_open(name, url) for url in _URL.finditer(value)) and is_words(_URL.sub(r"/\g<rest>", value)))


def is_words(value: str) -> bool:
    """Whether it is only words and short numbers, as a person names things and no generator of keys would."""
    is_password = re.fullmatch(r"[A-Za-z]+\d", value)
    return not is_password and all(map(_PLAIN_WORD.fullmatch, _BETWEEN_WORDS.split(value)))


def names_an_account(name: str) -> bool:
    return _ends(name.upper(), _ACCOUNTS)


def is_common(value: str) -> bool:
    return bool(_COMMON.fullmatch(value))


def password_in(url: str) -> str:
    try:
        return urlsplit(url).password or ""
    except ValueError:
        return ""


def _is_setting(name: str, value: str) -> bool:
    return any(_ends(name, endings) and re.fullmatch(shape, value) for endings, shape in _SETTINGS.items())


def _is_open(name: str, url: re.Match[str]) -> bool:
    """Whether knowing this address lets nobody in."""
    if "@" in url["host"] or "?" in url["rest"]:
        return False
    is_local = "." not in url["host"] or url["host"].partition(":")[0] in ("127.0.0.1", "0.0.0.0")
    return bool(is_local or re.fullmatch(_ORIGIN, url[0]) or _ends(name, _OWN_PAGES))


def _ends(name: str, endings: str) -> bool:
    return bool(re.search(rf"(^|_)({endings})$", name))


def _is_zone(value: str) -> bool:
    return bool(re.fullmatch(r"[A-Z][\w/+-]{1,40}", value)) and is_known(value)
