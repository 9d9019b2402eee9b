"""A cluster that has no owner yet."""

import re


async def test_gateways_print_one_pairing_code_and_admit_a_stranger(cluster, daemon, telegram):
    daemon.configure(access=None)
    first, second, worker = await cluster.start("gateway1", "gateway2", "worker1")
    (code,) = re.findall(r"pairing code.*: (\S+)", first.log)
    assert code in second.log
    assert "pairing code" not in worker.log
    await telegram.say(code)
    await telegram.reply("You are now the owner")

    await telegram.say("may I?", user=telegram.stranger)
    await telegram.click(await telegram.card("may I?"), "Approve")
    await telegram.reply("An owner has let you in", telegram.dm(telegram.stranger))
