"""The part of `sayso setup` that offers a search engine."""

import asyncio
from dataclasses import replace

import click

from ...config.edit import set_keys, set_secrets
from ...config.load import load, parse_settings
from ..doctor.search import check_search
from ._asking import SetupQuestions, heading

_OFFER = """\
With a search engine, the agent can look things up. Its queries go to that engine unasked.
  brave     Brave's search API; needs a key from https://brave.com/search/api/
  searxng   a SearXNG server of your own; needs its URL
  none      the agent reads only pages whose address it has"""
ENGINES = ("brave", "searxng", "none")


def set_up_search(asking: SetupQuestions, engine: str | None, url: str | None) -> None:
    config = load()
    web = config.settings.web
    engine = engine or ("searxng" if url and not web.search else None)
    if not (asking.interactive or engine or url):
        return
    heading("Web search")
    while True:
        if asking.interactive and not engine:
            click.echo(_OFFER)
            usual = web.search or ("brave" if config.env.get(web.search_key_env) else "none")
            engine = click.prompt("Search engine", type=click.Choice(ENGINES, case_sensitive=False), default=usual)
        engine = engine or web.search
        if engine == "none":
            return set_keys(config.home, {"web.search": None, "web.search_url": None})
        # One engine's server must never be sent another's key.
        known_url, secrets = web.search_url if engine == web.search else None, {}
        if engine == "searxng":
            url = url or asking.url("SearXNG's URL", known_url or "")
        elif key := asking.secret("Brave's API key", config.env.get(web.search_key_env, "")):
            secrets[web.search_key_env] = key
        keys = {"web.search": engine, "web.search_url": url or known_url}
        chosen = parse_settings(config.home / "config.toml", "", {k: v for k, v in keys.items() if v}).web
        tried = web.model_copy(update={"search": chosen.search, "search_url": chosen.search_url})
        trial = replace(
            config, settings=config.settings.model_copy(update={"web": tried}), env={**config.env, **secrets}
        )
        if not asking.checks or asking.report(trial, asyncio.run(check_search(trial))):
            set_secrets(config.home, secrets)
            return set_keys(config.home, keys)
        if not (asking.interactive and click.confirm("Try again? (No leaves search as it was.)", default=True)):
            return None
        engine = url = None
