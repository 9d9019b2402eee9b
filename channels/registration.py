"""All that the rest of Sayso knows about a chat platform that it ships with."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..config.load import Config
from ..core.contracts.people import Address
from .protocol import Channel, Finding

CHANNEL_SECRETS = "channel-secrets"
"""The folder in home where platforms keep secrets that they make. A backup treats it as it does `.env`."""
CHANNEL_DEVICES = "channel-devices"
"""The one for what must never go back to an older copy, such as a ratchet. No backup or restore touches it."""


@dataclass(frozen=True, slots=True)
class Folders:
    """One platform's folders in `CHANNEL_SECRETS` and `CHANNEL_DEVICES`. They are made when they are first used."""

    secrets: Path
    device: Path


class ShippedPlatform(ABC):
    """A platform as `run`, `setup` and `doctor` know it. Each has a subclass in its folder's `platform.py`.

    A method imports the platform's library itself, so that an unused one is never loaded.
    """

    name: str
    """Also that of its folder, and of its table in `config.toml`."""
    tokens: Mapping[str, str]
    """What people call each, by its variable. Any of them switches the platform on."""
    steps: Sequence[str]
    """How a person gets the tokens."""
    required_urls: Mapping[str, str] = {}
    """What people call each URL in its table that has no default, by its key."""
    library: str = ""
    """The module that the extra of the platform's name installs. Empty if Sayso always has its library."""
    has_short_threads: bool = True
    """A thread is about one matter. Otherwise, as with Telegram's topics, it may be a chat that lasts for months."""

    @property
    def title(self) -> str:
        return self.name.capitalize()

    def folders(self, config: Config) -> Folders:
        return Folders(config.home / CHANNEL_SECRETS / self.name, config.home / CHANNEL_DEVICES / self.name)

    def is_replaced(self, config: Config) -> bool:
        """Whether the config has a plug-in of this name, which then gets the name and the tokens."""
        return self.name in config.settings.channels

    def is_set(self, config: Config) -> bool:
        return any(map(config.env.get, self.tokens)) and not self.is_replaced(config)

    def lacks(self, config: Config) -> list[Finding]:
        """What keeps its adapter from being made at all."""
        table = getattr(config.settings, self.name)
        lacking = [
            Finding(False, f"{self.name}.{key} is not set.", "`sayso setup` asks for it.")
            for key in self.required_urls
            if not getattr(table, key)
        ]
        return [*self.lacks_library(), *lacking]

    def lacks_library(self) -> list[Finding]:
        if not self.library or importlib.util.find_spec(self.library):
            return []
        fix = f"In Sayso's folder, install the extra: pip install '.[{self.name}]'"
        return [Finding(False, f"{self.title}'s library is not installed.", fix)]

    async def check(self, config: Config) -> list[Finding]:
        for name in self.tokens:
            if not all("!" <= character <= "~" for character in config.env.get(name, "")):
                return [Finding(False, f"{name} holds a character that no token has.", "Copy the token again.")]
        return self.lacks(config) or await self.ask(config)

    @abstractmethod
    def adapter(self, config: Config) -> Channel:
        """A new adapter, which has connected to nothing yet."""

    @abstractmethod
    async def ask(self, config: Config) -> list[Finding]:
        """What the platform says of the tokens and the bot's settings. A daemon may be running."""

    @abstractmethod
    async def look_at_chat(self, config: Config, address: Address) -> None:
        """Raises `SendError` if the bot can't post there, as far as that shows without a message being sent."""

    def to_paste(self) -> str:
        """Text that one of the `steps` has a person copy."""
        return ""

    async def before_pairing(self, config: Config) -> str:
        """What a person must know to reach the bot for the first time. Raises `SendError` or `ChannelError`."""
        return ""


class PasswordPlatform(ShippedPlatform):
    """A platform where the bot is an ordinary account, so `setup` can get the tokens by signing in."""

    @abstractmethod
    async def sign_in(self, config: Config, user: str, password: str) -> Mapping[str, str]:
        """New tokens, by variable. Raises `SendError`."""
