"""The `session_search` tool: earlier conversations of the caller's own instance, by words and by meaning."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from ..clock.zone import local_time
from ..contracts.journal import Began, Entry, Reply, Said
from ..contracts.store import Store
from ..contracts.tools import Context, Output, Tool, ToolError
from ..loop.engine import Engine
from ..store.search import MAX_TERMS
from ..store.terms import searchable, terms
from ..text.markup import clip
from ..tools.declare import tool
from .embedders import EmbeddingError
from .outside_text import passed_on
from .recall import Recall, parts

MAX_QUERY = 2000
_SHOWN, _CONSIDERED, _AHEAD = 8, 40, 30


def search_tool(engine: Engine, recall: Callable[[], Recall | None]) -> Tool:
    store = engine.store

    @tool("safe", read_only=True)
    async def session_search(context: Context, query: str) -> Output:
        """Search this chat's earlier conversations."""
        if not (query := query.strip()):
            raise ToolError("`query` is empty.")
        if len(query) > MAX_QUERY:
            raise ToolError(f"`query` is over the limit of {MAX_QUERY:,} characters. Give a few telling words.")
        session, zone = context.session, engine.zone_of(context.person)
        by_words = [(hit.session, hit.seq) for hit in await store.search(session.instance, query, _CONSIDERED)]
        by_meaning, gap = await _by_meaning(recall(), session.instance, query)
        # The question being answered would be its own best match.
        live = await store.journal(session.id)
        began = max((seq for seq, entry in live if isinstance(entry, Began)), default=live[0][0] if live else 0)
        # What a task or a review was told is no person's words, and what it answered never reached the chat.
        found_in = [await store.session(other) for other in {k[0] for k in (*by_words, *by_meaning)} - {session.id}]
        conversations = {
            other.id for other in found_in if other and not other.root and other.instance == session.instance
        }
        scores: dict[tuple[str, int], float] = defaultdict(float)
        for ranking in (by_words, by_meaning):
            past = (k for k in ranking if k[0] in conversations or (k[0] == session.id and k[1] < began))
            for rank, key in enumerate(past):
                scores[key] += 1 / (rank + 3)  # Reciprocal ranks, since the two kinds of score don't compare.
        blocks: list[str] = []
        shown: set[tuple[str, int]] = set()
        for key in sorted(scores, key=lambda key: -scores[key])[:_SHOWN]:
            if key not in shown and (exchange := await _exchange(store, *key)):
                fresh = {(key[0], seq): entry for seq, entry in exchange if (key[0], seq) not in shown}
                lines = (_line(entry, query, by_meaning.get(k, 0), zone) for k, entry in fresh.items())
                blocks.append("\n".join(lines))
                shown.update(fresh)
        remarks = _remarks(query, blocks, bool(scores.keys() - shown), gap)
        exposure = await passed_on(store, {source for source, _ in shown}, session.root_id)
        return Output("\n\n".join([*(blocks or ["Nothing matches."]), *remarks]), ops=exposure)

    return session_search


def _remarks(query: str, blocks: list[str], more: bool, gap: str) -> Iterator[str]:
    """What the answer leaves out, and how to get at it."""
    if more:
        yield "(These are the best matches. A narrower query finds the others.)"
    if any("…" in block for block in blocks):
        yield "(… marks part of a long message. A search for other words shows its other parts.)"
    if len(terms(query, query=True)) > MAX_TERMS:
        yield "(Only the query's longest words were looked for. Search for the others separately.)"
    if gap:
        yield f"(Search by meaning is incomplete: {gap}.)"


async def _by_meaning(recall: Recall | None, instance: str, query: str) -> tuple[dict[tuple[str, int], int], str]:
    """Entries, best first, each with its closest part; and why there may be more."""
    try:
        near, gap = await recall.search(instance, query, _CONSIDERED) if recall else ([], "")
    except EmbeddingError as error:
        return {}, str(error)
    closest: dict[tuple[str, int], int] = {}
    for neighbour in near:
        closest.setdefault((neighbour.session, neighbour.seq), neighbour.part)
    return closest, gap


async def _exchange(store: Store, session: str, seq: int) -> list[tuple[int, Entry]]:
    """The entry, and if it is a person's, the answer that it got."""
    entries = await store.journal(session, seq, _AHEAD)
    if entries and isinstance(entries[0][1], Said):
        for number, entry in entries[1:]:
            if isinstance(entry, Began):
                break
            if isinstance(entry, Reply) and entry.text and not entry.calls:
                return [entries[0], (number, entry)]
    return entries[:1]


def _line(entry: Entry, query: str, closest: int, zone: str) -> str:
    wanted, pieces = set(terms(query, query=True)), parts(searchable(entry)) or [""]
    best = max(range(len(pieces)), key=lambda n: (len(wanted.intersection(terms(pieces[n]))), n == closest))
    start = max(0, min(best, len(pieces) - 2))
    text = "…" * (start > 0) + " ".join(pieces[start : start + 2]) + "…" * (start + 2 < len(pieces))
    speaker = clip(entry.person.label, 120) if isinstance(entry, Said) else "you"
    return f"{local_time(entry.at, zone)}, {speaker}: {text}"
