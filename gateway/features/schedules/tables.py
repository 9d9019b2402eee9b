"""The tables in which schedules keep their records."""

from ....core.schedules.jobs import JOBS, OCCURRENCES, UNREAD_JOBS
from .routes import KEYED
from .zone_question import ASKED

TABLES = (JOBS, OCCURRENCES, UNREAD_JOBS, KEYED, ASKED)
