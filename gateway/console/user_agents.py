"""Names a browser by its User-Agent header, so that a person can tell their sign-ins apart."""

from collections.abc import Mapping

_BROWSERS = {
    "Edge": ("Edg/", "EdgA/", "EdgiOS/"),
    "Opera": ("OPR/",),
    "Samsung Internet": ("SamsungBrowser/",),
    "Firefox": ("Firefox/", "FxiOS/"),
    "Chrome": ("Chrome/", "CriOS/"),
    "Safari": ("Safari/",),
}
_SYSTEMS = {
    "iPhone": ("iPhone",),
    "iPad": ("iPad",),
    "Android": ("Android",),
    "ChromeOS": ("CrOS",),
    "Windows": ("Windows",),
    "macOS": ("Macintosh",),
    "Linux": ("Linux",),
}
"""In both, the first that fits counts, since each header also names those that it stems from."""


def browser_of(user_agent: str) -> str:
    """Such as "Firefox on Android", or empty. It is only what the browser claims, and none of the header is kept."""

    def first(names: Mapping[str, tuple[str, ...]]) -> str:
        return next((name for name, marks in names.items() if any(mark in user_agent for mark in marks)), "")

    browser, system = first(_BROWSERS), first(_SYSTEMS)
    return f"{browser or 'A browser'} on {system}" if system else browser
