"""The tables in which approvals keep their records."""

from ....core.policy.audit.log import AUDIT, INCIDENT_CARDS, TRAFFIC
from ....core.policy.budgets import CEILINGS, SHARES
from ....core.policy.card_table import CARDS, LATEST_SHARED
from ....core.policy.grants import GRANT_USES, GRANTS
from .config_hosts import CONFIG_USES
from .copies import COPIES

TABLES = (
    GRANTS,
    GRANT_USES,
    CONFIG_USES,
    CARDS,
    LATEST_SHARED,
    COPIES,
    AUDIT,
    TRAFFIC,
    INCIDENT_CARDS,
    CEILINGS,
    SHARES,
)
