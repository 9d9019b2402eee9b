"""A record of a draft that the disk has damaged costs neither the chat nor the draft's files."""

import pytest

from tests.drafting import fill

pytestmark = pytest.mark.slow


async def test_a_damaged_ledger_is_made_again_and_overwrites_nobodys_edit(drafting, model):
    fill(drafting.workspace, {"shared.txt": "old\n"})
    daemon = await drafting.daemon.start()
    await drafting.turn("echo one > new.txt; echo ours > shared.txt")
    (ledger,) = daemon.home.glob("drafts/*/current/ledger.json")
    ledger.write_text(ledger.read_text()[:20])
    fill(drafting.workspace, {"shared.txt": "theirs\n"})
    assert "failed" not in await drafting.command("/status")

    shown, _ = await drafting.turn("cat shared.txt", "echo both > shared.txt")
    assert "ours" in shown and "theirs" in shown
    assert "record of your draft was damaged" in model.seen()
    await drafting.decide()
    assert (drafting.read("new.txt"), drafting.read("shared.txt")) == ("one\n", "both\n")


async def test_a_damaged_receipt_is_named_and_the_chat_goes_on(drafting):
    daemon = await drafting.daemon.start()
    await drafting.turn("echo one > a.txt")
    await drafting.decide()
    (receipt,) = daemon.home.glob("drafts/*/applied.json")
    receipt.write_text("{")
    (result,) = await drafting.turn("echo two > a.txt")
    assert f"{receipt} is damaged" in result

    receipt.unlink()
    await drafting.turn("echo two > a.txt")
    await drafting.decide()
    assert drafting.read("a.txt") == "two\n"
