"""Finds what other packages register by entry point."""

from typing import Any

from ...channels.protocol import Channel
from ...config.load import Config, ConfigError


def entry_point(group: str, name: str) -> Any:
    from importlib.metadata import entry_points

    known = entry_points(group=group)
    if name not in known.names:
        installed = f"Installed: {', '.join(sorted(known.names))}" if known else "None is installed"
        raise ConfigError(f"No package in Sayso's environment has a {group} entry point named {name!r}. {installed}.")
    try:
        return known[name].load()
    except Exception as error:  # Importing another package may raise anything.
        raise ConfigError(f"Can't load {known[name].value} for {name}: {type(error).__name__}: {error}") from error


def channels(config: Config) -> list[Channel]:
    """One for each `[channels.NAME]` table."""
    made: list[Channel] = []
    for name, options in config.settings.channels.items():
        make = entry_point("sayso.channels", name)
        try:
            made.append(make(options, config.env))
        except (ValueError, TypeError, KeyError) as error:
            raise ConfigError(f"The channel {name} refuses its settings: {type(error).__name__}: {error}") from error
        if made[-1].name != name or name in ("local", "sayso", "web"):
            raise ConfigError(f"The channel of [channels.{name}] must have that `name`, and not a reserved one.")
    return made
