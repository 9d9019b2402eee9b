"""Questions that tools, handlers and workflows ask, and those that programs answer."""

import asyncio

import pytest

from sayso import Agent, AgentError, Instance, Question, ScriptedModel, open_agent, tool, try_agent
from tests.core.questions.asking import ask, closed, question
from tests.standins.model import do
from tests.standins.server import until
from tests.standins.transcriptions import Transcriptions

AGENT = """
from sayso import Agent, Instance, Question, Workflow, tool

@tool("safe")
async def paint(instance: Instance) -> str:
    "Paint the door."
    return "Painted " + await instance.ask("Which colour?", ["Red", "Dark blue"])

async def handle(payload: dict, instance: Instance) -> str:
    return "Heard " + await instance.ask("Which colour?", ["Red", "Dark blue"], **payload)

def stage(ctx):
    return Question("Which stage?", ["Test", "Live"])

def reason(ctx):
    return Question("Why?")

def extra(ctx):
    return Question("Anything else?", required=False, expires=0.2)

def report(ctx):
    return "Report: {stage} / {reason} / {extra}".format(**ctx.results)

def wrong(ctx):
    return Question("Which?", "Test")

workflows = [Workflow("ship", [stage, reason, extra, report]), Workflow("wrong", [wrong])]
agent = Agent(tools=[paint], handler=handle, handler_repeatable=True, workflows=workflows)
"""


@pytest.fixture
def daemon(daemon, write_agent):
    daemon.configure(agents={"main": write_agent("main", AGENT)})
    return daemon


async def test_a_workflow_asks_across_a_kill_and_hears_a_voice_note(daemon, telegram, model):
    async with Transcriptions() as server:
        daemon.env["SPEECH"] = "voice-key-123"
        await daemon.start(voice={"base_url": f"{server.url}/v1", "api_key_env": "SPEECH"})
        await telegram.say("/workflow ship")
        stage = await question(telegram, "Which stage?")
        assert "from the workflow ship" in stage.text
        await telegram.say("/new")
        await telegram.reply("Started a new session")
        await daemon.settled()
        await daemon.restart()
        await telegram.say("2")
        await question(telegram, "Why?")
        await telegram.say("", files={"": ("audio/ogg", b"noise")})
        await telegram.reply("Please type your answer")
        await telegram.say("", files={"": ("audio/ogg", b"OggSit is ready")})
        await telegram.reply("Report: Live / it is ready / None")

    await telegram.say("/workflow ship")
    await telegram.click(await question(telegram, "Which stage?"), "Test")
    await question(telegram, "Why?")
    await telegram.say("see", files={"a.txt": ("text/plain", b"one"), "b.txt": ("text/plain", b"two")})
    await telegram.reply("Report: Test / see\n[Attached file: inbox/a.txt]\n[Attached file: inbox/b.txt] / None")
    await telegram.say("/workflow wrong")
    await telegram.reply("its options are a list of texts")
    assert not model.requests


async def test_a_tool_and_a_handler_ask_in_a_chat(daemon, telegram, connect):
    await daemon.start()
    await telegram.say(do("paint"))
    await question(telegram)
    await telegram.say("dark blue")
    await telegram.reply("Result: Painted Dark blue")

    await telegram.say(do("paint"))
    stopped = await question(telegram)
    await telegram.say("/stop")
    await closed(stopped, "Cancelled")

    await telegram.say(do("paint"))
    cut_off = await question(telegram)
    theirs, http = telegram.dm(telegram.member), await connect(daemon)
    started = await http.post("/agents/main/api", json={"payload": {"to": telegram.id_of(telegram.member)}})
    assert (started.status_code, started.json()["status"]) == (202, "waiting")
    asked = await question(telegram, place=theirs)
    await until(lambda: len(daemon.query("SELECT 1 FROM records WHERE kind = 'question_message'")) == 4)
    await daemon.restart()
    await closed(cut_off, "Cancelled")
    await telegram.click(asked, "Red", user=telegram.member)
    done = await (await connect(daemon)).get(started.json()["url"], headers={"Prefer": "wait=30"})
    assert done.json()["output"] == "Heard Red" and len(telegram.messages(theirs)) == 1


