"""Encrypted rooms: who gets keys, messages without one, and the keys of the bot's own device."""

import base64
import json

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.standins.matrix_people import PASSWORD
from tests.standins.model import do
from tests.standins.platform import Place
from tests.standins.server import until

RECOVERY_KEY = "EsT1 HT7u 2D8e RJ5J Xpm5 QiQG RLzx hTZJ mA5Y F4nN CHD4 4593"
STORED_SIGNING_KEY = {
    "iv": "FvGmyeO6HTkRzf8+sGcWrw==",
    "ciphertext": "fprF4moGijRNkSzz/1FtpJlR8Tl2CmWQ9pVvxIjQn0sk/iJZgkiEIVdvSA==",
    "mac": "SR99EUOPi6eYuvd05J1fJeUx2lwOXpp5PCV1nmMtz0w=",
}
"""matrix-js-sdk 38.4 made both, for the signing key whose bytes are 0 to 31."""


async def stored(matrix, room):
    """The room's messages as the homeserver has them, newest first."""
    return (await matrix.bot.call("GET", "rooms/{}/messages", room, dir="b", limit=100))["chunk"]


async def published(matrix):
    return await matrix.bot.call("POST", "keys/query", body={"device_keys": {matrix.bot.user: []}})


async def test_the_homeserver_reads_nothing_and_keys_follow_the_members(bot, matrix, model, encrypted_group):
    await bot.start()
    room, files = matrix.group().chat, {"quince.txt": ("text/plain", b"quince jam")}
    thread = await matrix.thread("about quinces", files)
    await matrix.say(do("shell", command="cp inbox/quince.txt quince2.txt"), place=thread, mention=True)
    await matrix.click(await matrix.card("quince2", thread), "Approve")
    await matrix.reply("Result", thread)
    await matrix.say(do("send_file", path="quince2.txt", caption="quinces"), place=thread)
    assert await matrix.file("quince2.txt", thread) == b"quince jam"
    await bot.settled()
    assert "about quinces" in model.seen() and "quince" not in json.dumps(await stored(matrix, room))

    owner, member = matrix.people[matrix.owner], matrix.people[matrix.member]
    assert await member.decrypt(room, (await stored(matrix, room))[0]["content"])
    await owner.call("POST", "rooms/{}/kick", room, body={"user_id": matrix.member})
    await matrix.reply("Echo: gone", await matrix.say("gone", place=thread))
    assert not await member.decrypt(room, (await stored(matrix, room))[0]["content"])

    await owner.open_app()  # A new phone, which the stand-in then reads with.
    await matrix.reply("Echo: new phone", await matrix.say("new phone", place=thread))


async def test_a_late_key_is_waited_for_across_a_kill_and_a_missing_one_is_told(bot, matrix, model):
    async def without_keys(method, _, perform):
        response = await perform()
        if method == "sync" and response.status == 200:
            sync = json.loads(response.body)
            held.extend(sync.pop("to_device", {}).get("events", ()))
            response.body = json.dumps(sync | {"to_device": {"events": held if is_released else []}}).encode()
        return response

    held, is_released, matrix.intercept = [], False, without_keys
    await bot.start()
    await matrix.say("late key")
    await matrix.reply("Echo: others", await matrix.say("others", place=matrix.group(), mention=True))
    await bot.kill()
    assert held and not matrix.messages()
    is_released = True
    await bot.start()
    await matrix.reply("Echo: late key")

    is_released = False
    await matrix.reply("was given no key", await matrix.say("lost key", user=matrix.member))
    await bot.settled()
    assert matrix.texts() == ["Echo: late key"]


async def test_a_message_need_not_name_its_device_and_a_copied_one_is_not_read(bot, matrix, model):
    await bot.start()
    await until(lambda: matrix.devices)
    owner, dm = matrix.people[matrix.owner], matrix.rooms[matrix.owner]
    sealed = await owner.encrypt(dm, "m.room.message", {"msgtype": "m.text", "body": "pay once"}, "first")
    for _ in range(2):
        await owner.send(
            dm, "m.room.encrypted", {key: sealed[key] for key in ("algorithm", "ciphertext", "session_id")}
        )
    await matrix.reply("Echo: after", await matrix.say("after"))
    assert " ".join(matrix.texts()).count("pay once") == 1


async def test_nonsense_for_the_device_stops_nothing(bot, matrix):
    await bot.start()
    await until(lambda: matrix.devices)
    [keys] = (await published(matrix))["device_keys"][matrix.bot.user].values()
    own = keys["keys"][f"curve25519:{keys['device_id']}"]
    for number, ciphertext in enumerate([{own: {"type": 0, "body": "!"}}, {own: {"type": 1, "body": "AAAA"}}, 7]):
        content = {"algorithm": "m.olm.v1.curve25519-aes-sha2", "sender_key": "x", "ciphertext": ciphertext}
        to_all = {"messages": {matrix.bot.user: {"*": content}}}
        await matrix.people[matrix.owner].call("PUT", "sendToDevice/m.room.encrypted/{}", str(number), body=to_all)
    await matrix.reply("Echo: still here", await matrix.say("still here"))


