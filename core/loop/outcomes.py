"""What an `Outcome` keeps of its calls' results, and how the outcomes of several turns become one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..contracts.calls import Status, ToolCall
from ..contracts.turns import Ending, KeptResult, Outcome

MAX_RESULT = 100_000
"""The most characters that are kept of one result."""
MAX_RESULTS = 2_000_000
"""Once an outcome's results add up to this many characters, each further one is cut to `SHORT_RESULT`."""
SHORT_RESULT = 1_000


@dataclass(frozen=True, slots=True)
class ReportedCall:
    """One call of an outcome, together with its result."""

    call: ToolCall
    status: Status
    result: KeptResult | None
    """None for a call that was made by a release which kept no results."""


def reported_calls(outcome: Outcome) -> list[ReportedCall]:
    """The outcome's calls, in order."""
    missing = len(outcome.tool_calls) - len(outcome.results)
    results = [None] * missing + list(outcome.results)
    return [
        ReportedCall(call, status, result) for (call, status), result in zip(outcome.tool_calls, results, strict=True)
    ]


def within_limits(result: KeptResult, kept_so_far: int) -> KeptResult:
    """The result, cut to what may be kept after that many characters of others. Its text must be masked already."""
    limit = MAX_RESULT if kept_so_far < MAX_RESULTS else SHORT_RESULT
    if len(result.text) <= limit:
        return result
    return replace(result, text=result.text[:limit], cut=True)


def summed(outcomes: Sequence[Outcome]) -> Outcome:
    """One outcome with the calls and iterations of all of these, which ends as the last of them does."""
    calls = [call for outcome in outcomes for call in reported_calls(outcome)]
    iterations = sum(outcome.iterations for outcome in outcomes)
    return _outcome(outcomes[-1].ending, outcomes[-1].output, iterations, calls)


def continued(earlier: Outcome, later: Outcome) -> Outcome:
    """The outcome of a request whose work went on in a later turn.

    A call that was left waiting is made again in that turn. It is listed once, in its first place, as it ended.
    """
    calls, new_calls = reported_calls(earlier), reported_calls(later)
    for place, old in enumerate(calls):
        if old.status != "waiting":
            continue
        again = next((new for new in new_calls if _is_same(new.call, old.call)), None)
        if again:
            new_calls.remove(again)
            calls[place] = again
        elif later.ending == "stopped":
            calls[place] = ReportedCall(old.call, "cancelled", KeptResult("Not run: the turn was stopped."))
    return _outcome(later.ending, later.output, earlier.iterations + later.iterations, calls + new_calls)


def _is_same(one: ToolCall, other: ToolCall) -> bool:
    return one.name == other.name and one.arguments == other.arguments


def _outcome(ending: Ending, output: str, iterations: int, calls: Iterable[ReportedCall]) -> Outcome:
    tool_calls: list[tuple[ToolCall, Status]] = []
    results: list[KeptResult | None] = []
    kept_so_far = 0
    for reported in calls:
        result = reported.result
        if result is not None:
            result = within_limits(result, kept_so_far)
            kept_so_far += len(result.text)
        tool_calls.append((reported.call, reported.status))
        results.append(result)
    return Outcome(ending, output, iterations, tuple(tool_calls), tuple(results))