async def test_a_program_sees_and_answers_questions_over_http(daemon, telegram, connect):
    http = await connect(await daemon.start())

    async def waiting(body, path="/agents/main/api"):
        request = (await http.post(path, json=body | {"questions": True})).json()
        assert request["status"] == "waiting", request
        return request["url"], *request["questions"]

    async def result(url):
        return (await http.get(url, headers={"Prefer": "wait=30"})).json()

    url, asked = await waiting({"message": ask()})
    assert (asked["text"], asked["options"], asked["chat"]) == ("Which colour?", ["Red", "Dark blue"], None)
    assert (await http.get("/questions")).json() == {"questions": [asked]}
    assert (await http.post("/agents/main/api", json={"message": "meanwhile"})).json()["status"] == "done"
    path = f"/questions/{asked['id']}"
    assert (await http.post(path, json={"answer": " "})).status_code == 400
    assert (await http.post(path, json={"answer": "2"})).json()["answer"] == "Dark blue"
    assert (await http.post(path, json={"answer": "1"})).status_code == 409
    assert (await http.post("/questions/none", json={"answer": "1"})).status_code == 404
    [call] = (await result(url))["tool_calls"]
    assert (call["status"], call["result"]) == ("ok", "They chose: Dark blue")

    url, asked = await waiting({"message": ask()})
    await http.post("/agents/main/api", json={"message": "meanwhile"})
    assert (await http.post(f"{url}/stop")).json()["status"] == "stopped"
    assert (await http.get(f"/questions/{asked['id']}")).json()["state"] == "cancelled"

    for body, output in (
        ({"payload": {}}, "Heard green"),
        ({"message": do("paint")}, "Result: Painted green"),
        ({"message": do("task", prompt=do("paint"))}, "Result: Result: Painted green"),
    ):
        url, asked = await waiting(body)
        await http.post(f"/questions/{asked['id']}", json={"answer": "green"})
        assert (await result(url))["output"] == output
    assert "has no chat" in (await http.post("/agents/main/api", json={"payload": {}})).json()["error"]

    run = (await http.post("/workflows/runs", json={"workflow": "ship"})).json()
    while not run["questions"]:
        run = (await http.get(f"/workflows/runs/{run['id']}")).json()
    assert run["waiting_for"] == "question"
    assert (await http.post(f"/workflows/runs/{run['id']}/stop")).json()["questions"] == []
    assert not telegram.sent

    await telegram.say(ask(), user=telegram.member)
    await question(telegram, place=telegram.dm(telegram.member))
    [theirs] = (await http.get("/questions")).json()["questions"]
    assert (await http.post(f"/questions/{theirs['id']}", json={"answer": "1"})).status_code == 403


@tool("safe")
async def paint(instance: Instance) -> str:
    """Paint the door."""
    return "Painted " + await instance.ask("Which colour?", ["Red", "Dark blue"])


def asking_model():
    return ScriptedModel(ScriptedModel.call("ask_user", question="Which?", options=["A", "B"]), "Done.")


async def test_an_embedding_program_answers_even_after_it_has_ended(tmp_path):
    seen = asyncio.Queue()

    async def never(asked):
        seen.put_nowait(asked)
        await asyncio.Event().wait()

    model = asking_model()
    async with open_agent(Agent(), model, answer=never, home=tmp_path) as agent:
        prompt = asyncio.create_task(agent.prompt("Go"))
        assert await seen.get() == Question("Which?", ("A", "B"))
        prompt.cancel()
    async with open_agent(Agent(), model, answer=lambda asked: asked.options[1], home=tmp_path):
        await until(lambda: len(model.requests) == 2)
    assert "They chose: B" in str(model.requests[1].messages)

    async with open_agent(Agent(), model := asking_model(), answer=lambda asked: 1 / 0) as agent:
        [call] = (await agent.prompt("Go")).tool_calls
        assert (call.status, call.result) == ("undeliverable", "Nobody answered the question.")
        with pytest.raises(AgentError) as failure:
            await agent.ask("Which?")
        assert failure.value.status == "undeliverable"
    async with open_agent(Agent(), model := ScriptedModel("Hello.")) as agent:
        await agent.prompt("Hi")
    assert model.requests[0].tools == ()


async def test_a_trial_answers_and_a_fault_in_its_answer_fails_the_test():
    model = ScriptedModel(ScriptedModel.call("paint"), "Done.")
    async with try_agent(Agent(tools=[paint]), model, answer=lambda asked: "2") as trial:
        assert (await trial.prompt("Go")).tool_calls[0].result == "Painted Dark blue"
        with pytest.raises(ValueError, match="at most 365 days"):
            await trial.ask("When?", expires=-1)
    with pytest.raises(TypeError, match="must return text or None"):
        async with try_agent(Agent(), asking_model(), answer=lambda asked: True) as trial:
            await trial.prompt("Go")
