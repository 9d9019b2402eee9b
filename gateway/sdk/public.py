"""The names that `from sayso import …` gives. `docs/python-api.md` describes it."""

from ...channels.document import Block, Span
from ...channels.protocol import (
    CURSOR,
    Absent,
    Channel,
    ChannelError,
    Click,
    CommandInfo,
    Doubtful,
    Finding,
    Host,
    Inbound,
    IncomingFile,
    Indicator,
    Limits,
    Linker,
    Moved,
    Namer,
    Part,
    Rate,
    Refused,
    Retry,
    SendError,
    Threader,
    Upload,
    Uploader,
)
from ...config.model import ModelChoice
from ...config.network import Network
from ...core.agents.triggers import Webhook
from ...core.contracts import store as store_types
from ...core.contracts.attachments import Image, Picture
from ...core.contracts.calls import ToolCall
from ...core.contracts.events import Event
from ...core.contracts.journal import Reply
from ...core.contracts.journal import Result as ToolResult
from ...core.contracts.models import ModelError, ModelRequest, Provider, UserMessage
from ...core.contracts.outgoing import Button
from ...core.contracts.people import Address, Person
from ...core.contracts.runtime import Advance, Runtime
from ...core.contracts.store import Conflict, Embedding, Neighbour, Store, StoreError, Vectors
from ...core.contracts.tools import Assessment, Context, Preview, ToolError
from ...core.contracts.usage import Usage
from ...core.contracts.workflow import Approval, Call, Prompt, Question, Sleep, Step, StepContext, Workflow
from ...core.loop.local_runtime import LocalRuntime
from ...core.memory.vectors_suite import VectorsSuite
from ...core.schedules.cron import Cron
from ...core.store.codec import Codec
from ...core.store.suite import StoreSuite
from ...core.tools.declare import tool
from ...core.tools.external import ExternalTool
from . import journal_types
from .agent import Agent
from .embedded import open_agent
from .instance import Instance, State
from .loader import AgentFileError
from .results import AgentError, CallMade, Result
from .scripted import ScriptedModel
from .sessions import Session
from .trial import Trial, memory_store, try_agent

# fmt: off
__all__ = [  # noqa: RUF022
    # Agents
    "Agent", "AgentError", "Assessment", "CallMade", "Context", "Cron", "Instance", "Person", "Picture", "Preview",
    "Result", "Session", "State", "ToolError", "Webhook", "tool",
    # Workflows
    "Approval", "Call", "Prompt", "Question", "Sleep", "Step", "StepContext", "Workflow",
    # Tests
    "AgentFileError", "ScriptedModel", "Trial", "memory_store", "try_agent",
    # Sayso as a library
    "ExternalTool", "open_agent",
    # Reaching other machines
    "Network",
    # Channels
    "CURSOR", "Absent", "Address", "Block", "Button", "Channel", "ChannelError", "Click", "CommandInfo", "Doubtful",
    "Finding", "Host", "Inbound", "IncomingFile", "Indicator", "Limits", "Linker", "Moved", "Namer", "Part", "Rate",
    "Refused", "Retry", "SendError", "Span", "Threader", "Upload", "Uploader",
    # Providers
    "Image", "ModelChoice", "ModelError", "ModelRequest", "Provider", "Reply", "ToolCall", "ToolResult", "Usage",
    "UserMessage",
    # Stores
    "Codec", "Conflict", "Store", "StoreError", "StoreSuite", "journal_types", "store_types",
    # Vector indexes
    "Embedding", "Neighbour", "Vectors", "VectorsSuite",
    # Runtimes
    "Advance", "Event", "LocalRuntime", "Runtime",
]
# fmt: on
