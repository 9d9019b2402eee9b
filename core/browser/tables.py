"""The record of which browsers run."""

from ..store.table import Table

RUNNING = Table("browser", bool, kept="with its session", on_erase_person="with their sessions", on_restore="kept")
"""By session, and scoped to its root. In a cluster it is tagged with the worker, which then gets that chat's turns."""
