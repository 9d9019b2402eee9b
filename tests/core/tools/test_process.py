"""The `process` tool, through the daemon."""

import signal

from tests.drafting import rule_out_drafts
from tests.standins.model import do
from tests.standins.server import until
from tests.workbench import alive, backend_works, unique_sleep


async def launch(bench, command):
    result = await bench.call("process", action="start", command=command, approve=True)
    return result.split()[1], result


async def test_a_process_is_sandboxed_its_input_asks_and_its_end_is_heard(bench, needs):
    needs(backend_works("bubblewrap") or backend_works("landlock"), "a sandbox")
    telegram = bench.telegram
    await bench.daemon.start()
    command = f"cat {bench.daemon.home}/config.toml || echo unseen; read name; echo Hello $name; read; exit 3"
    key, seen = await launch(bench, command)
    assert f"{key} running: cat" in await bench.call("process", action="list")
    seen += await bench.call("process", action="write", id=key, text="world", approve=True)
    assert "Input to the running process: cat" in bench.card.text
    while "Hello world" not in seen:
        seen += await bench.call("process", action="poll", id=key)
    assert "unseen" in seen
    assert await bench.call("process", action="poll", id=key) == f"Process {key} is running."

    await telegram.say(do("process", action="poll", id=key), user=telegram.member)
    await telegram.reply("no process with the id", telegram.dm(telegram.member))

    await bench.call("process", action="write", id=key, approve=True)
    await telegram.reply("ended with exit code 3")
    assert "exit code 3" in await bench.call("process", action="write", id=key, text="late")
    assert f"Background process {key}" in bench.model.seen()


async def test_input_gets_the_hard_blocks_and_the_rules_too(bench, needs):
    rule_out_drafts(bench.daemon.workspace(), needs)
    rules = [{"action": "deny", "command": "git push"}]
    await bench.daemon.start(rules=rules, approvals={"mode": "auto"})
    key, _ = await launch(bench, "cat")  # It only repeats its input, so nothing would run even if the block failed.
    assert "shut the machine down" in await bench.call("process", action="write", id=key, text="reboot")
    assert "denies it" in await bench.call("process", action="write", id=key, text="git push origin")
    await bench.call("process", action="write", id=key, text="ls", approve=True)


async def test_no_process_is_orphaned(bench):
    daemon, telegram = bench.daemon, bench.telegram
    await daemon.start()

    async def begin():
        sleep = unique_sleep()
        key, _ = await launch(bench, f"{sleep} & {sleep}")
        await until(lambda: alive(sleep) == 2)
        return key, sleep

    key, sleep = await begin()
    assert await bench.call("process", action="kill", id=key) == f"Process {key} was killed."
    await until(lambda: not alive(sleep))

    key, sleep = await begin()
    await telegram.say("/stop")
    await telegram.reply("was stopped")
    await until(lambda: not alive(sleep))

    for number in (signal.SIGKILL, signal.SIGTERM):
        key, sleep = await begin()
        await daemon.settled()
        await daemon.kill(number)
        await until(lambda sleep=sleep: not alive(sleep))
        await daemon.start()
        assert "ended because Sayso stopped" in (await telegram.reply(f"Process {key}")).text
