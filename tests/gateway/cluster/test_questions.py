"""A question on PostgreSQL and across processes."""

from tests.core.questions.asking import ask, closed, question


async def test_a_question_is_answered_after_its_gateway_and_its_worker_have_died(cluster, telegram):
    await cluster.start("gateway1", "worker1")
    await telegram.say("\n".join([ask(), ask("Which name?", [])]))
    colour = await question(telegram)
    await cluster.settled()
    for node in ("gateway1", "worker1"):
        await cluster.nodes[node].kill()
    await cluster.start("gateway2", "worker2")
    await telegram.click(colour, "Red")
    await closed(colour, "Answered: Red")
    await question(telegram, "Which name?")
    await telegram.say("Ada")
    assert "They chose: Red" in (await telegram.reply("They wrote: Ada")).text
