"""The transport under python-telegram-bot: what arrives, and whether a failed send may have arrived."""

import pytest

from sayso.channels.markdown.blocks import parse
from sayso.channels.protocol import Doubtful, Part, Retry
from sayso.channels.telegram.adapter import Telegram
from sayso.config.channels import TelegramSettings
from sayso.config.network import Network
from sayso.core.contracts.people import Address
from tests.standins.server import Server
from tests.standins.telegram import TOKEN

OWNER = Address("telegram", "1001", private=True)


async def send(url):
    adapter = Telegram(TelegramSettings(api_url=url), TOKEN, Network({}))
    try:
        await adapter.send(OWNER, Part(tuple(parse("a+b & c=é"))), "key")
        await adapter.send_file(OWNER, 'résumé\r\n"1".txt', b"data", "key")
    finally:
        await adapter.close()


async def test_words_and_names_arrive_as_they_are(telegram):
    await send(telegram.url)
    assert telegram.texts() == ["a+b & c=é", ""]
    assert telegram.sent[1].files == {'résumé "1".txt': b"data"}


async def test_with_no_connection_nothing_was_sent():
    async with Server() as gone:
        pass
    with pytest.raises(Retry) as refused:
        await send(gone.url)
    assert TOKEN not in str(refused.value)


async def test_a_connection_that_breaks_after_the_request_leaves_doubt(telegram):
    async def hang_up(perform):
        await perform()
        for connection in telegram._runner.server.connections:
            connection.transport.abort()
        return telegram.server_error()

    telegram.disturb("c=", hang_up)
    with pytest.raises(Doubtful, match=r"Disconnected|ClientOSError"):
        await send(telegram.url)
    assert len(telegram.sent) == 1
