"""Starts Sayso for a subcommand: on a single machine or in a cluster, as the config says."""

import contextlib
from collections.abc import Sequence

from ...channels.protocol import Channel
from ...config.load import Config, ConfigError
from ...core.contracts.store import Store
from ...core.secrets.masking import Secrets
from ..daemon.app import App
from ..daemon.single_machine import SingleMachine
from ..daemon.start import Deployment, Role, start
from ..daemon.storage import require_cluster_extra


def running(
    config: Config, secrets: Secrets, platforms: Sequence[Channel], role: Role, store: Store | None = None
) -> contextlib.AbstractAsyncContextManager[App]:
    return start(config, secrets, platforms, _deployment(config, role), store)


def _deployment(config: Config, role: Role) -> Deployment:
    has_temporal = bool(config.settings.runtime.temporal)
    if role in ("both", "command") and not has_temporal:
        return SingleMachine(config, daemon=role == "both")
    if not (has_temporal and config.settings.store.is_postgres):
        raise ConfigError('A cluster needs both [store] url = "postgresql://…" and [runtime] temporal in config.toml.')
    require_cluster_extra("asyncpg", "temporalio")
    from ..cluster.node import ClusterNode

    return ClusterNode(config, role)
