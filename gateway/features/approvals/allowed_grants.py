"""Grants, as the console lists and revokes them. One that only opens a host is listed among the hosts."""

from dataclasses import dataclass

from ....core.contracts.cards import ANY_TOOL, Pattern
from ....core.contracts.ways import HOSTS, hosts_among
from ....core.policy.grants import GRANT_USES, GRANTS, Grant, held_by, in_force, revoke
from ....core.policy.ways import include_all, touch_any
from ....core.store.record_pages import newest_first
from ...access.allowances import Allowance, Refused, Section
from ...daemon.app import App
from .config_hosts import open_hosts

_QUORUM = "It has no effect while approvals.quorum is above 1."


@dataclass(frozen=True, slots=True)
class AllowedGrants:
    """The `Allowances` that cards' Allow buttons have given."""

    app: App
    sections: tuple[Section, ...] = ("grants", "hosts")

    async def listed(self) -> list[Allowance]:
        store = self.app.store
        uses = {record.key: at async for record, at in newest_first(store, GRANT_USES)}
        return [
            Allowance(
                id=record.key,
                section="hosts" if _host_of(grant.pattern) else "grants",
                what=str(grant.pattern),
                kind="For one session" if grant.session else "Always",
                holder=grant.holder,
                instance=grant.instance,
                session=grant.session,
                origin="Given by",
                givers=(grant.by,),
                given_at=grant.at,
                last_used=uses.get(record.key),
                note=_QUORUM if self.app.settings.approvals.quorum > 1 else "",
                action="Revoke",
            )
            async for record, grant in newest_first(store, GRANTS)
        ]

    async def revoke(self, allowance_id: str) -> str:
        grant = await GRANTS.get(self.app.store, allowance_id)
        if grant is None:
            raise Refused("That grant has already been revoked.")
        await self.app.engine.commit(revoke(grant))
        called = await self.app.names.of_person(grant.holder.id) or grant.holder.label
        return " ".join([f"Revoked for {called}: {grant.pattern}.", *await self._remains(grant)])

    async def _remains(self, revoked: Grant) -> list[str]:
        store = self.app.store
        if revoked.session:
            others = await in_force(store, revoked.instance, revoked.session)
        else:
            others = [grant async for _, grant in newest_first(store, GRANTS) if grant.instance == revoked.instance]
        remains = [
            f"They still have the grant {grant.pattern}, {'for one session' if grant.session else 'always'}."
            for grant in held_by(others, self.app.people, revoked.holder)
            if _includes(grant.pattern, revoked.pattern)
        ]
        if host := _host_of(revoked.pattern):
            for opened in open_hosts(self.app.settings):
                if touch_any([HOSTS + opened.host], [HOSTS + host]):
                    remains.append(f"The config still opens {opened.host}, in {opened.place}.")
        if revoked.pattern.uses:
            remains.append("A command that is already running keeps it, until that ends or /stop is sent in its chat.")
        return list(dict.fromkeys(remains))


def _host_of(pattern: Pattern) -> str:
    """The host that it opens for every command. Empty for any other grant."""
    return next(iter(hosts_among(pattern.uses)), "") if pattern.tool == ANY_TOOL else ""


def _includes(wider: Pattern, pattern: Pattern) -> bool:
    words = pattern.words[: len(wider.words)] if wider.prefix else pattern.words
    return wider.tool == pattern.tool and words == wider.words and include_all(wider.uses, pattern.uses)
