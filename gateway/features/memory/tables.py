"""The tables in which memory keeps its records."""

from ....core.memory.authors import AUTHORS
from ....core.memory.exposures import EXPOSURES
from ....core.memory.recall import EMBEDDED
from ....core.memory.review import UNREVIEWED

TABLES = (AUTHORS, EXPOSURES, EMBEDDED, UNREVIEWED)
