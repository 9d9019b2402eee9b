"""The tables in which memory keeps its records.

This list is not in `gateway/features/memory/`, because `/forget` there needs the list of all tables.
"""

from .authors import AUTHORS
from .embedded import EMBEDDED, GIVEN
from .exposures import EXPOSURES
from .review import UNREVIEWED

TABLES = (AUTHORS, EXPOSURES, EMBEDDED, GIVEN, UNREVIEWED)
