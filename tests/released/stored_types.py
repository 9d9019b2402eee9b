"""The schema of every type that Sayso stores, and whether today's types read what earlier ones wrote.

`make stored-types` brings the snapshot up to date. It refuses a change that would lose stored data, unless a migration
that is newer than the snapshot rewrites that data and says so in a line such as `-- upgrades: record job`.
"""

import importlib
import json
import pkgutil
import sys
from pathlib import Path

from pydantic import TypeAdapter

from sayso import core, gateway
from sayso.core.clock.second_timers import SecondTimer
from sayso.core.drafts.applying.frozen import Frozen
from sayso.core.drafts.applying.journal import Plan, Receipt
from sayso.core.drafts.layer.ledger import Ledger
from sayso.core.sandbox.protection import guard
from sayso.core.store import codec
from sayso.core.store.sqlite import migrations
from sayso.core.workflows.calls import RETURNED
from sayso.core.workspace.undo.changes import Changes
from sayso.gateway.daemon.tables import all_tables
from sayso.gateway.data import archive
from sayso.gateway.health import alerts

SNAPSHOT = Path(__file__).with_name("stored_types.json")

_OUTSIDE_TABLES = {
    "journal entry": codec.ENTRY.shape,
    "inbox input": codec.INPUT.shape,
    "session": codec.SESSION.shape,
    "outbox row": codec.SEND.shape,
    "workflow step's result": RETURNED.shape,
    "undo file": Changes,
    "guard file": guard._Note,
    "held files": guard.Held,
    "alerts file": alerts.AlertNotes,
    "second timer": SecondTimer,
    "backup manifest": archive.Manifest,
    "draft's ledger": Ledger,
    "draft's frozen copy": Frozen,
    "draft's plan": Plan,
    "draft's receipt": Receipt,
}
_ONLY_SENT = ("_EVENT", "_CHANGE", "SEAT", "TO_SCREEN", "FROM_SCREEN")
"""Codecs for what passes between running processes."""


def stored_shapes():
    shapes = _OUTSIDE_TABLES | {f"record {table.kind}": table.codec.shape for table in all_tables()}
    return dict(sorted(shapes.items()))


def unlisted_codecs():
    """The names of the codecs outside tables of which this file doesn't say whether they are for stored data."""
    unlisted = set()
    for package in (core, gateway):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for name, value in vars(importlib.import_module(module.name)).items():
                if type(value) is codec.Codec and value.shape not in _OUTSIDE_TABLES.values():
                    unlisted.add(name)
    return unlisted - set(_ONLY_SENT)


def snapshot_of(shapes):
    adapters = [(name, "validation", TypeAdapter(shape)) for name, shape in shapes.items()]
    schemas, shared = TypeAdapter.json_schemas(adapters)
    types = {name: schema for (name, _), schema in schemas.items()}
    return {"database": len(migrations()), "types": _bare(types), "$defs": _bare(shared.get("$defs", {}))}


def _bare(schema):
    """The schema without its prose, so that rewording a docstring changes nothing."""
    if isinstance(schema, list):
        return [_bare(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    prose = {key for key in ("title", "description") if isinstance(schema.get(key), str)}
    return {key: item if key == "default" else _bare(item) for key, item in schema.items() if key not in prose}


def losses(old, new, later_migrations=()):
    """One sentence for each way in which the types of `new` would misread data that those of `old` wrote."""
    upgraded = {line for step in later_migrations for line in step.splitlines()}
    found = []
    for name, schema in old["types"].items():
        if f"-- upgrades: {name}" in upgraded:
            continue
        if name in new["types"]:
            found += _Comparison(old["$defs"], new["$defs"]).losses(schema, new["types"][name], name)
        else:
            found.append(f"{name} is gone")
    return found


class _Comparison:
    """Compares by structure, so that a class can be renamed or moved."""

    def __init__(self, old_definitions, new_definitions):
        self._old_definitions, self._new_definitions = old_definitions, new_definitions

    def losses(self, old, new, where, entered=()):
        if "$ref" in old and "$ref" in new:
            if (pair := (old["$ref"], new["$ref"])) in entered:  # A turn holds a wait, which holds a turn.
                return []
            entered = (*entered, pair)
        old, new = _resolved(old, self._old_definitions), _resolved(new, self._new_definitions)
        if forms := _forms(old):
            return [loss for form in forms for loss in self.losses(form, new, where, entered)]
        if forms := _forms(new):
            return min((self.losses(old, form, where, entered) for form in forms), key=_distance)
        if "type" in new and old.get("type") != new["type"] and (old.get("type"), new["type"]) != ("integer", "number"):
            return [f"{where} changed its type from {old.get('type', 'anything')} to {new['type']}"]
        if _values(new) and not (_values(old) and _values(old) <= _values(new)):
            return [f"{where} no longer takes {sorted(_values(old) - _values(new)) or 'every value'}"]
        found = self._fields(old, new, where, entered)
        for key in ("items", "additionalProperties"):
            if isinstance(new.get(key), dict):
                found += self.losses(old[key] if isinstance(old.get(key), dict) else {}, new[key], where, entered)
        if len(old.get("prefixItems", ())) != len(new.get("prefixItems", ())):
            return [*found, f"{where} changed its length"]
        for before, after in zip(old.get("prefixItems", ()), new.get("prefixItems", ()), strict=True):
            found += self.losses(before, after, where, entered)
        return found

    def _fields(self, old, new, where, entered):
        needed = [name for name in new.get("required", ()) if name not in old.get("required", ())]
        found = [f"{where}.{name} needs a default" for name in needed]
        for name, before in old.get("properties", {}).items():
            if (after := new.get("properties", {}).get(name)) is None:
                found.append(f"{where}.{name} is gone")
                continue
            # Rows from before a field was added are read as its default. A default object is held by its own fields.
            if "default" in before and "$ref" not in before and not _extends(before["default"], after.get("default")):
                found.append(f"{where}.{name} changed its default")
            found += self.losses(before, after, f"{where}.{name}", entered)
        return found


def _extends(old, new):
    """Whether two defaults are the same, but for new fields of the objects in a list."""
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        both_objects = (isinstance(a, dict) and isinstance(b, dict) for a, b in zip(old, new, strict=True))
        if all(both_objects):
            return all(a.items() <= b.items() for a, b in zip(old, new, strict=True))
    return old == new


def _resolved(schema, definitions):
    return definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema


def _forms(schema):
    return schema.get("anyOf") or schema.get("oneOf")


def _values(schema):
    return {schema["const"]} if "const" in schema else set(schema.get("enum", ()))


def _distance(found):
    """Picks the member of a union that was meant: one of the same `kind` and type, then the one with fewest losses."""
    return sum(".kind no longer" in loss or "changed its type" in loss for loss in found), len(found)


def unmet(snapshot, today):
    return losses(snapshot, today, migrations()[snapshot["database"] :])


if __name__ == "__main__":
    today = snapshot_of(stored_shapes())
    if SNAPSHOT.exists() and (found := unmet(json.loads(SNAPSHOT.read_text()), today)):
        sys.exit("\n".join(["Stored data would be misread. Undo the change, or add a migration:", *found]))
    SNAPSHOT.write_text(json.dumps(today, indent=1, sort_keys=True) + "\n")
