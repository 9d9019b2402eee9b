"""Finds the plug-ins that the config names, which other packages register by entry point."""

from importlib.metadata import entry_points
from typing import Any, Literal

from .load import ConfigError

Group = Literal["sayso.channels", "sayso.providers", "sayso.runtimes", "sayso.stores", "sayso.vectors"]


def installed(group: Group) -> list[str]:
    """The names that packages have registered in this group. None of them is imported."""
    return sorted(entry_points(group=group).names)


def load_entry_point(group: Group, name: str) -> Any:
    """The object that a package has registered under this name. Raises `ConfigError`."""
    known = entry_points(group=group)
    if name not in known.names:
        others = f"Installed: {', '.join(sorted(known.names))}" if known else "None is installed"
        raise ConfigError(f"No package in Sayso's environment has a {group} entry point named {name!r}. {others}.")
    try:
        return known[name].load()
    except Exception as error:  # Importing another package may raise anything.
        raise ConfigError(f"Can't load {known[name].value} for {name}: {type(error).__name__}: {error}") from error
