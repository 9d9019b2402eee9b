"""Labels new GitHub issues, and tells a chat about the urgent ones. See README.md, one folder up."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from sayso import Agent, Instance, Network, Webhook


class Triage(BaseModel):
    label: Literal["bug", "enhancement", "question"]
    urgent: bool
    summary: str = Field(max_length=300)


async def triage(event: dict[str, Any], instance: Instance) -> Triage | None:
    if event.get("action") != "opened" or "issue" not in event:
        return None
    issue, env = event["issue"], instance.env
    text = {"title": issue["title"], "body": issue["body"] or ""}
    verdict = (await instance.prompt("Triage this issue.", untrusted=text, result=Triage)).data
    # The model has no tools and can only choose among three labels, so an issue's text can do no more than that.
    async with Network(env).httpx_client(base_url=env.get("GITHUB_API_URL", "https://api.github.com")) as github:
        response = await github.post(
            f"/repos/{event['repository']['full_name']}/issues/{issue['number']}/labels",
            headers={"Authorization": f"Bearer {env['GITHUB_TOKEN']}", "Accept": "application/vnd.github+json"},
            json={"labels": [verdict.label]},
        )
        response.raise_for_status()
    if verdict.urgent:
        await instance.send(f"🚨 {issue['html_url']}\n\n{verdict.summary}", to=env["TRIAGE_CHAT"])
    return verdict


agent = Agent(
    builtin_tools=[],
    memory="none",
    triggers=[Webhook("github", secret_env="GITHUB_WEBHOOK_SECRET")],
    handler=triage,
    handler_repeatable=True,  # Adding a label twice changes nothing.
)
