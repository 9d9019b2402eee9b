"""Mends stored jobs in which a plain setting from `.env`, such as `TZ`, was taken for a secret and masked."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from ..contracts.store import Conflict
from ..secrets.masking import MASK, Secrets
from ..secrets.scrubbing import scrub
from .jobs import JOBS, Jobs, load_job


async def mend_masked_jobs(jobs: Jobs, env: Mapping[str, str], secrets: Secrets) -> None:
    """Runs at each start, before any job. No SQL migration can do this, because the values are in `.env`."""

    def plain_value(mask: re.Match[str]) -> str:
        value = env.get(mask[1], "")
        return value if value and secrets.text(value) == value else mask[0]

    unmask = partial(MASK.sub, plain_value)
    for record in await jobs.store.records(JOBS.kind):
        stored, version = await load_job(jobs.store, record.key) if MASK.search(record.data) else (None, 0)
        if stored is None:
            continue
        job = scrub(stored, unmask, own=unmask)
        if MASK.search(job.when.zone):  # The line has left `.env`. Only the default zone was ever stored so.
            job = replace(job, when=replace(job.when, zone=jobs.zone))
        if job != stored:
            with contextlib.suppress(Conflict):  # Another process of the cluster was first.
                put = JOBS.put(job.id, job, scope=job.place.instance, tag=record.tag, at=record.at, expect=version)
                await jobs.store.commit([put])
