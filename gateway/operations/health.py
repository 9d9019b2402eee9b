"""Whether each platform's adapter works."""

from gateway.app import App
from gateway.link import Link


def platform_links(app: App) -> dict[str, Link]:
    """Without the terminal and the console, which have no connection to lose, and those that another node holds."""
    return {name: link for name, link in app.links.items() if not link.standby and link.channel not in app.channels}


def works(link: Link) -> bool:
    return link.ready.is_set() and not link.error
