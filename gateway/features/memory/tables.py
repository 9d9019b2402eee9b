"""The tables in which memory keeps its records."""

from ....core.memory.authors import AUTHORS
from ....core.memory.embedded import EMBEDDED, GIVEN
from ....core.memory.exposures import EXPOSURES
from ....core.memory.review import UNREVIEWED

TABLES = (AUTHORS, EXPOSURES, EMBEDDED, GIVEN, UNREVIEWED)
