"""Makes the ids of turns, calls and cards."""

import secrets


def new_id() -> str:
    return secrets.token_hex(10)
