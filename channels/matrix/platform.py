"""How Matrix is set up, checked and started."""

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ...config.load import Config
from ...core.contracts.people import Address
from ..protocol import Channel, Finding
from ..registration import PasswordPlatform

if TYPE_CHECKING:
    from .api import Api

_TOKEN = "MATRIX_ACCESS_TOKEN"


class _Matrix(PasswordPlatform):
    name = "matrix"
    tokens = {_TOKEN: "Access token"}
    steps = (
        "On your homeserver, make an account for the bot alone.",
        "Sign in with it here. A token from a chat app won't do, since that app holds its encryption keys.",
    )
    required_urls = {"homeserver": "The homeserver's URL"}
    library = "nio"

    def adapter(self, config: Config) -> Channel:
        from .adapter import Matrix
        from .signing import RECOVERY_KEY

        api, recovery_key = _api(config, config.env[_TOKEN]), config.env.get(RECOVERY_KEY, "")
        return Matrix(config.settings.matrix, api, self.folders(config), recovery_key)

    async def ask(self, config: Config) -> list[Finding]:
        from .checks import check

        async with _opened(config, config.env[_TOKEN]) as api:
            return await check(api, config.settings.matrix, self.folders(config).device)

    async def look_at_chat(self, config: Config, address: Address) -> None:
        from .checks import look_at_chat

        async with _opened(config, config.env[_TOKEN]) as api:
            await look_at_chat(api, address)

    async def sign_in(self, config: Config, user: str, password: str) -> Mapping[str, str]:
        from .checks import sign_in

        async with _opened(config, "") as api:
            return {_TOKEN: await sign_in(api, user, password)}

    async def before_pairing(self, config: Config) -> str:
        from .client import who_am_i

        async with _opened(config, config.env[_TOKEN]) as api:
            return f"In your chat app, start a direct message with {(await who_am_i(api)).user}."


def _api(config: Config, token: str) -> "Api":
    from .api import Api

    return Api(config.settings.matrix.homeserver or "", token, config.network)


def _opened(config: Config, token: str) -> "contextlib.AbstractAsyncContextManager[Api]":
    return contextlib.aclosing(_api(config, token))


PLATFORM = _Matrix()
