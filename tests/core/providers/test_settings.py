"""Headers, reasoning and output limits reach each provider in a form that it takes."""

import pytest
from pydantic import ValidationError

from sayso.config.model import ModelChoice
from sayso.core.contracts.models import ModelError
from sayso.core.providers.listing import list_models
from tests.core.providers.asking import HELLO, after, ask, error, failure, registry
from tests.standins.anthropic import BINDING, THINKING, Anthropic
from tests.standins.model import KEY, Answer, Model
from tests.standins.model_dialects import Dialect
from tests.standins.responses import Responses

UNLISTED = {"price": {"input": 1, "output": 1}, "context_window": 200_000}
"""With these, no model is looked up in the table."""
SECRET = "gw-0123456789-secret"


async def test_a_key_with_no_workspace_works_once_the_variable_that_the_error_names_is_set():
    async with Anthropic() as claude:
        claude.workspace = "wrkspc_01"
        for wrong in ("", "wrkspc_other"):
            async with registry(claude, env={"ANTHROPIC_WORKSPACE_ID": wrong}) as models:
                assert "as ANTHROPIC_WORKSPACE_ID in .env" in str(await failure(models))
        env = claude.env | {"ANTHROPIC_WORKSPACE_ID": "wrkspc_01"}
        async with registry(claude, env=env) as models:
            assert (await ask(models))[0].text == "Echo: hello"
            with pytest.raises(ModelError, match="ANTHROPIC_WORKSPACE_ID"):
                await list_models(models.choice(), claude.env)
        relayed = {"provider": "openai-compatible", "api": "messages", "api_key_env": "ANTHROPIC_API_KEY"}
        async with registry(claude, env=env, **relayed) as models:
            assert "under headers in config.toml" in str(await failure(models))


@pytest.mark.parametrize("make", [Model, Responses, Anthropic])
async def test_headers_are_filled_in_and_sent_once_and_no_error_shows_them(make):
    headers = {"x-gateway": "Bearer ${GATEWAY}", "X-Team": "spelled-out-value", "user-agent": "mine"}
    async with make() as server, registry(server, env={"GATEWAY": SECRET}, headers=headers, retries=0) as models:
        await ask(models)
        sent = [server.headers[-1].getall(name) for name in headers]
        assert sent == [[f"Bearer {SECRET}"], ["spelled-out-value"], ["mine"]]
        quoted = f"Got {SECRET}, spelled-out-value and {KEY}"
        for refusal in (error(400, quoted), error(503, quoted), error(307, headers={"Location": f"/{SECRET}"})):
            server.play(refusal)
            told = str(await failure(models))
            assert "[secret:GATEWAY]" in told and not any(value in told for value in (SECRET, "spelled-out", KEY))
        server.play(error(401, quoted))
        assert str(await failure(models)).endswith("or the headers in config.toml.")
        assert "spelled-out" not in repr(models.choice())


async def test_no_error_shows_a_short_value_a_part_of_a_value_or_one_without_its_scheme(model):
    headers = {"X-Pin": "k3y9", "X-Both": "spelled-out-half;${PIN}", "X-Gateway": "${GATEWAY}"}
    async with registry(model, env={"PIN": "77ab", "GATEWAY": f"bearer {SECRET}"}, headers=headers) as models:
        model.play(error(400, f"Got 'k3y9', 77ab, spelled-out-half and {SECRET} in req_77abc"))
        told = str(await failure(models))
    assert "Got '[secret:X_Pin]', [secret:PIN], [secret:X_Both] and [secret:GATEWAY] in req_77abc" in told


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (400, "Input tokens exceed the configured limit of 272000 tokens. Please reduce the length of the messages."),
        (400, "input length and `max_tokens` exceed context limit: 197000 + 16384 > 200000"),
        (400, "This model's maximum prompt length is 131072 but the request contains 537812 tokens."),
        (429, "Extra usage is required for long context requests."),
    ],
)
async def test_a_window_that_is_less_than_the_listed_one_is_an_overflow(model, status, words):
    model.play(error(status, words))
    async with registry(model) as models:
        assert (await failure(models)).kind == "overflow"


async def test_headers_stay_with_their_provider_and_join_sayso_s_own():
    settings = {"headers": {"anthropic-beta": "mine"}, "reasoning": "low"}
    async with Anthropic() as claude, registry(claude, {"small": {"name": "b"}}, **settings) as models:
        await ask(models)
        assert claude.headers[-1].getall("anthropic-beta") == [f"mine,{BINDING}"]
        assert [bool(models.choice(name).headers) for name in ("small", "other", "groq")] == [True, True, False]


@pytest.mark.parametrize(("value", "fault"), [("", "needs GATEWAY, in .env"), ("a\nb", "GATEWAY holds what")])
async def test_a_variable_that_no_header_can_carry_is_named(model, value, fault):
    async with registry(model, env={"GATEWAY": value}, headers={"X-Gateway": "${GATEWAY}"}) as models:
        assert fault in models.fault()


