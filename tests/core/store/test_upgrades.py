"""Turns and sessions as format 4 stored them are read with all their terms."""

import json
from dataclasses import replace

import pytest

from sayso import Codec, Person, journal_types
from sayso.core.contracts.turns import Coding, HandlerCall, Lineage, Source, Turn
from sayso.core.policy.card_table import CARDS
from sayso.core.store.codec import ENTRY, INPUT, SESSION
from sayso.core.tasks.children import TASKS

PERSON = {"id": "telegram:1001", "name": "", "role": "owner"}
PLAIN = Turn(Person(**PERSON), "t1")


def old_turn(label="", options=None, **fields):
    terms = {"driver": "model", "chat": False, "quiet": False, "tools": None, "max_iterations": None, "ticket": ""}
    return {"person": PERSON, "id": "t1", "label": label, "report_to": None, "options": options or {}} | terms | fields


def old_wait(turn):
    call = {"id": "c1", "name": "shell", "arguments": "{}"}
    return {"ref": "r1", "on": "card", "session": "s1", "call": call, "turn": turn}


@pytest.mark.parametrize(
    ("label", "options", "terms"),
    [
        ("", {}, {}),
        ("", {"typed": True}, {"typed_call": True}),
        ("", {"focus": "the dates"}, {"focus": "the dates"}),
        (
            "",
            {"role": "Code.", "code": {"id": "k1", "since": 4}, "joinable": True},
            {"role": "Code.", "lineage": Lineage(coding=Coding("k1", 4)), "joinable": True},
        ),
        (
            "the task “read\n“it””",
            {"depth": 2, "origin": "t0", "nesting": 1, "on_behalf": "h1"},
            {
                "source": Source("task", "read\n“it”"),
                "lineage": Lineage(task_depth=2, first_turn="t0", prompt_depth=1, prompted_by="h1"),
            },
        ),
        (
            "the scheduled job j1",
            {"unattended": True, "job": "j1", "occurrence": "o1", "history": False, "payload": None, "session": ""},
            {
                "source": Source("job", "j1"),
                "lineage": Lineage(unattended=True, job="j1"),
                "occurrence": "o1",
                "forgets_history": True,
                "handler": HandlerCall(None),
            },
        ),
        ("the workflow ship", {"workflow": "w1"}, {"source": Source("workflow", "ship"), "workflow_run": "w1"}),
        (
            "the webhook alerts",
            {"metadata": {"trigger": "alerts"}, "deliver": ""},
            {"source": Source("webhook", "alerts"), "lineage": Lineage({"trigger": "alerts"}), "deliver": ""},
        ),
        ("background review", {"review": True}, {"source": Source("review")}),
    ],
)
def test_each_option_and_label_becomes_its_field(label, options, terms):
    stored = json.dumps({"kind": "began", "at": 1, "turn": old_turn(label, options)})
    began = Codec(journal_types.Entry).load(stored)  # As another package's store reads it.
    assert began.turn == replace(PLAIN, **terms)
    assert began.turn.label == label
    assert ENTRY.load(ENTRY.dump(began)) == began


def test_a_label_that_a_mask_has_changed_still_keeps_yolo_away():
    stored = json.dumps({"kind": "began", "turn": old_turn("the [secret:WORD] job j1")})
    assert ENTRY.load(stored).turn.source is not None


def test_a_turn_is_upgraded_wherever_one_is_stored():
    job = old_turn("the scheduled job j1", {"job": "j1"})
    wait = old_wait(job)
    verdict = {"action": "ask", "reason": "", "digest": "d", "assessment": {"action": "ask"}}
    card = {"wait": wait, "joined": [wait], "verdict": verdict, "preview": {"body": ""}, "origin": None}
    card |= {"deciders": [], "instance": "main/x", "root": "s1", "created": 1, "expires": 2}
    summary = {"kind": "summary", "text": "", "start": 0, "marks": {}, "tally": {"turn": job}}
    task = {"id": "s2", "title": "", "wait": wait, "origin": "t0", "began": 1}
    turns = [
        ENTRY.load(json.dumps({"kind": "parked", "call_id": "c1", "wait": wait})).wait.turn,
        ENTRY.load(json.dumps(summary)).tally.turn,
        INPUT.load(json.dumps({"kind": "ask", "turn": old_turn(report_to=wait), "entries": []})).turn.report_to.turn,
        INPUT.load(json.dumps({"kind": "settled", "wait": wait, "status": "ok"})).wait.turn,
        TASKS.codec.load(json.dumps(task)).wait.turn,
        *(wait.turn for wait in CARDS.codec.load(json.dumps(card)).waits),
    ]
    assert turns == [replace(PLAIN, source=Source("job", "j1"), lineage=Lineage(job="j1"))] * 7


def test_a_payload_that_looks_like_a_turn_stays_as_it_was_sent():
    payload = {"turn": old_turn("the webhook x", {"typed": True})}
    old = ENTRY.load(json.dumps({"kind": "began", "turn": old_turn("", {"payload": payload, "session": ""})}))
    assert old.turn == replace(PLAIN, handler=HandlerCall(payload))
    assert ENTRY.load(ENTRY.dump(old)) == old


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ({}, "conversation"),
        ({"title": 'say "kind": now'}, "conversation"),
        ({"title": f"webhook alerts {'a' * 32}"}, "webhook"),
        ({"title": f"webhook alerts {'a' * 32}", "address": {"platform": "telegram", "chat": "1"}}, "conversation"),
        ({"instance_id": "sayso:access"}, "admission"),
        ({"root": "s0", "title": "Read it"}, "task"),
        ({"root": "s0", "title": "handler"}, "handler"),
        ({"id": "review-1", "root": "s0"}, "review"),
        ({"id": "job-1"}, "job"),
        ({"id": "workflow-1"}, "workflow"),
        ({"id": "workflow-1-agent", "root": "workflow-1"}, "task"),
        ({"id": "held-1"}, "held"),
    ],
)
def test_a_stored_session_gets_its_kind(fields, kind):
    stored = {"id": "s1", "agent": "main", "instance_id": "x", "address": None, "root": "", "title": ""} | fields
    assert SESSION.load(json.dumps(stored)).kind == kind


def test_a_new_session_is_never_judged_by_its_title():
    named = journal_types.Session("s1", "main", "x", title=f"webhook alerts {'a' * 32}")
    assert SESSION.load(SESSION.dump(named)).kind == "conversation"
