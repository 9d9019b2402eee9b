"""Joins names into a record's key that fits every store's index."""

import hashlib
import json

_LONGEST = 2600  # PostgreSQL's index takes rows of about 2,700 bytes, and JSON spells a character in up to 12.


def key_of(*names: str) -> str:
    key = json.dumps(names)
    return key if len(key) <= _LONGEST else hashlib.sha256(key.encode()).hexdigest()
