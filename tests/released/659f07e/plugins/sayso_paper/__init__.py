"""A channel and a store as another author would have written them for this release. Never change them.

They have the release's members and no others, subclass nothing of Sayso's, and refuse what the release didn't have.
"""

from .channel import Paper
from .store import open_store

__all__ = ["Paper", "open_store"]
