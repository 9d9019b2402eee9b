"""Lists every table, for retention, erasure, restore and repair. A test fails for one that is missing here."""

from typing import Any

from ...core.browser import tables as browser
from ...core.clock import leaps
from ...core.context import prompt
from ...core.drafts.asking import decisions
from ...core.loop import endings
from ...core.memory import tables as memory
from ...core.pictures import kept as pictures
from ...core.store.table import Table
from ...core.tasks import children
from ...core.tools import process, process_wakes
from ...core.web import sources
from ..access import activity, admission, people, stored_names, zones
from ..console import signins
from ..console.chat import transcript
from ..features import models
from ..features.app_triggers import tables as app_triggers
from ..features.approvals import tables as approvals
from ..features.incidents import tables as incidents
from ..features.questions import tables as questions
from ..features.schedules import tables as schedules
from ..features.workflows import tables as workflows
from ..inbound import confirming, edits, intake, overheard, rate_limit, routing
from ..outbound import link, previews
from ..sdk import instance, requests


def all_tables() -> tuple[Table[Any], ...]:
    """Every table of Sayso's, whether or not its feature is switched on."""
    return (
        *schedules.TABLES,
        *approvals.TABLES,
        *questions.TABLES,
        *memory.TABLES,
        *workflows.TABLES,
        *incidents.TABLES,
        *app_triggers.TABLES,
        leaps.READINGS,
        prompt.OUTDATED,
        endings.OUTCOMES,
        decisions.DECISIONS,
        children.TASKS,
        process.LAUNCHED,
        process.UNREAD,
        browser.RUNNING,
        process_wakes.DUE,
        pictures.SIZES,
        pictures.CONTENTS,
        sources.FOUND,
        sources.LINKS,
        sources.FOLLOWED,
        admission.PAIRING,
        stored_names.NAMES,
        stored_names.GROUP_NAMES,
        activity.ACTIVITY,
        people.ADMISSIONS,
        people.ADMITTED,
        people.PRESENT,
        zones.ZONES,
        signins.LINKS,
        signins.SIGNINS,
        *transcript.TABLES,
        models.ANNOUNCED,
        confirming.QUESTIONS,
        overheard.NEARBY,
        edits.RECEIVED,
        edits.UNREAD,
        intake.IGNORED,
        intake.MEMOS,
        rate_limit.MINUTES,
        routing.CURRENT,
        routing.PINNED,
        link.MOVES,
        link.PLATFORMS,
        previews.SHOWN,
        instance.STATE,
        requests.REQUESTS,
        requests.TAKEN_OVER,
        requests.DATA,
    )
