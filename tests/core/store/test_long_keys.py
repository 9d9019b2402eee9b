"""The longest ids and keys that are accepted fit PostgreSQL's indexes."""

import random

from sayso import Agent, ScriptedModel, try_agent


def noise(count, first, last):
    """Text that an index can't compress."""
    return "".join(map(chr, random.Random(count).choices(range(first, last), k=count)))


async def test_the_longest_names(postgres, database):
    from sayso.core.store.postgres import open_postgres

    store = await open_postgres(database, {"PGPASSWORD": postgres.password})
    try:
        async with try_agent(Agent(), ScriptedModel("Done."), store=store) as trial:
            instance, key = trial.instance(noise(250, 0x20000, 0x2A000)), noise(500, 0x20000, 0x2A000)
            await instance.state.set(key, 1)
            assert (await instance.state.get(key), await instance.state.get(key[:-1])) == (1, None)
            await instance.schedule("in 1h", "Check the disk")
            link = f"https://{noise(5000, ord('a'), ord('z'))}"
            assert (await instance.session(key[:200]).prompt(link)).output == "Done."
    finally:
        await store.close()
