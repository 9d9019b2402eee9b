"""Sayso's Python API. `docs/python-api.md` describes it, and `gateway/sdk/public.py` lists its names.

The folders beside this file are links to those at the repository's root. In a wheel they are copies.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .gateway.sdk.public import *  # noqa: F403
else:
    # Python runs this file before any module inside it. The API is loaded only when one of its names is asked for,
    # so that a child process which needs one small module doesn't load the whole daemon.

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):  # Tools probe every module for names like `__wrapped__`.
            try:
                public = import_module(".gateway.sdk.public", __name__)
            except AttributeError as error:  # Python would drop it, and say only that `sayso` lacks the name.
                raise ImportError(f"Sayso can't be loaded: {error}") from error
            if name == "__all__" or name in public.__all__:
                return getattr(public, name)
        raise AttributeError(f"module 'sayso' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), *(name for name in globals() if name.startswith("__"))]
