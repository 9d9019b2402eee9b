"""Each fault gives one clear sentence and loses nothing."""

import resource
import signal

from tests.standins.server import until


async def test_a_bad_token_is_named_and_the_message_waits(daemon, telegram):
    token = daemon.env["TELEGRAM_BOT_TOKEN"]
    daemon.env["TELEGRAM_BOT_TOKEN"] = "424242:not-the-right-token"
    await telegram.say("early")
    await daemon.start()
    await daemon.logged("Telegram refused TELEGRAM_BOT_TOKEN; copy it again from @BotFather.")
    assert "not-the-right-token" not in daemon.log
    daemon.env["TELEGRAM_BOT_TOKEN"] = token
    await daemon.restart()
    await telegram.reply("Echo: early")


async def test_a_bad_config_is_one_sentence_and_is_left_alone(daemon):
    daemon.configure(approvals={"mdoe": "ask"})
    before = (daemon.home / "config.toml").read_bytes()
    ran = await daemon.cli("run")
    assert ran.code == 78
    assert ran.err == f"Error: {daemon.home / 'config.toml'}: unknown key approvals.mdoe; the nearest is mode.\n"
    assert (daemon.home / "config.toml").read_bytes() == before


async def test_a_second_daemon_on_the_home_is_refused(daemon, telegram):
    await daemon.start()
    second = await daemon.cli("run")
    assert (second.code, second.err) == (
        1,
        f"Error: Sayso is already running on {daemon.home} (process {daemon.process.pid}).\n",
    )
    await telegram.say("still here")
    await telegram.reply("Echo: still here")


async def test_a_database_that_cannot_grow_loses_nothing(daemon, telegram):
    await daemon.start()
    await telegram.say("before")
    await telegram.reply("Echo: before")
    await daemon.settled()
    # The kernel refuses to write past this size, in any file. The log stays below it, and SQLite's WAL is past it.
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
    await telegram.say("during")
    await daemon.logged("sayso.db")
    assert telegram.updates and telegram.texts() == ["Echo: before"]
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    await telegram.reply("Echo: during")
    assert len(telegram.texts()) == 2


async def test_sigterm_ends_the_daemon_cleanly(daemon, telegram):
    await daemon.start()
    await until(lambda: telegram.polls)
    await daemon.kill(signal.SIGTERM)
    assert daemon.process.returncode == 0
