"""Setting Matrix up and checking it, as a new user does."""

import asyncio
import re

from sayso.config.load import load
from tests.daemon import SAYSO
from tests.standins.matrix_people import PASSWORD
from tests.standins.model import Answer, do
from tests.standins.platform import Place


async def test_setup_signs_in_and_pairs_an_owner_in_a_new_encrypted_dm(bot, matrix, model):
    model.play(Answer(calls=[("echo", {"word": "sayso"})]))
    del bot.env["MATRIX_ACCESS_TOKEN"]
    bot.configure(access=None, matrix=None)
    name, pipe = matrix.bot.user[1:].partition(":")[0], asyncio.subprocess.PIPE
    answers = [*[""] * 4, "n", "n", "n", "y", "matrix.example.org", matrix.url]
    answers += ["y", name, "a wrong password", "y", name, PASSWORD, "none", ""]
    setup = await asyncio.create_subprocess_exec(
        *SAYSO, "setup", env=bot.env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
    )
    try:
        setup.stdin.write("\n".join(answers).encode())
        said = (await asyncio.wait_for(setup.stdout.readuntil(b"Waiting for it"), 60)).decode()
        await matrix.open_dm(matrix.owner)
        await matrix.say(re.findall(r"private chat: (\S+)", said)[-1])
        await matrix.reply("You are now an owner")
        await setup.communicate()
    finally:
        if setup.returncode is None:
            setup.kill()
    assert "Invalid username or password" in said and f"start a direct message with {matrix.bot.user}" in said
    [(method, *_)], matrix.refused[:] = matrix.refused, []
    config = load(bot.home)
    assert (method, setup.returncode, config.settings.matrix.homeserver) == ("login", 0, matrix.url)
    assert config.settings.access.owners == (matrix.id_of(matrix.owner),)
    assert PASSWORD not in (bot.home / ".env").read_text() + said

    room = await matrix.open_room(matrix.member)
    await bot.start()
    await matrix.reply("Echo: hello", await matrix.say("hello"))
    await matrix.reply("Echo: all", await matrix.say("all", place=Place(room), mention=True))
    assert len(matrix.texts()) == 2
    doctor = await bot.cli("doctor")
    assert f"knows the bot as {matrix.bot.user}" in doctor.out and "last heard from matrix" in doctor.out


async def test_doctor_and_the_log_name_what_is_wrong(bot, matrix):
    room, hook = matrix.group().chat, {"secret_env": "PATH"}
    levels = await matrix.bot.call("GET", "rooms/{}/state/m.room.power_levels/", room)
    muted = levels | {"events_default": 10}
    await matrix.people[matrix.owner].call("PUT", "rooms/{}/state/m.room.power_levels/", room, body=muted)
    bot.configure(
        webhooks={"a": hook | {"deliver": f"matrix:{room}"}, "b": hook | {"deliver": "matrix:!no:example.org"}}
    )
    doctor = (await bot.cli("doctor")).out
    assert "power level there is too low" in doctor and "the bot is not in that room" in doctor

    await matrix.bot.call("POST", "logout", body={})
    assert "The homeserver refused the token." in (await bot.cli("doctor")).out
    await bot.start()
    await bot.logged("the homeserver refused MATRIX_ACCESS_TOKEN; run `sayso setup`")
    assert matrix.bot.token not in bot.log
    matrix.refused.clear()


async def test_the_homeserver_is_reached_through_a_proxy_over_tls(bot, matrix, abroad):
    proxy, front = await abroad.proxy("socks5"), await abroad.publish("matrix.example.org", matrix.port)
    abroad.introduce(bot, ALL_PROXY=proxy.url)
    await bot.start(matrix={"homeserver": front.url})
    await matrix.reply("keep", await matrix.say("keep", files={"a.bin": ("application/octet-stream", b"\0abc")}))
    await matrix.say(do("send_file", path="inbox/a.bin"))
    assert await matrix.file("a.bin") == b"\0abc"
    assert "knows the bot" in (await bot.cli("doctor")).out and proxy.asked == {front.host}
