"""Files on their way to and from the homeserver, which in an encrypted room gets only their ciphertext."""

import asyncio
import json
import mimetypes
import re
from functools import partial

from nio.crypto import decrypt_attachment, encrypt_attachment
from nio.exceptions import EncryptionError

from ..protocol import Doubtful, IncomingFile, Refused, Retry, Upload
from . import render
from .api import Api, path, patiently
from .events import Json, number_at, table_at, text_at

KINDS = ("m.file", "m.image", "m.audio", "m.video")
_ANY_BYTES = "application/octet-stream"
_PICTURES = {b"\x89PNG": "image/png", b"\xff\xd8": "image/jpeg", b"GIF": "image/gif"}


def incoming(api: Api, content: Json) -> tuple[IncomingFile, ...]:
    """A message has at most one file."""
    if text_at(content, "msgtype") not in KINDS:
        return ()
    name = text_at(content, "filename") or text_at(content, "body") or "file"
    media_type, size = text_at(content, "info", "mimetype"), number_at(content, "info", "size")
    is_voice = "org.matrix.msc3245.voice" in content or "m.voice" in content
    return (IncomingFile(name, media_type, size, partial(_download, api, content), is_voice),)


async def _download(api: Api, content: Json) -> bytes:
    sealed = table_at(content, "file")
    address = re.fullmatch(r"mxc://(\w[\w.:-]*|\[[\da-fA-F:.]+\](?::\d+)?)/([\w-]+)", text_at(sealed or content, "url"))
    if not address:
        raise Refused("the message doesn't say where the file is")
    data = await patiently(partial(api.transfer, "GET", path("client/v1/media/download/{}/{}", *address.groups())))
    if not sealed:
        return data
    secrets = text_at(sealed, "key", "k"), text_at(sealed, "hashes", "sha256"), text_at(sealed, "iv")
    try:
        return bytes(await asyncio.to_thread(decrypt_attachment, data, *secrets))
    except (EncryptionError, ValueError):
        raise Refused("it can't be decrypted") from None


async def uploaded(api: Api, upload: Upload, *, encrypt: bool) -> Json:
    """The content of a message that shows the file."""
    data, keys = await asyncio.to_thread(encrypt_attachment, upload.data) if encrypt else (upload.data, None)
    info: Json = {"size": len(upload.data), "mimetype": _media_type(upload)}
    if upload.picture:
        info["w"], info["h"] = upload.picture
    try:
        answer = await api.transfer("POST", "media/v3/upload", None, data, _ANY_BYTES if keys else info["mimetype"])
    except Doubtful as problem:  # Nobody sees a file until its message is sent.
        raise Retry(str(problem)) from problem
    url = text_at(json.loads(answer), "content_uri")
    words = render.content(upload.caption) if upload.caption else {"body": upload.name, "m.mentions": {}}
    place = {"file": keys | {"url": url}} if keys else {"url": url}
    return words | place | {"msgtype": "m.image" if upload.picture else "m.file", "filename": upload.name, "info": info}


def _media_type(upload: Upload) -> str:
    """Apps show a picture only if its type is right, and its name may have no ending."""
    if upload.picture:
        return next((kind for start, kind in _PICTURES.items() if upload.data.startswith(start)), "image/webp")
    return mimetypes.guess_type(upload.name)[0] or _ANY_BYTES
