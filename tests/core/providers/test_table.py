"""Prices and windows come from the table of genai-prices, unless the config has its own."""

import json
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from sayso.config.model import ModelChoice
from sayso.core.providers.presets import PRESETS
from sayso.core.providers.prices import rates_at
from sayso.core.providers.table import KEPT_ROWS, rows_of
from tests.core.providers.asking import HELLO, after, ask, models_of, registry
from tests.standins.anthropic import Anthropic


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "deepseek"])
async def test_every_model_costs_what_the_library_says_at_any_size_date_and_hour(provider):
    seller = PRESETS[provider].seller
    names = [model.id for model in get_snapshot().find_provider(None, seller, None).models]
    rows = await rows_of(ModelChoice(provider=provider), names)
    assert PRESETS[provider].model in rows and len(rows) > len(names) * 0.7
    moments = [datetime(2025, 1, 1, 17, tzinfo=UTC), *(datetime(2031, 1, 1, hour, tzinfo=UTC) for hour in (1, 4, 7))]
    for name, row in rows.items():
        for now, size in zip(moments * 2, (5000, 200_000, 200_001, 5000, 900_000, 272_001, 5000, 900_000), strict=True):
            used = genai_prices.Usage(
                input_tokens=size, output_tokens=700, cache_read_tokens=3000, cache_write_tokens=1000
            )
            listed = genai_prices.calc_price(used, name, provider_id=seller, genai_request_timestamp=now)
            cost = rates_at(row.periods, now, size).cost(input=size, output=700, cache_read=3000, cache_write=1000)
            assert cost == pytest.approx(float(listed.total_price)), (name, now, size)
        assert row.context_window == listed.model.context_window or name.startswith(("gpt-5", "gpt-6"))


def test_the_table_has_the_default_model_of_each_preset_that_relies_on_it():
    for preset in (preset for preset in PRESETS.values() if preset.seller):
        assert get_snapshot().find_provider_model(preset.model, None, preset.seller, None)[1].context_window


async def test_a_reply_is_priced_with_its_cache_and_the_config_wins():
    async with Anthropic() as claude:
        async with registry(claude, name="claude-3-haiku-20240307") as models:
            first, _ = await ask(models)
            used = (await ask(models, after(HELLO, first, HELLO.messages[0])))[0].usage
        written = used.input - used.cached - 3
        assert used.cached and written
        assert used.cost == pytest.approx((3 * 0.25 + used.cached * 0.03 + written * 0.3 + used.output * 1.25) / 1e6)
        async with registry(claude, name="claude-3-haiku-20240307", price={"input": 0, "output": 1e6}) as models:
            used = (await ask(models))[0].usage
            assert used.cost == used.output and "from the config" in await models.price_in_words()


@pytest.mark.parametrize(
    ("settings", "window", "source", "priced"),
    [
        ({"provider": "openai", "name": "gpt-4"}, 8192, "from genai-prices", True),
        ({"provider": "openai", "name": "gpt-4", "context_window": 4000}, 4000, "from the config", True),
        ({"base_url": "https://api.openai.com/v1", "name": "gpt-4"}, 8192, "from genai-prices", True),
        ({"provider": "openai", "name": "gpt-5"}, 272_000, "from genai-prices", True),
        ({"provider": "openai", "name": "gpt-6.1-terra"}, 922_000, "from genai-prices", True),
        ({"provider": "gemini", "name": "models/gemini-2.5-flash"}, 1_048_576, "from genai-prices", True),
        ({"base_url": "https://api.openai.com.example.org/v1", "name": "gpt-4"}, 128_000, "a guess", False),
        ({"provider": "deepseek", "base_url": "http://[::1]:1", "name": "deepseek-r1:8b"}, 128_000, "a guess", False),
        ({"provider": "openai", "name": "scripted"}, 128_000, "a guess", False),
        ({"provider": "ollama", "name": "gpt-4"}, 32_768, "set on this machine", False),
        ({"base_url": "http://127.0.0.1:1/v1", "name": "gpt-4"}, 128_000, "a guess", False),
        ({"base_url": "https://example.org/v1", "name": "gpt-4"}, 128_000, "a guess", False),
        ({"provider": "openai", "base_url": "http://127.0.0.1:1", "name": "gpt-oss-20b"}, 128_000, "a guess", False),
    ],
)
async def test_only_a_model_at_its_own_provider_gets_the_listed_facts(settings, window, source, priced):
    """Nothing is asked of any of these servers."""
    models = models_of({"model": settings}, {})
    model = await models.looked_up()
    assert (model.context_window, await models.window_source()) == (window, source)
    assert ("from genai-prices" in await models.price_in_words()) == priced and model.max_output <= window // 4


async def test_a_host_that_rents_out_servers_prices_nothing():
    """Nothing is asked of the server."""
    names = [model.id for model in get_snapshot().find_provider(None, "modal", None).models]
    own_server = ModelChoice(provider="openai-compatible", base_url="https://example--vllm.modal.run/v1")
    assert names and not await rows_of(own_server, names)


async def test_a_home_that_cannot_keep_the_rows_still_has_the_facts(tmp_path):
    models = models_of({"model": {"provider": "openai", "name": "gpt-4"}}, {}, tmp_path / "missing")
    assert (await models.looked_up()).context_window == 8192 and not list(tmp_path.iterdir())


async def test_rows_are_kept_until_the_library_changes_and_a_broken_library_only_costs_the_facts(
    tmp_path, monkeypatch, caplog
):
    async def window():
        models = models_of({"model": {"provider": "openai", "name": "gpt-4"}}, {}, tmp_path)
        return (await models.looked_up()).context_window

    kept = tmp_path / KEPT_ROWS
    kept.write_text("{damaged")
    assert await window() == 8192
    for damage in ({"periods": []}, {"periods": [{"tiers": []}]}, {"context_window": -1}):
        rows = json.loads(kept.read_text())
        rows["rows"][0][1] |= damage
        kept.write_text(json.dumps(rows))
        assert await window() == 8192 and json.loads(kept.read_text()) != rows
    (tmp_path / "genai_prices.py").write_text("raise ImportError('half installed')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert await window() == 8192 and "half installed" not in caplog.text
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"version": "0.0.1"}))
    assert await window() == 128_000 and "half installed" in caplog.text