async def test_a_restore_never_turns_the_keys_back_and_another_machine_signs_in_as_a_new_device(
    bot, matrix, model, make_daemon, tmp_path
):
    await bot.start()
    await matrix.reply("Echo: one", await matrix.say("one"))
    await bot.settled()
    archive = str(tmp_path / "backup.tar.gz")
    assert "holds Matrix's keys" in (await bot.cli("backup", "--with-secrets", archive)).out
    await matrix.reply("Echo: two", await matrix.say("two", user=matrix.member))
    await bot.settled()
    await bot.kill()
    assert (await bot.cli("restore", "-y", archive)).code == 0
    await bot.start()
    await matrix.reply("Echo: three", await matrix.say("three", user=matrix.member))
    await bot.settled()
    await bot.kill()
    assert matrix.texts(matrix.dm(matrix.member)) == ["Echo: two", "Echo: three"]
    assert not [path for path in bot.home.glob("channel-*/**/*") if path.stat().st_mode & 0o077]

    before, signed_by, other = (
        (await published(matrix))["device_keys"],
        await signers(matrix),
        make_daemon(model, matrix),
    )
    assert (await other.cli("restore", "-y", archive)).code == 0
    await other.start()
    await other.logged("whose encryption keys Sayso doesn't have")
    assert "whose encryption keys Sayso doesn't have" in (await other.cli("doctor")).out
    assert (await published(matrix))["device_keys"] == before

    login = {"type": "m.login.password", "identifier": {"type": "m.id.user", "user": matrix.bot.user}}
    token = (await matrix.bot.call("POST", "login", body=login | {"password": PASSWORD}))["access_token"]
    await matrix.bot.call("POST", "logout", body={})
    matrix.bot.token = other.env["MATRIX_ACCESS_TOKEN"] = token
    await other.restart()
    await until(lambda: matrix.devices == 2)
    await matrix.reply("Echo: four", await matrix.say("four"))
    assert await signers(matrix) == signed_by


def unpadded(data):
    return base64.b64encode(data).decode().rstrip("=")


async def sign_up_in_a_chat_app(matrix):
    """Gives the account signing keys and a secret storage. Returns the public key that signs devices."""
    master, signer, user = (
        Ed25519PrivateKey.generate(),
        Ed25519PrivateKey.from_private_bytes(bytes(range(32))),
        matrix.bot.user,
    )
    upload, names = {}, [unpadded(key.public_key().public_bytes_raw()) for key in (master, signer)]
    for usage, name in zip(("master", "self_signing"), names, strict=True):
        key = {"keys": {f"ed25519:{name}": name}, "usage": [usage], "user_id": user}
        signature = unpadded(master.sign(json.dumps(key, separators=(",", ":")).encode()))
        upload[f"{usage}_key"] = key | {"signatures": {user: {f"ed25519:{names[0]}": signature}}}
    await matrix.bot.call("POST", "keys/device_signing/upload", body=upload)
    secret = {"encrypted": {"default": STORED_SIGNING_KEY}}
    await matrix.bot.call("PUT", "user/{}/account_data/m.cross_signing.self_signing", user, body=secret)
    return names[1]


async def signers(matrix):
    [device] = (await published(matrix))["device_keys"][matrix.bot.user].values()
    return {name.removeprefix("ed25519:") for name in device["signatures"][matrix.bot.user]} - {device["device_id"]}


async def test_a_new_account_signs_its_device(bot, matrix):
    await bot.start()
    await matrix.reply("Echo: hi", await matrix.say("hi"))
    assert await signers(matrix) == set(
        (await published(matrix))["self_signing_keys"][matrix.bot.user]["keys"].values()
    )
    assert "has signed Sayso's device" in (await bot.cli("doctor")).out


async def test_an_account_that_a_chat_app_has_set_up_signs_with_its_recovery_key(bot, matrix):
    signer, place = await sign_up_in_a_chat_app(matrix), Place(matrix.owner)
    wrong = {
        "": "made elsewhere",
        "a pass phrase": "not a recovery key",
        RECOVERY_KEY.replace("HT7u", "HT7v"): "not this",
    }
    for key, cause in wrong.items():
        bot.env["MATRIX_RECOVERY_KEY"] = key
        await bot.restart()
        await bot.logged(cause)
    assert not await signers(matrix) and "as MATRIX_RECOVERY_KEY" in (await bot.cli("doctor")).out

    bot.env["MATRIX_RECOVERY_KEY"] = RECOVERY_KEY
    await bot.restart()
    await matrix.reply("Echo: hi", await matrix.say("hi", place=place))
    assert await signers(matrix) == {signer}