@pytest.mark.parametrize(
    ("headers", "fault"),
    [
        ({"X Team": "a"}, "a header's name"),
        ({"HOST": "a"}, "sets the header HOST itself"),
        ({"X-Team": "a\r\nb"}, "one line"),
        ({f"X-{number}": "a" for number in range(51)}, "at most 50"),
    ],
)
def test_the_config_refuses_a_header_that_cannot_be_sent(headers, fault):
    with pytest.raises(ValidationError, match=fault):
        ModelChoice(headers=headers)


async def test_every_level_of_reasoning_suits_every_known_claude_at_the_first_try():
    sent = {}
    async with Anthropic() as claude:
        for name in THINKING.keys() - {"claude-of-the-future"}:
            for level in ("none", "minimal", "low", "high", "xhigh"):
                async with registry(claude, name=name, reasoning=level, max_output=8000, **UNLISTED) as models:
                    await ask(models, after(HELLO, (await ask(models))[0], HELLO.messages[0]))
                body = claude.bodies[-1]
                thinking, effort = body.get("thinking", {}), body.get("output_config", {}).get("effort")
                sent[name, level] = thinking.get("type"), thinking.get("budget_tokens") or effort
    assert not claude.refused
    assert {
        ("claude-sonnet-5-5", "none"): ("between_tools", None),
        ("claude-sonnet-5-5", "xhigh"): ("adaptive", "xhigh"),
        ("claude-opus-5-5", "none"): ("adaptive", "low"),
        ("claude-haiku-5-5", "none"): ("disabled", None),
        ("claude-sonnet-4-6", "xhigh"): ("adaptive", "max"),
        ("claude-haiku-4-5", "none"): (None, None),
        ("claude-haiku-4-5", "low"): ("enabled", 2048),
        ("claude-haiku-4-5", "high"): ("enabled", 6000),
    }.items() <= sent.items()


@pytest.mark.parametrize(
    ("provider", "name", "level", "sent", "refusals"),
    [
        ("groq", "openai/gpt-oss-120b", "none", "low", 0),
        ("groq", "openai/gpt-oss-120b", "max", "high", 0),
        ("groq", "qwen/qwen3-32b", "none", "none", 0),
        ("groq", "qwen/qwen3-32b", "low", None, 1),
        ("groq", "llama", "low", None, 1),
        ("deepseek", "deepseek-flash", "medium", "high", 0),
    ],
)
async def test_an_effort_is_mapped_or_else_refused_only_once(provider, name, level, sent, refusals):
    async with Dialect(provider) as server, registry(server, name=name, reasoning=level, **UNLISTED) as models:
        await ask(models)
        await ask(models)
    assert ([body.get("reasoning_effort") for body in server.bodies], len(server.refused)) == ([sent, sent], refusals)


async def test_a_refusal_that_lists_the_efforts_gets_the_nearest_and_then_none():
    def refusal(value):
        message = f"Unsupported value: '{value}' is not supported. Supported values are: 'low' and 'high'."
        return error(400, message, param="reasoning.effort")

    for refusals, last in ((["none"], {"effort": "low"}), (["none", "low"], None)):
        async with Responses() as server, registry(server, reasoning="none") as models:
            server.play(*map(refusal, refusals))
            await ask(models)
            assert server.bodies[-1].get("reasoning") == last


@pytest.mark.parametrize(
    ("settings", "field", "value"),
    [
        ({"name": "claude-of-the-future", "reasoning": "none"}, "thinking", None),
        ({"name": "claude-sonnet-5-5", "temperature": 0}, "temperature", None),
        ({"name": "claude-3-5-haiku-latest"}, "max_tokens", 8192),
    ],
)
async def test_a_setting_that_claude_refuses_is_mended_for_good(settings, field, value):
    async with Anthropic() as claude, registry(claude, **settings, **UNLISTED) as models:
        await ask(models)
        await ask(models)
    assert ([body.get(field) for body in claude.bodies], len(claude.refused)) == ([value, value], 1)


async def test_a_setting_is_kept_if_leaving_it_out_did_not_help(model):
    async with registry(model, reasoning="low") as models:
        model.play(error(400, "Bad effort."), error(400, "Bad effort."))
        assert "Bad effort" in str(await failure(models))
        await ask(models)
    assert [body.get("reasoning_effort") for body in model.bodies] == ["low", None, "low"]


async def test_groq_gets_an_output_limit_which_gives_way_to_a_small_plan():
    async with Dialect("groq") as groq, registry(groq) as models:
        groq.play(Answer("word " * 3000))
        assert not (await ask(models))[0].truncated
        groq.allowance = 8000
        assert (await ask(models))[0].text == "Echo: hello"
        groq.allowance = None
        await ask(models)
    first, fitted, last = (body["max_tokens"] for body in groq.bodies)
    assert first == last == 8192 and 7000 < fitted < 8000 and groq.over_allowance == 1
