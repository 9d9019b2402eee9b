"""The `Cron` trigger, by which an agent's code declares a job."""

import hashlib
import time
from dataclasses import KW_ONLY, dataclass, fields
from typing import Any

from pydantic_core import to_json

from ..agents.triggers import check_trigger
from .when import read

_ALWAYS_IN_A_JOB_ID = ("when", "prompt", "name", "zone", "id", "deliver", "payload", "workflow")
"""The fields of `Cron` that stored ids were made from, in their order."""


@dataclass(frozen=True, slots=True)
class Cron:
    """Runs the agent on a cron expression, such as `0 9 * * 1-5`, or at an interval, such as `every 2h`."""

    when: str
    prompt: str = ""
    """What the model is told. Left out, the agent's handler runs."""
    _: KW_ONLY
    name: str = "cron"
    zone: str = ""
    """An IANA zone, such as `Europe/Berlin`. By default `schedules.timezone`, else the machine's."""
    id: str = ""
    """The instance id. By default that of the chat that gets the answer, else `cron:NAME`."""
    deliver: str = ""
    """A chat that gets the answer, such as `telegram:1001`."""
    payload: Any = None
    """For the handler or the workflow."""
    workflow: str = ""
    """Start this workflow instead."""

    def __post_init__(self) -> None:
        check_trigger(self.name, self.deliver)
        if self.zone and "/" not in self.zone and self.zone.upper() != "UTC":
            raise ValueError(f"{self.zone!r} is not an IANA time zone, such as 'Europe/Berlin'")
        if read(f"{self.when} {self.zone}", "UTC", time.time(), 0).kind == "once":
            raise ValueError(f"{self.when!r} is a single time; a trigger takes a cron line, or one like 'every 2h'")
        to_json(self.payload)  # It is stored, so what JSON can't hold fails here, at its line.


def job_id_of(agent: str, cron: Cron) -> str:
    """The id of the job that this trigger declares. A changed trigger is another job.

    Any other field counts only where it is set, so adding one leaves stored jobs their timers, pauses and runs.
    """
    terms = {name: getattr(cron, name) for name in _ALWAYS_IN_A_JOB_ID}
    terms |= {f.name: getattr(cron, f.name) for f in fields(cron) if getattr(cron, f.name) != f.default}
    return hashlib.sha256(to_json([agent, terms])).hexdigest()[:8]
