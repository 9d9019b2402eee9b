"""Has the account sign the bot's device. Chat apps may withhold room keys from a device that its owner has not signed.

An account with no signing keys gets new ones. Those that a chat app made are read from the account's secret storage,
with its recovery key. They are never replaced.
"""

import hmac
import json
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from unpaddedbase64 import decode_base64, encode_base64

from ..protocol import Refused
from .api import Api, path
from .events import Json, table_at, text_at

RECOVERY_KEY = "MATRIX_RECOVERY_KEY"
UNSIGNED = "The account has not signed Sayso's device, so some chat apps won't let it read encrypted rooms."
UNSIGNED_FIX = f"Put the account's recovery key in .env as {RECOVERY_KEY}, and reload."
_SECRET = "m.cross_signing.self_signing"
_BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"
_RECOVERY_KEY_START = b"\x8b\x01"
_KEY_BYTES = 32


@dataclass(frozen=True, slots=True)
class Published:
    """The public keys that the homeserver has for the account and one of its devices."""

    user: str
    device: Json
    signing_key: str
    """The key with which the account signs its own devices. Empty if it has none."""

    @property
    def is_signed(self) -> bool:
        return f"ed25519:{self.signing_key}" in table_at(self.device, "signatures", self.user)


async def published(api: Api, user: str, device: str) -> Published:
    answer = await api.post("client/v3/keys/query", {"device_keys": {user: [device]}})
    signing_key = next(iter(table_at(answer, "self_signing_keys", user, "keys").values()), "")
    return Published(user, table_at(answer, "device_keys", user, device), str(signing_key))


async def sign_device(api: Api, keys: Published, seed: bytes, recovery_key: str) -> None:
    """`seed` is the secret from which Sayso derives signing keys of its own. Raises `Refused` if it can't sign."""
    master, signer = _own_key(seed, "master"), _own_key(seed, "self_signing")
    if not keys.signing_key:
        upload = {
            "master_key": _signed(_described(keys.user, "master", master), keys.user, master),
            "self_signing_key": _signed(_described(keys.user, "self_signing", signer), keys.user, master),
        }
        await api.post("client/v3/keys/device_signing/upload", upload)
    elif keys.signing_key != _public(signer):
        signer = await _from_secret_storage(api, keys.user, recovery_key)
    signed = {keys.user: {text_at(keys.device, "device_id"): _signed(keys.device, keys.user, signer)}}
    if table_at(await api.post("client/v3/keys/signatures/upload", signed), "failures"):
        raise Refused("the homeserver refused the signature")


def _own_key(seed: bytes, usage: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_derived(seed, usage, _KEY_BYTES))


def _public(key: Ed25519PrivateKey) -> str:
    return encode_base64(key.public_key().public_bytes_raw())


def _described(user: str, usage: str, key: Ed25519PrivateKey) -> Json:
    return {"user_id": user, "usage": [usage], "keys": {f"ed25519:{_public(key)}": _public(key)}}


def _signed(data: Json, user: str, key: Ed25519PrivateKey) -> Json:
    bare = {name: value for name, value in data.items() if name not in ("signatures", "unsigned")}
    canonical = json.dumps(bare, ensure_ascii=False, separators=(",", ":"), sort_keys=True).encode()
    return bare | {"signatures": {user: {f"ed25519:{_public(key)}": encode_base64(key.sign(canonical))}}}


def _derived(secret: bytes, use: str, length: int) -> bytes:
    return HKDF(SHA256(), length, bytes(32), use.encode()).derive(secret)


async def _from_secret_storage(api: Api, user: str, recovery_key: str) -> Ed25519PrivateKey:
    """By the algorithm `m.secret_storage.v1.aes-hmac-sha2` of Matrix's specification."""
    if not recovery_key:
        raise Refused("its signing keys were made elsewhere")
    keys = _derived(_decoded(recovery_key), _SECRET, 2 * _KEY_BYTES)
    stored = await api.get_if_there(path("client/v3/user/{}/account_data/{}", user, _SECRET))
    for copy in table_at(stored, "encrypted").values():
        ciphertext, mac, start = (decode_base64(text_at(copy, name)) for name in ("ciphertext", "mac", "iv"))
        if hmac.compare_digest(hmac.digest(keys[_KEY_BYTES:], ciphertext, "sha256"), mac):
            text = Cipher(algorithms.AES(keys[:_KEY_BYTES]), modes.CTR(start)).decryptor().update(ciphertext)
            return Ed25519PrivateKey.from_private_bytes(decode_base64(text.decode()))
    raise Refused(f"{RECOVERY_KEY} is not this account's")


def _decoded(recovery_key: str) -> bytes:
    """A recovery key is base58 in groups of four. It holds two fixed bytes, the key, and a byte of parity."""
    number, digits = 0, "".join(recovery_key.split())
    try:
        for digit in digits:
            number = number * len(_BASE58) + _BASE58.index(digit)
        whole = number.to_bytes(len(_RECOVERY_KEY_START) + _KEY_BYTES + 1)
    except (ValueError, OverflowError):
        whole = b""
    if not whole.startswith(_RECOVERY_KEY_START):
        raise Refused(f"{RECOVERY_KEY} is not a recovery key, which has twelve groups of four characters")
    return whole[len(_RECOVERY_KEY_START) : -1]
