"""Finds a version of a picture that a draft's card names. Only a file with the hash that the card has will do."""

import contextlib
import hashlib
import os
from urllib.parse import unquote_to_bytes

from .....core.contracts.listing import PictureChange
from .....core.contracts.tools import ToolError
from .....core.drafts.draft import Draft
from .....core.pictures.formats import MAX_BYTES
from .....core.sandbox import nofollow


def read_version(draft: Draft, picture: PictureChange, digest: str) -> bytes:
    """It follows no link, and takes no lock, so it waits for no command. It blocks, and raises `ToolError`."""
    path, folder = os.fsdecode(unquote_to_bytes(picture.path)), draft.folder
    is_too_large = False
    for place in (folder.frozen_files / path, folder.bases / digest, draft.workspace / path, folder.layer / path):
        with contextlib.suppress(OSError), nofollow.reader(place) as file:
            if os.fstat(file.fileno()).st_size > MAX_BYTES:
                is_too_large = True
                continue
            data = file.read(MAX_BYTES)
            if hashlib.sha256(data).hexdigest() == digest:
                return data
    if is_too_large:
        raise ToolError(f"This picture can't be shown: it is over the limit of {MAX_BYTES // 1_000_000} MB.")
    raise ToolError("This version of the picture is no longer kept.")
