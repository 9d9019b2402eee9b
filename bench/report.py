"""Results as Markdown tables."""

import statistics
from collections.abc import Iterable, Mapping, Sequence

from bench.compare import Crowd, Quiet
from bench.documents import PAGES, Times
from bench.drafts import MODES, SMALL, CardTime, Taps, TurnTimes
from bench.proxy import DIRECT, Costs
from bench.replies import Cost
from bench.scale import LongSession, MidTurn, Search, Stored

RELAY, PEER, SAYSO = "Bare relay", "nanobot", "Sayso"


def table(heading: Sequence[str], rows: Iterable[Sequence[str | float]]) -> str:
    lines = [f"| {' | '.join(map(_cell, row))} |" for row in (heading, *rows)]
    return "\n".join([lines[0], "|---" * len(heading) + "|", *lines[1:]])


def _cell(value: str | float) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if isinstance(value, int) or value >= 100 else f"{value:.{1 if value >= 3 else 2}f}"


def comparison(quiet: Mapping[str, Quiet], crowds: Mapping[str, Crowd], paced: Crowd) -> str:
    def row(title: str, results: Mapping[str, object], field: str, against: str = "") -> list[str | float]:
        values = {name: getattr(result, field) for name, result in results.items()}
        ratio = f"{values[SAYSO] / values[against]:.3g} × {against.lower()}" if against in values else ""
        return [title, *(values.get(name) or "" for name in quiet), ratio]

    return table(
        ["", *quiet, "Ratio"],
        [
            row("Message to visible answer, p50 (ms)", quiet, "p50_ms", RELAY),
            row("The same, p95 (ms)", quiet, "p95_ms", RELAY),
            row("Message to model request, p50 (ms)", quiet, "to_model_ms", RELAY),
            row("CPU a turn (ms)", quiet, "cpu_ms", PEER),
            row("Start to first poll (s)", quiet, "start_seconds", PEER),
            row("Memory after a turn (MiB)", quiet, "mebibytes", PEER),
            row("System prompt and tool schemas (bytes)", quiet, "prompt_bytes", PEER),
            row("Many chats, no pacing (turns/s)", crowds, "per_second", PEER),
            row("Many chats, default pacing (turns/s)", {SAYSO: paced}, "per_second"),
            row("Most messages sent in a second, default config", {**crowds, SAYSO: paced}, "most_sends"),
        ],
    )


def start(milliseconds: Mapping[str, float]) -> str:
    return table(["Part of Sayso's start", "ms"], milliseconds.items())


def turn(shares: Mapping[str, float]) -> str:
    return table(["Part of a turn", "% of samples"], shares.items())


def mid_turn(results: Iterable[MidTurn]) -> str:
    heading = ["Sessions in mid-turn", "All reach the model in (s)", "Memory (MiB)", "CPU while waiting (% of a core)"]
    return table(heading, ([r.sessions, r.seconds_to_enter, r.mebibytes, r.cpu_percent] for r in results))


def stored(results: Iterable[Stored], watch: float) -> str:
    spans = [f"CPU in {watch / 2:g} idle s (ms)", f"In the next {watch / 2:g} s, with a sweep"]
    rows = ([r.sessions, r.cards, r.start_seconds, r.mebibytes, r.idle_cpu_ms, r.sweep_cpu_ms] for r in results)
    return table(["Stored sessions", "Waiting cards", "Start (s)", "Idle memory (MiB)", *spans], rows)


def long_sessions(results: Iterable[LongSession]) -> str:
    heading = ["Entries in the session", "Message to answer, p50 (ms)", "CPU a turn (ms)"]
    return table(heading, ([r.entries, r.p50_ms, r.cpu_ms] for r in results))


def search(results: Iterable[Search]) -> str:
    heading = ["Messages", "Query", "First time, p50 (ms)", "Again, p50 (ms)", "Again, slowest (ms)", "Fewest hits"]
    return table(heading, ([r.messages, r.query, r.first_ms, r.p50_ms, r.slowest_ms, r.hits] for r in results))


def replies(costs: Sequence[Cost]) -> str:
    heading = ["CPU (ms) by the reply's characters", *map(_cell, costs[0].cpu_ms)]
    return table(heading, ([cost.what, *cost.cpu_ms.values()] for cost in costs))


def taps(results: Iterable[Taps]) -> str:
    return table(["Taps", *(f"`{mode}`" for mode in MODES)], ([r.job, *r.by_mode.values()] for r in results))


def turns_by_size(results: Mapping[str, Sequence[TurnTimes]], files: int) -> str:
    titles = {
        "first_ms": "The first turn after a start (ms)",
        "later_ms": "A later turn (ms)",
        "approval_ms": "From the tap to applied (ms)",
        "start_seconds": "Start to first poll (s)",
    }
    rows: list[list[str | float]] = []
    for shape, times in results.items():
        for field, title in titles.items():
            small, large = (getattr(one, field) for one in times)
            rows.append([shape, title, small, large, f"{large / small:.2f} ×"])
    return table(["Workspace", "", f"{SMALL} files", f"{files:,} files", "Ratio"], rows)


def cards(results: Iterable[CardTime]) -> str:
    rows = ([r.rows, r.seconds, 1e6 * r.seconds / r.rows] for r in results)
    return table(["Rows in the file", "Message to card (s)", "For each row (µs)"], rows)


def proxy(results: Mapping[str, Costs]) -> str:
    def each(field: str) -> list[float]:
        return [getattr(costs, field) for costs in results.values()]

    def added(field: str) -> list[str | float]:
        direct = getattr(results[DIRECT], field)
        return ["" if way == DIRECT else getattr(costs, field) - direct for way, costs in results.items()]

    return table(
        ["", *results],
        [
            ["A new connection with one request, p50 (ms)", *each("connection_ms")],
            ["Of that, added by the proxy (ms)", *added("connection_ms")],
            ["A new connection, p95 (ms)", *each("connection_p95_ms")],
            ["A command's first connection to a host (ms)", *each("first_connection_ms")],
            ["A turn whose command connects to nothing (ms)", *each("turn_ms")],
            ["Of that, added by the proxy (ms)", *added("turn_ms")],
            ["One download (MB/s)", *each("megabytes_a_second")],
            ["Another chat's turn beside 200 downloads, p50 (ms)", *each("other_chat_ms")],
        ],
    )


def documents(times: Times) -> str:
    rows = {
        "Message to the model having its first result": times.first,
        f"Message to the model having all {PAGES} pages": times.whole,
        "The same, once the file has been parsed": times.again,
        "CPU for the first of those turns, with the parser's": times.cpu,
    }
    heading = [f"A PDF of {PAGES} pages, each with a table", "p50 (ms)", "Slowest (ms)"]
    return table(heading, ([what, statistics.median(each), max(each)] for what, each in rows.items()))
