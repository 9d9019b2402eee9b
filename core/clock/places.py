"""Finds the time zone that someone means by an IANA name, a city, a country or an abbreviation."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.resources import files

_OTHER_NAMES = {
    "UTC": "utc, gmt, zulu",
    "Africa/Johannesburg": "sast, cape town, durban, pretoria",
    "Africa/Lagos": "wat, abuja",
    "America/Anchorage": "akst, akdt, alaska",
    "America/Chicago": "ct, cst, cdt, central, austin, dallas, houston, minneapolis, nashville, new orleans, illinois",
    "America/Denver": "mt, mst, mdt, mountain, salt lake city, colorado, utah",
    "America/Edmonton": "calgary",
    "America/Los_Angeles": "pt, pst, pdt, pacific, la, sf, san francisco, san diego, seattle, las vegas, california",
    "America/New_York": "et, est, edt, eastern, nyc, new york city, boston, miami, atlanta, philadelphia, "
    "washington dc, dc, georgia",
    "America/Phoenix": "mst, arizona",
    "America/Puerto_Rico": "san juan",
    "America/Sao_Paulo": "brt, rio, rio de janeiro, brasilia",
    "America/Toronto": "montreal, ottawa",
    "Asia/Dhaka": "bst",
    "Asia/Dubai": "uae, abu dhabi",
    "Asia/Ho_Chi_Minh": "hanoi, saigon, ho chi minh city",
    "Asia/Hong_Kong": "hkt",
    "Asia/Jerusalem": "ist, tel aviv",
    "Asia/Karachi": "pkt, islamabad, lahore",
    "Asia/Kolkata": "ist, calcutta, delhi, new delhi, mumbai, bangalore, bengaluru, chennai, pune",
    "Asia/Seoul": "kst, south korea",
    "Asia/Shanghai": "cst, beijing, shenzhen, guangzhou",
    "Asia/Singapore": "sgt",
    "Asia/Tokyo": "jst, osaka, kyoto",
    "Australia/Brisbane": "aest",
    "Australia/Perth": "awst",
    "Australia/Sydney": "aest, aedt, canberra",
    "Europe/Amsterdam": "rotterdam, the hague, holland",
    "Europe/Athens": "eet, eest",
    "Europe/Berlin": "cet, cest, central european, munich, munchen, hamburg, frankfurt, cologne, koln, stuttgart",
    "Europe/Dublin": "ist",
    "Europe/Istanbul": "ankara",
    "Europe/Kyiv": "kiev",
    "Europe/Lisbon": "porto",
    "Europe/London": "gmt, bst, uk, united kingdom, britain, england, scotland, wales, edinburgh, glasgow",
    "Europe/Madrid": "barcelona, seville, cordoba",
    "Europe/Moscow": "msk",
    "Europe/Paris": "lyon, marseille",
    "Europe/Rome": "milan, naples, turin",
    "Europe/Vienna": "wien",
    "Europe/Warsaw": "krakow",
    "Europe/Zurich": "geneva, bern, basel",
    "Pacific/Auckland": "nzst, nzdt, wellington",
    "Pacific/Honolulu": "hst, hawaii",
}
"""What people call zones, beyond the cities and countries of the IANA database. A name that stands twice is unclear."""
_MOST_OF_THE_US = ("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles")
_PLAIN_WORDS = ("center", "christmas", "easter", "midway", "resolute", "reunion", "wake")
"""These end the names of zones, but hardly anyone who writes them means the place."""
_OFFSET = re.compile(r"(?:utc|gmt)? ?[+−-] ?\d\d?(?::?\d\d)?", re.IGNORECASE)
_WHERE_I_AM = re.compile(
    r"(?:(?:i am|i m|im|we are|we re|i live|it is|it s|its|my (?:time ?)?zone is|use) )?"
    r"(?:(?:based |living )?(?:in|on) )?(?:the )?(.+?)(?: time ?zone| time)?(?: please| thanks)?"
)
_SUGGESTED = 4


class UnclearZone(ValueError):
    """A name that stands for no zone, or for several. The message says what to write."""

    def __init__(self, message: str, candidates: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.candidates = candidates


def find_zone(text: str) -> str:
    """The IANA name of the one zone that the text means, as in "Europe/Berlin", "Berlin time" or "I'm in Chicago"."""
    found = zones_named(text)
    if len(found) == 1:
        return found[0]
    if found:
        some = found[:_SUGGESTED]
        choices = f"{', '.join(some[:-1])} or {some[-1]}"
        raise UnclearZone(f"{text!r} can mean several time zones. Name a city, or a zone such as {choices}.", some)
    if _is_offset(text):
        raise UnclearZone(f"{text!r} doesn't say when the clocks change. Name a large city in that zone.")
    raise UnclearZone(
        f"{text!r} is not an IANA zone, or a place that I know. "
        "Name the capital or a large city in that zone, or write it like Europe/Berlin."
    )


def zones_named(text: str) -> tuple[str, ...]:
    """Every zone that the text can mean, if all of it is the name of one or says where the writer is."""
    names = _names()
    if exact := names.get(text.strip().lower()):  # Etc/GMT+2 and Etc/GMT-2 differ only in what `_plain` drops.
        return exact
    if _is_offset(text):
        return ()
    place, comma, country = text.partition(",")
    if comma:  # "London, UK" is clear, and "London, Ontario" is not in England.
        return tuple(zone for zone in zones_named(place) if zone in zones_named(country.replace(",", " ")))
    said = _WHERE_I_AM.fullmatch(_plain(text))
    return names.get(_plain(text)) or (names.get(said[1], ()) if said else ())


def _is_offset(text: str) -> bool:
    return bool(_OFFSET.fullmatch(text.strip()))


def city_of(zone: str) -> str:
    """Such as "New York" for America/New_York."""
    return zone.rpartition("/")[2].replace("_", " ")


def _plain(text: str) -> str:
    """In lower case, with no accents, and with one space for any punctuation."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", letters))


@cache
def _names() -> Mapping[str, tuple[str, ...]]:
    names: dict[str, list[str]] = defaultdict(list)
    zones = files("tzdata").joinpath("zones").read_text("utf-8").split()
    for zone in zones:
        if "/" in zone:
            names[zone.lower()].append(zone)
            if not zone.startswith("Etc/"):
                names[_plain(zone)].append(zone)
    countries = {code: name for code, name, *_ in _rows("iso3166.tab")}
    for code, _, zone, *_ in _rows("zone.tab"):
        if not zone.startswith("Antarctica/") and _plain(city_of(zone)) not in _PLAIN_WORDS:
            names[_plain(city_of(zone))].append(zone)
        if zone != "Europe/Busingen":  # A village whose clocks have agreed with Berlin's since 1981.
            names[_plain(countries[code])].append(zone)
    for zone, others in _OTHER_NAMES.items():
        for name in others.split(", "):
            names[name].append(zone)
    names["us"] = names["usa"] = names["united states"] = [*_MOST_OF_THE_US, *names["united states"]]
    for zone in zones:  # These come last, because the zone EST has no summer time, unlike what people mean by it.
        names.setdefault(zone.lower(), [zone])
    return {name: tuple(dict.fromkeys(found)) for name, found in names.items()}


def _rows(table: str) -> Iterator[list[str]]:
    lines = files("tzdata.zoneinfo").joinpath(table).read_text("utf-8").splitlines()
    return (line.split("\t") for line in lines if not line.startswith("#"))
