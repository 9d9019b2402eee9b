"""A draft's files and commands, as the page of its review gets them."""

from typing import Any

from .....core.contracts.cards import Card
from .....core.contracts.listing import DraftListing, ListedFile
from .....core.drafts.applying.commands import Command
from .....core.secrets.masking import Secrets
from .....core.text.cuts import both_ends
from ....console.replies import MAX_SHOWN, shortened


def contents_of(card: Card, listing: DraftListing, earlier: Card | None) -> dict[str, Any]:
    before = earlier.listing.files if earlier and earlier.listing else ()
    seen = {(file.name, file.version) for file in before}
    names = {file.name for file in listing.files}
    return {
        "short_id": card.short_id,
        "draft": f"{card.root} {listing.began}",
        "session": card.root,
        "totals": listing.totals,
        "files": [_file(file, bool(earlier) and (file.name, file.version) not in seen) for file in listing.files],
        "unlisted": listing.unlisted,
        "bulk": listing.bulk,
        "histories": listing.histories,
        "earlier": earlier and {"id": earlier.id, "short_id": earlier.short_id},
        "left_out": [] if listing.unlisted else [file.name for file in before if file.name not in names],
    }


def _file(file: ListedFile, is_revised: bool) -> dict[str, Any]:
    picture = file.picture
    return {
        "name": file.name,
        "change": file.change,
        "version": file.version,
        "counts": file.counts,
        "remarks": file.remarks,
        "has_diff": file.piece is not None,
        "is_protected": file.is_protected,
        "stands_out": file.stands_out,
        "is_moved": file.is_moved,
        "is_revised": is_revised,
        "pictures": picture and {"before": bool(picture.before), "after": bool(picture.after)},
    }


def command_row(command: Command, secrets: Secrets) -> dict[str, Any]:
    output = secrets.text(command.result.content)
    return {
        "session": command.session,
        "at": command.started_at,
        "took": command.result.took,
        "ending": command.ending,
        "command": shortened(secrets.text(command.text)),
        "output": both_ends(output, MAX_SHOWN),
        "left_out": max(len(output) - MAX_SHOWN, 0),
    }
