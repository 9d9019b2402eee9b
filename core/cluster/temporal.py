"""The connection to Temporal."""

import asyncio
from collections.abc import Mapping
from datetime import timedelta

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from ...config.cluster import RuntimeSettings
from ...config.load import ConfigError
from .workflow import SIGNAL, WORKFLOW

_TIMEOUT = timedelta(seconds=5)


async def connect(settings: RuntimeSettings, env: Mapping[str, str], node: str) -> Client:
    key = env.get("TEMPORAL_API_KEY")
    # Left alone, the library's core prints a line for every poll while the server is away.
    quiet = Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(TelemetryFilter("OFF", "OFF"))))
    try:
        async with asyncio.timeout(3 * _TIMEOUT.total_seconds()):
            client = await Client.connect(
                settings.temporal,
                namespace=settings.namespace,
                api_key=key,
                tls=settings.tls or bool(key),
                identity=node,
                runtime=quiet,
            )
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=settings.namespace))
    except (RPCError, RuntimeError, TimeoutError) as error:
        cause = error.message if isinstance(error, RPCError) else str(error) or "it did not answer in time"
        cause = "the connection was refused" if "ConnectionRefused" in cause else cause.rstrip(".")
        raise ConfigError(f"Can't use Temporal at {settings.temporal}: {cause}.") from error
    return client


async def signal(client: Client, task_queue: str, session: str) -> None:
    """Wake the session's workflow, starting it if need be. Raises `RPCError`."""
    await client.start_workflow(
        WORKFLOW,
        session,
        id=f"{task_queue}/{session}",
        task_queue=task_queue,
        start_signal=SIGNAL,
        task_timeout=timedelta(seconds=3),  # How long a step that went to a dead worker is lost.
        rpc_timeout=_TIMEOUT,
    )
