"""The time zone for people who have none, and how a time is written in one."""

import logging
from datetime import UTC, datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from tzlocal import get_localzone_name

from ...config.load import Config

log = logging.getLogger(__name__)


def default_zone(config: Config) -> str:
    """`schedules.timezone`, else the zone that `TZ` names, else the machine's."""
    if configured := config.settings.schedules.timezone:
        return configured.key
    return machines_zone(config)


def machines_zone(config: Config) -> str:
    """The zone that `TZ` names, else that of the system."""
    named = config.env.get("TZ", "").removeprefix(":")
    if is_known(named):
        return named
    zone = _systems_zone()
    if named and not named.startswith("/"):
        log.warning("TZ=%s is not an IANA zone, such as Europe/Berlin, so times are in %s.", named, zone)
    return zone


def _systems_zone() -> str:
    try:
        return get_localzone_name() or "UTC"
    except (ZoneInfoNotFoundError, ValueError) as error:
        log.warning("The machine's zone can't be read, so times are in UTC. Set schedules.timezone. %s", error)
        return "UTC"


def is_known(zone: str) -> bool:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return False
    return True


def local_time(at: float, zone: str) -> str:
    """Such as "Tue 2031-04-29 17:30 Europe/Berlin". It is in UTC, and says so, if this machine lacks the zone."""
    if not is_known(zone):
        return f"{datetime.fromtimestamp(at, UTC):%a %Y-%m-%d %H:%M} UTC"
    return f"{on_the_clock(at, zone):%a %Y-%m-%d %H:%M} {zone}"


def on_the_clock(at: float, zone: str) -> datetime:
    """What the clocks of a known zone show at this time."""
    return datetime.fromtimestamp(at, ZoneInfo(zone))
