"""The part of `sayso setup` that adds a chat platform and pairs its owner."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import click

from ...channels.platforms import PLATFORMS
from ...channels.protocol import ChannelError, Finding, SendError
from ...channels.registration import PasswordPlatform, ShippedPlatform
from ...config.edit import set_keys, set_secrets
from ...config.load import Config, load
from ...core.contracts.people import Person
from ..access.admission import Admission
from ..access.pairing import Pairing
from ..access.people import People
from ..daemon.wiring import known_secrets
from ..http.endpoint import find_daemon
from ._asking import SetupQuestions, heading
from ._shared import opened_store


def platform_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command an option for each token of each platform, and for each URL that has no default."""
    for platform in reversed(list(PLATFORMS.values())):
        for name in reversed(list(platform.tokens)):
            flag = f"--{name.lower().replace('_', '-')}"
            command = click.option(flag, metavar="TOKEN", help=f"By default, {name}.")(command)
        for key in platform.required_urls:
            flag = f"--{platform.name}-{key.replace('_', '-')}"
            command = click.option(flag, metavar="URL", help=f"By default, {platform.name}.{key}.")(command)
    return command


def set_up_platform(asking: SetupQuestions, platform: ShippedPlatform, given: Mapping[str, str]) -> None:
    """`given` holds the values of `platform_options`, each under its option's name in upper case."""
    config = load()
    was_set, table = platform.is_set(config), getattr(config.settings, platform.name)
    tokens = {name: given.get(name) or config.env.get(name, "") for name in platform.tokens}
    urls = {key: given.get(f"{platform.name}_{key}".upper()) or getattr(table, key) for key in platform.required_urls}
    if platform.is_replaced(config) or not (asking.interactive or any(tokens.values())):
        return
    heading(platform.title)
    asks = asking.interactive and not (all(name in given for name in tokens) and all(urls.values()))
    if asks:
        if not click.confirm(f"Use {platform.title}?", default=any(tokens.values())):
            return click.echo(f"To turn it off, remove {' and '.join(tokens)} from .env.") if was_set else None
        if not asking.report(config, platform.lacks_library()):
            return click.echo("Then run `sayso setup` again.")
        if not was_set:
            _show_steps(platform)
    while True:
        if asks:
            urls = {key: asking.url(label, urls[key]) for key, label in platform.required_urls.items()}
            tokens = _ask_for_tokens(asking, platform, _on_trial(platform, urls, tokens))
        trial = _on_trial(platform, urls, tokens)
        if not any(tokens.values()):
            return click.echo("No token, so it is left out.")
        if not asking.checks or asking.report(trial, asyncio.run(platform.check(trial))):
            break
        if not (asks := asking.interactive and click.confirm("Try again?", default=True)):
            return click.echo("Not saved.")
    set_keys(config.home, _dotted(platform, urls))
    set_secrets(config.home, tokens)
    if asking.interactive and asking.checks and not asyncio.run(_has_owner(config, platform)):
        if was_set and find_daemon(config.home):  # Two connections would split the bot's messages between them.
            return click.echo("To be its owner, send the bot /whoami, and run `sayso people add --owner ID`.")
        _pair(trial, platform)


def _dotted(platform: ShippedPlatform, urls: Mapping[str, str]) -> dict[str, str]:
    return {f"{platform.name}.{key}": url for key, url in urls.items() if url}


def _on_trial(platform: ShippedPlatform, urls: Mapping[str, str], tokens: Mapping[str, str]) -> Config:
    """The config as it would be if these were saved."""
    config = load(overrides=_dotted(platform, urls))
    return replace(config, env={**config.env, **tokens})


def _show_steps(platform: ShippedPlatform) -> None:
    for number, step in enumerate(platform.steps, 1):
        click.echo(f"  {number}. {step}")
    if text := platform.to_paste():
        click.secho(f"\n{text}\n", dim=True)


def _ask_for_tokens(asking: SetupQuestions, platform: ShippedPlatform, config: Config) -> dict[str, str]:
    while isinstance(platform, PasswordPlatform) and asking.checks:
        if not click.confirm("Sign in with the bot's password?", default=not platform.is_set(config)):
            break
        user = asking.text("The bot's user name", "")
        password = click.prompt("Its password [hidden, and not kept]", hide_input=True)
        try:
            return dict(asyncio.run(platform.sign_in(config, user, password)))
        except SendError as problem:
            asking.report(config, [Finding(False, f"{platform.title} did not sign the bot in: {problem}.")])
    return {name: asking.secret(label, config.env.get(name, "")) for name, label in platform.tokens.items()}


async def _has_owner(config: Config, platform: ShippedPlatform) -> bool:
    async with opened_store(config, if_in_memory="Only the owners in config.toml count.") as store:
        people = People(config.settings.access, store, (platform.name,))
        return bool(await people.owners_chats())


def _pair(config: Config, platform: ShippedPlatform) -> None:
    with contextlib.suppress(ChannelError, SendError):  # Listening fails too then, and says why.
        if advice := asyncio.run(platform.before_pairing(config)):
            click.echo(advice)
    try:
        owner = asyncio.run(_listen(config, platform))
    except (KeyboardInterrupt, ChannelError, SendError) as error:
        cause = known_secrets(config).text(f" ({error})" if str(error) else "")
        return click.echo(f"\nNot paired{cause}. Run `sayso setup` again, or `sayso people add --owner ID`.")
    set_keys(config.home, {"access.owners": [owner.id]})
    click.secho(f"{''.join(filter(str.isprintable, owner.label))} is an owner.", fg="green")


async def _listen(config: Config, platform: ShippedPlatform) -> Person:
    def listening() -> None:
        click.echo(
            f"To become the owner, send the bot this code in a private chat: {click.style(admission.code, bold=True)}"
        )
        click.secho("Waiting for it. Ctrl+C skips this.", dim=True)

    async with opened_store(config, if_in_memory="The new owner is written to config.toml.") as store:
        admission = Admission(People(config.settings.access, store, ()))
        return await Pairing(platform.adapter(config), admission, listening).owner()
