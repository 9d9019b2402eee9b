"""How much of a window a history takes, and where it can be cut."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..contracts.journal import Direct, Reply, Result
from ..contracts.models import Model, ModelMessage, ModelRequest
from ..loop.state import State
from .request import model_messages, spill_of

BYTES_A_TOKEN = 4
LEAST_ROOM = 500
"""The fewest tokens that messages may take before they are compacted, however small the window is."""
_IMAGE = 1600
_FRAMING = 6


def tokens(text: str) -> int:
    """An estimate of the text's tokens. The provider's own count corrects it after each reply."""
    return len(text.encode()) // BYTES_A_TOKEN + _FRAMING


def size(messages: Iterable[ModelMessage], most_images: int | None = None) -> int:
    """An estimate of the messages' tokens, for a model that is sent no more than `most_images` of their images."""
    total = images = 0
    for message in messages:
        if isinstance(message, Reply):
            total += tokens(message.text) + sum(tokens(call.name + call.arguments) for call in message.calls)
        else:
            total += tokens(message.content if isinstance(message, Result) else message.text)
            images += sum(file.image_count for file in message.attachments)
    return total + _IMAGE * (images if most_images is None else min(images, most_images))


def fixed_size(request: ModelRequest) -> int:
    return tokens(request.system) + sum(tokens(f"{t.name}{t.description}{t.parameters}") for t in request.tools)


@dataclass(frozen=True, slots=True)
class WindowUse:
    """How a request fills a model's window, in tokens."""

    fixed: int
    """The system prompt and the tools."""
    used: int
    """The messages."""
    room: int
    """What the messages may take before they are compacted."""
    most: int
    """What they can take at all."""


def measure(
    state: State, request: ModelRequest, model: Model, compact_at: float, ceiling: int | None = None
) -> WindowUse:
    """How much of the model's window the request takes.

    `ceiling` lowers the room, where the model has refused less than its stated window.
    """
    fixed = fixed_size(request)
    used = max(size(request.messages, model.images), _counted(state, model) - fixed)
    most = model.context_window - model.max_output - fixed
    room = max(min(int(model.context_window * compact_at) - fixed, most), LEAST_ROOM)
    return WindowUse(fixed, used, min(room, ceiling or room), min(most, ceiling or most))


def _counted(state: State, model: Model) -> int:
    """The provider's count for the latest request on this snapshot, and an estimate for what followed."""
    for index in reversed(range(len(state.history))):
        seq, entry = state.history[index]
        if seq < state.snapshot_seq:
            break
        if isinstance(entry, Reply) and entry.usage.input:
            since = model_messages((e for _, e in state.history[index:]), spill_of(state))
            return entry.usage.input + size(since, model.images)
    return 0


def exchanges(state: State) -> list[tuple[int, int]]:
    """The first entry's number and the size of each run of entries that can't be parted: calls, and their results."""
    found, spill = [], spill_of(state)
    first, unanswered = 0, set[str]()
    for index, (_, entry) in enumerate(state.history):
        if isinstance(entry, Reply):
            unanswered.update(call.id for call in entry.calls)
        elif isinstance(entry, Direct):
            unanswered.add(entry.call.id)
        elif isinstance(entry, Result):
            unanswered.discard(entry.call_id)
        if not unanswered:
            entries = (e for _, e in state.history[first : index + 1])
            found.append((state.history[first][0], size(model_messages(entries, spill))))
            first = index + 1
    return found


def cut(state: State, room: int) -> int | None:
    """The number of the first entry to keep as it is. None if that would leave nothing to summarise."""
    found = exchanges(state)
    if not found:
        return None
    start, kept = found[-1]
    if kept > room * 0.7:
        return state.seq
    for seq, taken in reversed(found[1:-1]):
        kept += taken
        if kept > room // 4:
            break
        start = seq
    return start if len(found) > 1 else None
