"""A change to a stored type can't misread what users have stored."""

import json
from dataclasses import dataclass, field, make_dataclass
from typing import Literal

import pytest

from sayso.core.schedules.cron import Cron, job_id_of
from tests.released.stored_types import SNAPSHOT, losses, snapshot_of, stored_shapes, unlisted_codecs, unmet


@pytest.fixture(scope="module")
def today():
    return snapshot_of(stored_shapes())


def test_every_codec_is_known_to_be_for_stored_data_or_not(needs):
    try:
        assert unlisted_codecs() == set(), "name it in tests/released/stored_types.py"
    except ModuleNotFoundError as error:
        needs(False, f"the extras, since any module may have a codec ({error})")


def test_todays_types_read_all_that_earlier_ones_wrote(today):
    assert unmet(json.loads(SNAPSHOT.read_text()), today) == []


def test_the_snapshot_holds_every_stored_type_and_field(today):
    assert json.loads(SNAPSHOT.read_text()) == today, "run `make stored-types`"


def shaped(**fields):
    """A record that holds a list of dataclasses. Each field is a type, or a type and a default."""
    declared = [(name, f[0], field(default=f[1])) if isinstance(f, tuple) else (name, f) for name, f in fields.items()]
    return snapshot_of({"record note": list[make_dataclass("Note", declared, kw_only=True)] | None})


BEFORE = {"text": str, "state": Literal["open", "done"], "size": (int, 0)}


@pytest.mark.parametrize(
    ("fields", "loss"),
    [
        (BEFORE | {"colour": (str, "")}, None),
        (BEFORE | {"text": str | None, "size": (float, 0), "state": Literal["open", "done", "lost"]}, None),
        ({"text": str, "state": BEFORE["state"], "length": (int, 0)}, "record note.size is gone"),
        (BEFORE | {"colour": str}, "record note.colour needs a default"),
        (BEFORE | {"size": (int, 1)}, "record note.size changed its default"),
        (BEFORE | {"text": int}, "record note.text changed its type from string to integer"),
        (BEFORE | {"state": Literal["open", "finished"]}, "record note.state no longer takes ['done']"),
    ],
)
def test_the_check_passes_additions_and_names_each_loss(fields, loss):
    before, after = shaped(**BEFORE), shaped(**fields)
    assert losses(before, after) == ([loss] if loss else [])
    assert losses(before, after, ["-- upgrades: record other\nSELECT 1;"]) == ([loss] if loss else [])
    assert losses(before, after, ["-- upgrades: record note\nSELECT 1;"]) == []


def test_the_check_notices_a_table_or_a_kind_of_entry_that_is_gone(today):
    changed = json.loads(json.dumps(today))
    del changed["types"]["record grant"]
    changed["types"]["journal entry"]["oneOf"].remove({"$ref": "#/$defs/Resumed"})
    found = losses(today, changed)
    assert "record grant is gone" in found and "journal entry.kind no longer takes ['resumed']" in found


def test_a_declared_jobs_id_survives_a_new_field_until_that_is_set():
    @dataclass(frozen=True)
    class Later(Cron):
        retries: int = 0

    terms = {"when": "every 6h", "prompt": "Sweep the floor", "name": "sweep", "zone": "UTC"}
    terms |= {"deliver": "telegram:1001"}
    as_released = "734a56ff"
    assert job_id_of("main", Cron(**terms)) == job_id_of("main", Later(**terms)) == as_released
    assert job_id_of("main", Later(**terms, retries=2)) != as_released
