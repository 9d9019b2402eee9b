"""How a member's job gets an owner's say-so: by a call through the gate, in the job's own session."""

from ..contracts.journal import Result
from ..contracts.store import Op
from ..contracts.tools import Assessment, Context, Output, Preview, Tool, ToolError
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..text.markup import code, escape
from ..tools.declare import tool
from .jobs import START_JOB, Job, Jobs, job_id_in, load_job, mark_unread
from .lookups import unread_jobs


def asking_an_owner(preview: Preview, why: str) -> Assessment:
    """The assessment of a member's job. It is `protected`, so that no grant or rule answers for an owner."""
    return Assessment("ask", "a member's job needs an owner", preview, warnings=(why,), protected=True)


def start_job_tool(jobs: Jobs) -> Tool:
    """The hidden tool that starts a job which waits for an owner. Calling it is what raises the card."""

    async def waiting(job_id: str) -> tuple[Job, int]:
        job, version = await load_job(jobs.store, job_id)
        if job is None or not job.awaiting:
            raise ToolError("The job no longer waits for approval.")
        return job, version

    async def assess(job_id: str) -> Assessment:
        job, _ = await waiting(job_id)
        return asking_an_owner(Preview(job.described), job.awaiting)

    @tool("conditional", name=START_JOB, inspect=assess, hidden=True)
    async def start_job(context: Context, job_id: str) -> Output:
        job, version = await waiting(job_id)
        started = job.started()
        state = started.state_in(context.person.zone)
        return Output(f"Scheduled {code(job.id)}: {state}.", ops=started.stored(version))

    return start_job


async def report_decision(jobs: Jobs, run: Run) -> LoopStep:
    """The driver of that call's turn. A new job that is refused is removed, and a paused one stays paused."""
    result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
    if result.status == "ok":
        return end(run, "done", result.content)
    job, version = await load_job(jobs.store, job_id_in(run.session.id))
    if job is None or not job.awaiting:
        return end(run, "stopped", "")
    outcome = "stays paused" if job.paused else "was not scheduled"
    told = end(run, "failed", escape(f"The job “{job.title}” {outcome}. {result.content.removeprefix('Not run: ')}"))
    return told + LoopStep(ops=await jobs.refused(job, version))


async def note_unread_jobs(run: Run, step: LoopStep) -> list[Op]:
    """Marks the jobs that a model makes with no card, so that their text never counts as a person's own words."""
    return [mark_unread(session_id) for session_id in unread_jobs(run, step)]
