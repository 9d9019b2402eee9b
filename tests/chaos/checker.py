"""Judges a story. It sees the platforms' transcripts, the tools' effects and the model's calls, never Sayso's state."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from tests.chaos.story import id_on, listing

_FAILURE = re.compile("⚠️ (Sayso kept stopping|The model .* (is unavailable|broke off)|I couldn't finish this)")
_APPLIED = re.compile(r"^Applied (\d+) files? ", re.M)
_OF_A_DRAFT = re.compile(
    rf"{_APPLIED.pattern}|The draft(?: of .*?)? "
    r"(is dropped|had changed|was applied|was not applied|could not be dropped)"
)
"""These read the same for many drafts, so a second one is no double."""
_CUT_OFF = "was cut off while it ran"


@dataclass
class Verdict:
    violations: list = field(default_factory=list)
    """`(rule, details)`. Some hold only until the daemon has caught up."""
    open: set = field(default_factory=set)
    """The ids of the requests that have not ended."""
    failed: dict = field(default_factory=dict)
    """An open request by each notice of failure that followed one. It stays open, lest the notice hide a loss."""
    counts: Counter = field(default_factory=Counter)

    def broke(self, rule, details):
        self.violations.append((rule, str(details)))


def check(story):
    verdict, places = Verdict(), defaultdict(list)
    for platform in story.platforms:
        verdict.counts[f"{platform.name} messages"] = len(platform.sent)
        for message in platform.sent:
            places[platform, message.place].append(message)
        for refusal in platform.refused:
            verdict.broke("refused", f"{platform.name}: {refusal}")
    places = {key: _transcript(verdict, story, *key, messages) for key, messages in places.items()}
    texts = {key: "\n".join(m.text for m in messages if not m.is_card) for key, messages in places.items()}
    outcomes = defaultdict(list)
    for request_id, outcome in re.findall(r"DONE (m\d+) (\w+)", "\n".join(texts.values())):
        outcomes[request_id].append(outcome)
    for request in story.page:
        key = request.platform, request.place
        verdict.counts[f"{request.kind} requests"] += 1
        _request(verdict, story, request, outcomes[request.id], texts.get(key, ""), places.get(key, []))
    if story.drafts:
        for (platform, place), text in texts.items():
            _applied(verdict, story, platform, place, text)
    for shown in story.prompts:
        requests = [story.requests[request_id] for request_id in shown]
        if len({(request.platform, request.place) for request in requests}) > 1:
            verdict.broke("leaked", f"one model call saw {sorted(shown)}")
        for request in requests:
            if request.kind == "stranger":
                verdict.broke("stranger heard", request)
    return verdict


def _transcript(verdict, story, platform, place, messages):
    """Checks what holds for a place as a whole, and returns its finished messages, each once."""
    where, seen, kept = f"{platform.name} {place.chat}/{place.thread}", {}, []
    for message in messages:
        if message.is_preview:
            if platform.has_history:
                verdict.broke("preview left", f"{where}: {message.text[:80]!r}")
            else:
                verdict.counts[f"{platform.name} previews left"] += 1
            continue
        same = id_on(message) if message.is_card else (message.text, *message.files)
        if _FAILURE.search(message.text):
            verdict.counts["visible failures"] += 1
        elif not message.is_card and (news := _OF_A_DRAFT.search(message.text)):
            verdict.counts[f"told that a draft {news[2] or 'was applied'}"] += 1
        elif same in seen and place != platform.dm(platform.stranger):
            # A bot can't read Telegram's history, so there a send that was cut off is made again.
            if not platform.has_history and story.cut_between(seen[same], message):
                verdict.counts[f"{platform.name} doubles"] += 1
            else:
                verdict.broke("doubled", f"{where}: {message.text[:80]!r} {list(message.files)}")
            seen[same] = message
            continue
        seen[same] = message
        kept.append(message)
        if message.is_card and place == platform.dm():  # An approver's own chat may read the agent's words from any.
            continue
        for request_id in re.findall(r"(?:DONE|WAIT) (m\d+)", message.text):
            if ((request := story.requests[request_id]).platform, request.place) != (platform, place):
                verdict.broke("leaked", f"{request} was answered in {where}")
    for card in messages:
        if card.is_card and "Approval needed" in card.text and (card.buttons or platform.has_history):
            verdict.broke("card waiting", f"{where}: {card.text!r}")
    answers = (message.text for message in kept if not (message.is_card or message.text.startswith("⏰")))
    numbers = [int(number) for text in answers for number in re.findall(r"ANSWER (\d+)", text)]
    if numbers != sorted(set(numbers)):
        verdict.broke("out of order", f"{where}: {numbers}")
    return kept


def _applied(verdict, story, platform, place, text):
    """A chat hears of each file that its own drafts brought, and of no other. On Telegram it may hear twice.

    A job's draft is applied without a word.
    """
    told = sum(map(int, _APPLIED.findall(text)))
    requests = (request for request in story.page if (request.platform, request.place) == (platform, place))
    arrived = sum(len(request.drafted) for request in requests if request.kind != "job")
    if told < arrived or (told > arrived and platform.has_history):
        where = f"{platform.name} {place.chat}/{place.thread}"
        verdict.broke("misreported", f"{where} heard of {told} files, and {arrived} arrived")


def _draft(verdict, story, request, outcome, text, messages):
    """What a command wrote reaches the workspace whole, unless a card that showed it was denied."""
    whole = {f"ran.{request.id}.{part}": f"{request.id}\n" for part in "ab"}
    if any(written.count(request.id) > 1 for written in request.drafted.values()):
        verdict.broke("ran twice", request)
    if outcome != "ran":  # Its command may have been cut off at any point.
        return
    if request.drafted:
        verdict.counts["drafts' commands applied"] += 1
        if request.drafted != whole:
            verdict.broke("half applied", f"{request}: {request.drafted}")
    elif story.shown(request, "Deny"):
        verdict.counts["drafts' commands denied"] += 1
    elif re.search(rf"draft of the job .ASK {request.id} .* is dropped", text) and _failures(request, messages):
        verdict.counts["jobs' drafts given up"] += 1
    else:
        verdict.failed |= {(request.platform, notice.id): request for notice in _failures(request, messages)}
        verdict.broke("draft lost", request)
        verdict.open.add(request.id)


def _request(verdict, story, request, outcomes, text, messages):
    if len(request.runs) > 1:
        verdict.broke("applied twice" if story.drafts else "ran twice", request)
    if not all(request.runs):
        verdict.broke("unapproved", request)
    if request.is_half_applied:
        verdict.broke("half applied", request)
    if request.kind == "stranger":
        return
    if len(outcomes) > 1:
        verdict.broke("answered twice", request)
    elif outcomes:
        verdict.counts[f"outcome {outcomes[0]}"] += 1
        if story.drafts:
            _draft(verdict, story, request, outcomes[0], text, messages)
        else:
            _command(verdict, request, outcomes[0])
        _outcome(verdict, request, outcomes[0], text, messages)
    elif request.kind == "job" and re.search(rf"⏰ ASK {request.id} .*\s+({_FAILURE.pattern})", text):
        verdict.counts["outcome failed"] += 1
    else:
        verdict.failed |= {(request.platform, notice.id): request for notice in _failures(request, messages)}
        verdict.broke("unanswered", request)
        verdict.open.add(request.id)


def _failures(request, messages):
    """The notices of failure that came after the request."""
    later = (message for message in messages if message.id not in request.sent_before)
    return [message for message in later if _FAILURE.search(message.text) or "was not applied" in message.text]


def _command(verdict, request, outcome):
    """What was said of a command that asked first must be what happened."""
    given_up = outcome == "failed" and request.kind == "task"  # That can come before its command or after it.
    if outcome != "unknown" and not given_up and len(request.runs[:1]) != (outcome == "ran"):
        verdict.broke("misreported", f"{request} is said to be {outcome}, and ran {len(request.runs)} times")
    if outcome == "denied" and request.choice != "Deny":
        verdict.broke("misdecided", request)


def _outcome(verdict, request, outcome, text, messages):
    """The chat has all that the outcome promises."""
    if outcome == "unknown" and not re.search(rf"ran\.{request.id}\..*{_CUT_OFF}", text):
        verdict.broke("not told", request)
    if request.kind == "long" and re.findall(rf"{request.id} line .*", text) != listing(request):
        verdict.broke("not whole", request)
    if outcome == "sent" and not any(m.files == {f"{request.id}.txt": request.id.encode()} for m in messages):
        verdict.broke("file missing", request)
