"""A request for someone's say-so."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from .listing import DraftListing
from .people import Address, Person
from .tools import Action, Assessment, Preview
from .turns import Wait
from .verbatim import Verbatim
from .ways import AT, HOST_VIEW, HOSTS, SECRET

ANY_TOOL = "*"
MAX_OFFER = 300
"""Characters of patterns on one card. What can't be shown isn't offered."""

CardState = Literal["waiting", "approved", "denied", "expired", "cancelled", "undeliverable"]
Choice = Literal["approve", "deny", "session", "always"]

CARD_EXPIRY = "expire"
"""The name of the alarm at which a card expires."""
APPLY_DRAFT = "apply_draft"
"""The name of the hidden tool that applies a draft."""


@dataclass(frozen=True, slots=True)
class Need:
    """Whose approval a call needs."""

    approvers: tuple[Verbatim, ...] | None = None
    """None means the owners. An empty list means nobody."""
    quorum: int = 1
    self_approve: bool = True
    authors: tuple[Verbatim, ...] = ()
    """Those who count as the requester too, because the call carries out their work."""

    def __str__(self) -> str:
        who = "the owners" if self.approvers is None else ", ".join(self.approvers) or "nobody"
        return f"{self.quorum} of {who}" + ("" if self.self_approve else ", not the requester")


@dataclass(frozen=True, slots=True)
class Pattern:
    """The calls that a grant covers."""

    tool: Verbatim
    """`ANY_TOOL` for a grant that opens one narrow way out of the sandbox, and answers for nothing else."""
    words: tuple[str, ...] = ()
    """A shell command's words. Without any, every call of the tool."""
    prefix: bool = False
    """More words may follow."""
    uses: tuple[Verbatim, ...] = ()
    """The ways in which it may leave the sandbox."""
    scripts: str = field(default="", repr=False)
    """The `CommandPart.scripts` for which it holds. A grant's id leaves it out, so a new one replaces it."""

    def __str__(self) -> str:
        return self.in_words()

    def in_words(self, *, name_hosts: bool = True) -> str:
        if self.tool == APPLY_DRAFT:
            return "applying their own drafts unasked (protected files excepted)"
        uses = ", ".join(dict.fromkeys(_use_in_words(use, name_hosts) for use in self.uses))
        if self.tool == ANY_TOOL:
            return "any read-only look at the host" if self.uses == (HOST_VIEW,) else f"reaching {uses}"
        command = " ".join(word if word in ("<", ">") else shlex.quote(word) for word in self.words)
        if self.prefix:
            command += " *"
        text = command or f"any {self.tool} call"
        until = ", until its script changes" if self.scripts else ""
        return f"{text} (with {uses}{until})" if self.uses else text


def _use_in_words(use: str, name_hosts: bool) -> str:
    if use.startswith(HOSTS):
        return use.removeprefix(HOSTS) if name_hosts else "the hosts above"
    if AT in use:
        return f"a placeholder for {use.removeprefix(SECRET).partition(AT)[0]}"
    return use


def offer_in_words(patterns: Sequence[Pattern]) -> str:
    """The patterns, as a card has them. It lists a call's hosts already, so it points there if they are many."""
    named = ", ".join(map(str, patterns))
    if len(named) <= MAX_OFFER:
        return named
    return ", ".join(dict.fromkeys(pattern.in_words(name_hosts=False) for pattern in patterns))


@dataclass(frozen=True, slots=True)
class Ground:
    """A rule or a grant that took part in a verdict, as it was at that moment."""

    kind: Literal["rule", "grant"]
    action: Literal["allow", "ask", "deny"]
    name: Verbatim
    """A rule's name, which may be empty, or a grant's short id."""
    text: str
    """A rule's keys as TOML, or what a grant covers."""
    given_by: Person | None = None
    given_at: float | None = None


@dataclass(frozen=True, slots=True)
class Verdict:
    """The gate's answer to one call."""

    action: Action
    reason: str
    assessment: Assessment
    digest: str
    """Binds an approval to the tool, its exact arguments and what the preview was drawn from."""
    rule: Verbatim = ""
    """The rule, grant or mode that decided, if one did."""
    needs: tuple[Need, ...] = (Need(),)
    """If it asks, all of these must be met."""
    grants: tuple[Pattern, ...] = ()
    """What "Allow for session" and "Always allow" would grant. Empty: not offered."""
    grounds: tuple[Ground, ...] = ()
    """Every rule and grant that took part, also one that allowed only a part of a call that asks."""

    @property
    def quorum(self) -> int:
        return max(need.quorum for need in self.needs)


@dataclass(frozen=True, slots=True)
class Vote:
    """One person's choice on a card."""

    person: Person
    choice: Choice
    at: float


@dataclass(frozen=True, slots=True)
class Card:
    """A request for approval of one call, which chats show with buttons. The call is parked until it is decided."""

    wait: Wait
    root: Verbatim
    """The session in whose chat it is listed."""
    instance: Verbatim
    verdict: Verdict
    preview: Preview
    origin: Address | None
    """The requester's chat."""
    deciders: tuple[Address, ...]
    """The chats in which someone entitled sees it."""
    created: float
    expires: float
    state: CardState = "waiting"
    votes: tuple[Vote, ...] = ()
    note: str = ""
    """The reason given with a denial, or why Sayso withdrew the card."""
    counts: tuple[int, ...] = ()
    """The approvals so far toward each of the verdict's needs."""
    joined: tuple[Wait, ...] = ()
    """The same call in other sessions under `root`, which the same decision settles."""
    explanation: str = ""
    """What the agent wrote on its way to the call. It is a model's text, and decides nothing."""
    explanation_is_earlier: bool = False
    """The agent wrote nothing beside the call itself, so those words may be about another."""
    is_private: bool = False
    """Its background may be a private chat's, so it is only for that chat and for the approvers."""

    @property
    def waits(self) -> tuple[Wait, ...]:
        return (self.wait, *self.joined)

    def shows(self, digest: str) -> bool:
        """Whether the call with this `Verdict.digest` is one that the card asks about."""
        return digest == self.verdict.digest or any(digest == follower.digest for follower in self.wait.followers)

    @property
    def has_follower(self) -> bool:
        """Whether it also asks about a call that comes after its own."""
        return any(follower.digest for follower in self.wait.followers)

    @property
    def listing(self) -> DraftListing | None:
        """Its files and commits, if it asks about a draft. A tool's own preview can't pass for one."""
        return self.preview.listing if self.wait.call.name == APPLY_DRAFT else None

    @property
    def id(self) -> str:
        return self.wait.ref

    @property
    def short_id(self) -> str:
        return self.id[:6]

    @property
    def requester(self) -> Person:
        return self.wait.turn.person

    @property
    def addresses(self) -> tuple[Address, ...]:
        return tuple(dict.fromkeys(filter(None, (self.origin, *self.deciders))))
