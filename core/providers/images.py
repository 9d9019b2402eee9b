"""Chooses the pictures that a request shows, and tells the model of each that it can't see."""

import math
from collections.abc import Sequence
from dataclasses import replace

from ..contracts.attachments import Attachment, Image
from ..contracts.journal import Reply, Result
from ..contracts.models import ModelRequest
from .wire import Images

BLIND = "this model takes no images. Say so if it matters, and don't guess what it shows"
REFUSED = "the model's provider refused the request while it had images"


def pictures(request: ModelRequest) -> list[tuple[int, Attachment]]:
    """Each picture that a model could be shown, with the position of its message."""
    return [
        (position, attachment)
        for position, message in enumerate(request.messages)
        if not isinstance(message, Reply)
        for attachment in message.attachments
        if attachment.image_count
    ]


async def attach(request: ModelRequest, limit: int, why_none: str = BLIND) -> tuple[ModelRequest, Images]:
    """The latest images, at most `limit`, and the request with a note on each picture that is left out or changed."""
    if not (found := pictures(request)):
        return request, {}
    # Older ones go in batches, so that the cached prefix seldom changes.
    batch, count = max(1, limit // 2), sum(picture.image_count for _, picture in found)
    to_drop = math.ceil(max(0, count - limit) / batch) * batch
    messages, images = list(request.messages), dict[int, list[Image]]()
    for position, picture in found:
        shown: Sequence[Image] = ()
        if to_drop >= picture.image_count:
            note = f"{picture.path} is not shown: {'newer images took its place' if limit else why_none}."
        elif shown := (await request.load_images(picture))[: 1 if to_drop > 0 else None]:
            strips = f"{len(shown) - 1} strips of it follow, from the top down." if len(shown) > 1 else ""
            note = f"{picture.path}: {picture.remark} {strips}".strip() if picture.remark else ""
            images.setdefault(position, []).extend(shown)
        else:
            why = "it is no longer kept" if picture.kept else "it can't be read as an image"
            note = f"{picture.path} is not shown: {why}."
        to_drop -= picture.image_count
        message, line = messages[position], f"\n[Sayso: {note}]" if note else ""
        if isinstance(message, Result):
            messages[position] = replace(message, content=message.content + line)
        else:
            messages[position] = replace(message, text=message.text + line)
    return replace(request, messages=tuple(messages)), images
