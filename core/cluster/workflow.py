"""A session as Temporal sees it: an id, a signal to wake it, and one activity. It holds nothing else.

Running workflows replay this code, so a change to the commands that it gives needs `workflow.patched`.
"""

import contextlib
from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

WORKFLOW, ACTIVITY, SIGNAL = "sayso.session", "sayso.advance", "wake"
MAX_HISTORY = 100
"""The number of Temporal events after which the workflow goes on as a new run."""
SILENCE = timedelta(seconds=3)
"""How long a worker may say nothing before it is taken for dead."""


@dataclass(frozen=True)
class NextWake:
    """When and where a session must be advanced again."""

    seconds: float | None = None
    """Until the session next needs a worker. None: not until it is woken."""
    queue: str | None = None
    """The task queue of the one worker that must run it."""


@workflow.defn(name=WORKFLOW)
class SessionWorkflow:
    """The Temporal workflow of one session: it has a worker advance the session whenever that is woken or due."""

    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=SIGNAL)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, session: str) -> None:
        following = NextWake()
        while not _long():
            self._woken = False
            following = await _advance(session, following.queue)
            if following.seconds is None and not self._woken:
                return  # An idle session costs Temporal nothing. The next wake starts another run.
            if following.seconds:
                with contextlib.suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=following.seconds)
        workflow.continue_as_new(session)


async def _advance(session: str, queue: str | None) -> NextWake:
    """Gives up on the activity if signals fill the history. Its work goes on, and the next run waits for its lock."""
    advancing = workflow.start_activity(
        ACTIVITY,
        session,
        result_type=NextWake,
        task_queue=queue,
        schedule_to_start_timeout=SILENCE if queue else None,
        start_to_close_timeout=timedelta(days=365),
        heartbeat_timeout=SILENCE,
        retry_policy=RetryPolicy(
            timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1), maximum_attempts=1 if queue else 0
        ),
    )
    await workflow.wait_condition(lambda: advancing.done() or _long())
    with contextlib.suppress(ActivityError):  # The one worker is gone.
        if advancing.done():
            following: NextWake = advancing.result()
            return following
    return NextWake(0)


def _long() -> bool:
    return workflow.info().get_current_history_length() > MAX_HISTORY
