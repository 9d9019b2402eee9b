"""Describes what Sayso asks of a plug-in, so that today's contracts can be compared with a release's.

`python -m tests.released.contracts > tests/released/RELEASE/contracts.json` pins a release.
"""

import dataclasses
import inspect
import json
import typing

import sayso

WRITTEN_BY_PLUGINS = ("Channel", "Provider", "Store", "Vectors", "Runtime", "SessionFinder")
CALLED_BY_PLUGINS = ("Host",)
MADE_BY_PLUGINS = (
    *("Address", "Click", "Inbound", "IncomingFile", "Limits", "Person", "Rate", "Reply", "ToolCall", "Usage"),
    *("Hit", "InboxRow", "Neighbour", "OutboxRow", "Record", "FoundSession", "SessionPage"),
)


def exported(name):
    return getattr(sayso, name, None) or getattr(sayso.store_types, name, None)


def describe():
    """The contracts of the `sayso` that is imported."""
    operations = typing.get_args(sayso.store_types.Op)
    messages = typing.get_args(typing.get_type_hints(sayso.store_types.Send)["message"])
    return {
        "written": {name: members(exported(name)) for name in WRITTEN_BY_PLUGINS if exported(name)},
        "called": {name: members(exported(name)) for name in CALLED_BY_PLUGINS},
        "made": {name: parameters(exported(name)) for name in MADE_BY_PLUGINS},
        "read": {kind.__name__: fields(kind) for kind in (*operations, sayso.Part, sayso.Block, sayso.Span)},
        "kinds": {
            "store operation": [kind.__name__ for kind in operations],
            "outgoing message": [kind.__name__ for kind in messages],
            "block": list(typing.get_args(typing.get_type_hints(sayso.Block)["kind"])),
        },
    }


def members(protocol):
    """Each member's parameters, inherited members included. An attribute or a property has none."""
    annotated = [name for parent in protocol.__mro__ for name in inspect.get_annotations(parent)]
    found = {}
    for name in sorted({*dir(protocol), *annotated}):
        if not name.startswith("_"):
            member = getattr(protocol, name, None)
            found[name] = parameters(member) if inspect.isfunction(member) else []
    return found


def parameters(function):
    """Their names in order. One that has a default ends in `=`."""
    listed = inspect.signature(function).parameters.values()
    return [p.name if p.default is p.empty else f"{p.name}=" for p in listed]


def fields(kind):
    return [field.name for field in dataclasses.fields(kind)]


def breaks(released, today):
    """A sentence for each change that would break a plug-in which was written for the release."""
    found = []
    for protocol, old in released["written"].items():
        for name, taken in today["written"][protocol].items():
            if name not in old:
                found.append(f"{protocol}.{name} is a new required member")
            elif taken != old[name]:  # Even with a default: Sayso could pass it, and the plug-in doesn't take it.
                found.append(f"{protocol}.{name} changed its parameters")
    for protocol, old in released["called"].items():
        for name, taken in old.items():
            if name not in today["called"][protocol] or not _still_takes(taken, today["called"][protocol][name]):
                found.append(f"{protocol}.{name} can't be called as before")
    for name, taken in released["made"].items():
        if not _still_takes(taken, today["made"][name]):
            found.append(f"{name} can't be made as before")
    for name, old in released["read"].items():
        if today["read"].get(name, [])[: len(old)] != old:
            found.append(f"{name} lost or moved a field")
    for subject, old in released["kinds"].items():
        found += [f"{kind} is a new kind of {subject}" for kind in today["kinds"][subject] if kind not in old]
    return found


def _still_takes(old, new):
    """Whether every call that fitted the old parameters fits the new ones."""
    kept, added = new[: len(old)], new[len(old) :]
    if len(kept) < len(old) or not all(name.endswith("=") for name in added):
        return False
    return all(after in (before, f"{before}=") for before, after in zip(old, kept, strict=True))


if __name__ == "__main__":
    print(json.dumps(describe(), indent=1))
