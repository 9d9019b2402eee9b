"""Makes the channels and the runtime that other packages bring."""

import contextlib
from collections.abc import Iterator

from ...channels.protocol import Channel
from ...config.entry_points import load_entry_point
from ...config.load import Config, ConfigError
from ...config.plugins import scheme_of
from ...core.contracts.runtime import Runtime
from ...core.contracts.store import Store


def channels(config: Config) -> list[Channel]:
    """One for each `[channels.NAME]` table."""
    made: list[Channel] = []
    for name, options in config.settings.channels.items():
        make = load_entry_point("sayso.channels", name)
        with _settings_of(f"channel {name}"):
            made.append(make(options, config.env))
        if made[-1].name != name or name in ("local", "sayso", "web"):
            raise ConfigError(f"The channel of [channels.{name}] must have that `name`, and not a reserved one.")
    return made


def runtime(config: Config, store: Store) -> Runtime:
    """The runtime that `[runtime] url` names. It is not started yet."""
    url = config.settings.runtime.url
    name = scheme_of(url)
    make = load_entry_point("sayso.runtimes", name)
    with _settings_of(f"runtime {name}"):
        made: Runtime = make(url, config.env, store)
    return made


@contextlib.contextmanager
def _settings_of(plugin: str) -> Iterator[None]:
    """Turns the errors with which a plug-in refuses its settings into a `ConfigError`."""
    try:
        yield
    except (ValueError, TypeError, KeyError) as error:
        raise ConfigError(f"The {plugin} refuses its settings: {type(error).__name__}: {error}") from error
