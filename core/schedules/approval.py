"""How a member's job gets an owner's say-so: by a call through the gate, in the job's own session."""

from ..contracts.journal import Result
from ..contracts.tools import Assessment, Output, Preview, Tool, ToolError
from ..loop.endings import end
from ..loop.engine import LoopStep, Run
from ..text.markup import code, escape
from ..tools.declare import tool
from .jobs import START_JOB, Job, Jobs, load_job


def asking_an_owner(preview: Preview, why: str) -> Assessment:
    """It is `protected`, so that no grant or rule answers in an owner's place."""
    return Assessment("ask", "a member's job needs an owner", preview, warnings=(why,), protected=True)


def start_job_tool(jobs: Jobs) -> Tool:
    async def waiting(job_id: str) -> tuple[Job, int]:
        job, version = await load_job(jobs.store, job_id)
        if job is None or not job.awaiting:
            raise ToolError("The job no longer waits for approval.")
        return job, version

    async def assess(job_id: str) -> Assessment:
        job, _ = await waiting(job_id)
        return asking_an_owner(Preview(job.described), job.awaiting)

    @tool("conditional", name=START_JOB, inspect=assess, hidden=True)
    async def start_job(job_id: str) -> Output:
        job, version = await waiting(job_id)
        started = job.started()
        return Output(f"Scheduled {code(job.id)}: {started.state}.", ops=started.stored(version))

    return start_job


async def report_decision(jobs: Jobs, run: Run) -> LoopStep:
    """The driver of that call's turn. A new job that is refused is removed, and a paused one stays paused."""
    result = next(entry for _, entry in reversed(run.state.history) if isinstance(entry, Result))
    if result.status == "ok":
        return end(run, "done", result.content)
    job, version = await load_job(jobs.store, run.session.id.removeprefix("job-"))
    if job is None or not job.awaiting:
        return end(run, "stopped", "")
    outcome = "stays paused" if job.paused else "was not scheduled"
    told = end(run, "failed", escape(f"The job “{job.title}” {outcome}. {result.content.removeprefix('Not run: ')}"))
    return told + LoopStep(ops=await jobs.refused(job, version))
