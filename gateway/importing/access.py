"""Plans the bots' tokens, and who gets in. Nobody gets into more chats than the source let them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ...channels.platforms import PLATFORMS
from .plan import Plan

TOKENS = {name: tuple(platform.tokens) for name, platform in PLATFORMS.items()}
"""The variables that start each platform. The first says which bot it is."""
NOBODY = "A wildcard or an open policy admits nobody here. Name people or chats in [access]."
NOT_AN_ID = "A name can change hands, so only ids are admitted. /whoami shows a person's."
ONLY_SOME = (
    "Sayso can't admit someone to only some groups. `sayso people add ID` admits them everywhere, "
    "and `access.groups` admits all of a group."
)


@dataclass(slots=True)
class Bot:
    """A bot of the source, and whom it answered. People and chats are `platform:id`."""

    platform: str
    tokens: dict[str, str] = field(default_factory=dict, repr=False)
    direct: list[str] = field(default_factory=list)
    """The people whom it answered in their private chats."""
    is_open: bool = False
    """It answered anyone there."""
    everywhere: list[str] = field(default_factory=list)
    """The people whom it answered in any group."""
    somewhere: list[str] = field(default_factory=list)
    """The people whom it answered in certain groups."""
    groups: list[str] = field(default_factory=list)
    """The chats, servers and roles that it listed, and in which it answered everyone."""
    restricted: dict[str, str] = field(default_factory=dict)
    """People and chats with a restriction that Sayso can't keep, each with the reason. `*` stands for all."""
    has_other_agents: bool = False
    """Someone may have been answered in private by another agent than the default one."""


def plan_bots(plan: Plan, bots: Sequence[Bot], named_owners: Sequence[str]) -> list[str]:
    """Gives the owners whose private notes the source holds, best first."""
    theirs = list(plan.chosen_owners) or _owners_of(plan, bots, named_owners)
    present = {*plan.config.settings.access.owners, *plan.stored_owners}
    kept = [bot for bot in bots if _plan_tokens(plan, bot)]
    plan.bots = [bot.platform for bot in kept]
    owners = [person for person in theirs if person in present or person in plan.chosen_owners]
    for person in (person for person in theirs if person not in owners and person.partition(":")[0] in plan.bots):
        if present:
            plan.leave(f"{person} as an owner", "This home has owners already. `--owner ID` adds one.")
        elif not plan.was_removed(f"{person} as an owner", "access", person):
            owners.append(person)
    for person in owners:
        plan.ledger.note("access", person)
    for person in (person for person in owners if person not in present):
        plan.append("access", "owners", item=person)
        plan.caution(f"{person} becomes an owner: they decide every card, and are answered in any chat the bot is in.")
    for bot in kept:
        _plan_people(plan, bot, {*owners, *present})
    if kept and not (owners or present):
        plan.steps.append("Sayso has no owner yet. Import again with `--owner PLATFORM:ID`.")
    return owners


def _owners_of(plan: Plan, bots: Sequence[Bot], named: Sequence[str]) -> list[str]:
    """Those whom the source names. Else the one person whom it answered in private, if they had no limits."""
    direct = {person for bot in bots for person in bot.direct}
    open_platforms = {bot.platform for bot in bots if bot.is_open}
    if not named:
        is_alone = len(direct) == 1 and not open_platforms
        is_limited = any(bot.has_other_agents or bot.restricted.keys() & {"*", *direct} for bot in bots)
        return list(direct) if is_alone and not is_limited else []
    owners = [person for person in named if person in direct or person.partition(":")[0] in open_platforms]
    why = "They had no private chat with an imported bot. `--owner ID` adds an owner."
    plan.leave_all((f"{person} as an owner" for person in named if person not in owners), why)
    return owners


def _plan_tokens(plan: Plan, bot: Bot) -> bool:
    """Whether Sayso will be this bot."""
    names = TOKENS[bot.platform]
    plan.seen_secrets.update(bot.tokens.values())
    token = bot.tokens.get(names[0])
    if any(own and own != token for own in (plan.home_secrets.get(names[0]), plan.shell.get(names[0]))):
        why = f"Sayso has a {names[0]} that is not known to be this bot's, and its people were admitted only to this."
        plan.leave_all([f"the {bot.platform} bot", *dict.fromkeys([*bot.direct, *bot.somewhere, *bot.groups])], why)
        return False
    if token and not plan.config.env.get(names[0]) and plan.was_removed(f"the {bot.platform} bot", "bot", token):
        return False
    if missing := [name for name in names if not (bot.tokens.get(name) or plan.config.env.get(name))]:
        plan.steps.append(f"Put {' and '.join(missing)} in Sayso's .env: the source doesn't hold it in a form to copy.")
    for name, value in bot.tokens.items():
        if value and name not in plan.home_secrets:
            plan.secrets[name] = value
    if token:
        plan.ledger.note("bot", token)
    return True


def _plan_people(plan: Plan, bot: Bot, owners: set[str]) -> None:
    for one in dict.fromkeys([*bot.direct, *bot.everywhere, *bot.somewhere, *bot.groups]):
        restriction = bot.restricted.get(one) or bot.restricted.get("*")
        if one in owners:
            if restriction:
                plan.caution(f"As an owner, {one} is admitted although: {restriction}")
        elif restriction:
            plan.leave(one, f"{restriction} So they are not admitted.")
        elif one in bot.direct and one in bot.everywhere:
            _admit(plan, one, "members")
        else:
            if one in bot.direct or one in bot.groups:
                _admit(plan, one, "dm_only" if one in bot.direct else "groups")
            if one in bot.everywhere or one in bot.somewhere:
                plan.leave(f"{one} in groups", ONLY_SOME)


def _admit(plan: Plan, one: str, key: str) -> None:
    """Only once. After that, the home says what access they have."""
    if one in (plan.present("access", key) or ()) or not plan.was_removed(one, "access", one):
        plan.append("access", key, item=one)
        plan.ledger.note("access", one)
