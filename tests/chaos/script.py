"""The model's part. It answers from the request alone, so a call that is repeated after a kill gets the same answer."""

import itertools
import re

from tests.chaos.story import listing
from tests.standins.model import Answer, text_of

_ASK = re.compile(r"^ASK (m\d+) (\w+)$", re.M)
_LATE_RESULT = re.compile(r"\[Sayso\] Result of \w+ .*?(m\d+).*\n((?:> .*\n?)*)")
_OUTCOMES = {
    "pending": "Waiting for approval|Still running",
    "unknown": "unknown",
    "denied": "denied",
    "skipped": "Not run, because an earlier call|skipped",
    "failed": "No space left|Read-only file system|File too large",
    "ran": r"\bran\.m\d|DONE m\d+ ran",
    "sent": r"Sent m\d",
}


def _outcome(result):
    return next((word for word, sign in _OUTCOMES.items() if re.search(sign, result)), "failed")


def _call(request_id, kind):
    first, second = f"ran.{request_id}.a", f"ran.{request_id}.b"
    writes = f"echo {request_id} >> {first} && sleep 0.1 && echo {request_id} >> {second} && ls {second}"
    return {
        "draft": ("shell", {"command": writes}),
        "drafttask": ("task", {"prompt": f"ASK {request_id} draft"}),
        "card": (
            "shell",
            {"command": f"mktemp ran.{request_id}.XXXXXX; sleep 0.1; while [ -e hold ]; do sleep 1; done"},
        ),
        "task": ("task", {"prompt": f"ASK {request_id} card"}),
        "file": ("send_file", {"path": f"{request_id}.txt"}),
    }.get(kind)


class Script:
    """`ASK m7 plain` is answered `DONE m7 said`. Each answer ends in a number, which rises."""

    def __init__(self, story):
        self._story, self._numbers = story, itertools.count(1)

    def __call__(self, body):
        messages = body["messages"]
        self._story.prompts.add(frozenset(id for id, _ in _ASK.findall("\n".join(map(text_of, messages)))))
        if not body.get("tools"):
            return Answer("A summary.")
        new = list(itertools.takewhile(lambda m: m["role"] != "assistant" or m.get("tool_calls"), messages[::-1]))[::-1]
        called = {
            call["id"]: re.search(r"m\d+", call["function"]["arguments"])[0]
            for message in new
            for call in message.get("tool_calls", ())
        }
        said = "\n".join(text_of(message) for message in new if message["role"] == "user")
        asked = _ASK.findall(said)
        if calls := [_call(*ask) for ask in asked if _call(*ask) and ask[0] not in called.values()]:
            return Answer(calls=calls)
        results = [(called[m["tool_call_id"]], text_of(m)) for m in new if m["role"] == "tool"]
        lines = []
        for request_id, result in (*results, *_LATE_RESULT.findall(said)):
            outcome = _outcome(result)
            lines.append(f"WAIT {request_id}" if outcome == "pending" else f"DONE {request_id} {outcome}")
        for request_id, kind in asked:
            if kind == "long":
                lines.append("\n".join(listing(self._story.requests[request_id])))
            if not _call(request_id, kind):
                lines.append(f"DONE {request_id} said")
        kinds = {kind for _, kind in asked}
        opening = ["Let me think about that for a while, as it is not an easy thing to say. " * 2] * ("slow" in kinds)
        return Answer("\n\n".join([*opening, *lines, f"ANSWER {next(self._numbers)}."]), pause=0.06 * len(opening))
