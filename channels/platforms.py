"""The chat platforms that Sayso ships with."""

from collections.abc import Mapping
from importlib import import_module

from .registration import ShippedPlatform

_FOLDERS = ("telegram", "slack", "discord", "matrix")

PLATFORMS: Mapping[str, ShippedPlatform] = {
    name: import_module(f".{name}.platform", __package__).PLATFORM for name in _FOLDERS
}
"""By name, in the order in which `sayso setup` offers them."""
