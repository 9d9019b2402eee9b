"""The files on a Slack message. Canvases, lists, emails and snippets are files too."""

import contextlib
from collections.abc import Iterator
from functools import partial

from ..protocol import IncomingFile, Refused, SendError
from ..shown import label
from .web import Json, WebApi

_EXPORTS = {
    "canvas": (".html", "text/html", "url_private", "files:read and canvases:read"),
    "list": (".csv", "text/csv", "list_csv_download_url", "files:read and lists:read"),
    "email": (".html", "text/html", "url_private", "files:read"),
}
"""How Slack hands over each of its own kinds: the suffix, the media type, the key of the URL, and the scopes."""


def _kind_of(file: Json) -> str:
    kind = str(file.get("filetype", ""))
    return "canvas" if kind == "quip" else kind


def name_of(file: Json) -> str:
    if export := _EXPORTS.get(_kind_of(file)):
        return f"{file.get('title') or _kind_of(file)}{export[0]}".replace("/", "-")
    return str(file.get("name") or file.get("title") or "file")


async def completed(web: WebApi, file: Json) -> Json:
    """An event has only the id of a file from another workspace, and may lack an email's body or a list's export."""
    needed = {"email": "plain_text", "list": "list_csv_download_url"}.get(_kind_of(file))
    if file.get("file_access") == "check_file_info" or (needed and needed not in file):
        with contextlib.suppress(SendError):
            return dict((await web.read("files.info", file=file["id"])).get("file", file))
    return file


def incoming(web: WebApi, file: Json) -> Iterator[IncomingFile]:
    """The file, and an email's attachments."""
    media_type, scopes = file.get("mimetype") or "application/octet-stream", "files:read"
    url = file.get("url_private_download") or file.get("url_private")
    if export := _EXPORTS.get(_kind_of(file)):
        _, media_type, key, scopes = export
        url = file.get(key)
    if voice := file.get("subtype") == "slack_audio":
        media_type = media_type.replace("video/", "audio/")  # Slack labels some voice clips as video.
    fetch = partial(_fetch, web, url, media_type, scopes)
    yield IncomingFile(name_of(file), media_type, file.get("size", 0), fetch, voice)
    for part in file.get("attachments") or ():
        yield from incoming(web, part | {"name": part.get("filename"), "url_private": part.get("url")})


async def _fetch(web: WebApi, url: str | None, media_type: str, scopes: str) -> bytes:
    if not url:
        raise Refused("Slack has deleted or hidden it")
    return await web.download(url, media_type, scopes)


def described(file: Json) -> str:
    """What Slack shows of a file that saving it would not give: an email's heading and body, or an outside link."""
    if file.get("is_external"):
        return label("Linked file", name_of(file), file.get("external_url") or file.get("url_private"))
    if _kind_of(file) != "email":
        return ""
    heading: Json = {
        key.capitalize(): ", ".join(who.get("original") or who.get("address", "") for who in file.get(key) or ())
        for key in ("from", "to", "cc")
    }
    heading |= {"Date": (file.get("headers") or {}).get("date"), "Subject": file.get("subject") or file.get("title")}
    body = file.get("plain_text") or file.get("preview_plain_text") or ""
    return "\n".join(["[Email]", *(f"{key}: {value}" for key, value in heading.items() if value), body]).strip()


def glimpse(file: Json) -> str:
    """What the chat shows of a file that is not saved: how a snippet or a clip begins, or an image's alt text."""
    spoken = ((file.get("transcription") or {}).get("preview") or {}).get("content")
    start = (file.get("preview") if file.get("mode") == "snippet" else None) or spoken
    if start:
        return label("Start of the file", name_of(file), start)
    return label("Image", name_of(file), file["alt_txt"]) if file.get("alt_txt") else ""
