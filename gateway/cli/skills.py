"""`sayso skills`: list, add, remove and promote."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click

from ...config.load import Config, load
from ...core.agents.spec import folder_name
from ...core.context.prompt import outdate
from ...core.skills.library import Library
from ...core.skills.tools import promote as promote_skill
from ...core.text.markup import clip
from ...skills import write
from ...skills.find import BUNDLED, Finder, files
from ...skills.format import FILE, Skill, SkillError
from ._shared import asynchronous, confirm, json_option, opened_store, print_rows, yes_option

_GIT_URL = re.compile(r"(https?|ssh|git|file)://.+|\w[\w.-]*@[\w.-]+:.+")
_CLONE_SECONDS = 600

_force = click.option("--force", is_flag=True, help="Replace a skill of the same name.")
_instance = click.option("--instance", help="The instance that learned it, such as main/telegram:1001.")


@click.group("skills")
def command() -> None:
    """List, add, remove and promote skills. A running daemon sees changes at once."""


@command.command("list")
@json_option
@asynchronous
async def list_(as_json: bool) -> None:
    """Show every skill and where it comes from."""
    config = load()
    places = {f"learned by {name}": root for name, root in (await _learned(config)).items()}
    places |= {f"agent {name}": a.dir / ".agents" / "skills" for name, a in config.settings.agents.items() if a.dir}
    rows = [
        {"name": skill.name, "source": source}
        | ({"description": skill.description, "path": skill.folder} if as_json else _brief(skill))
        for source, root in (places | {"home": config.home / "skills", "bundled": BUNDLED}).items()
        for skill in Finder().find(root).values()
    ]
    print_rows(rows, as_json=as_json)


@command.command()
@click.argument("source", metavar="PATH_OR_GIT_URL")
@click.option("--name", "names", multiple=True, help="Add only this skill. May be repeated.")
@_force
@yes_option
@asynchronous
async def add(source: str, names: tuple[str, ...], force: bool, yes: bool) -> None:
    """Copy the skills in a folder or a Git repository into home's skills/."""
    config = load()
    with _fetched(source) as folder:
        found = Finder().find(folder)
        if not found:
            raise click.ClickException(f"{source} holds no folder with a usable {FILE}.")
        if missing := set(names) - found.keys():
            raise click.ClickException(f"{source} has no skill named {min(missing)}. It has: {', '.join(found)}.")
        chosen = [(skill, _target(config, name, force)) for name, skill in found.items() if name in names or not names]
        _confirm_erasing([target for _, target in chosen], yes)
        for skill, target in chosen:
            with _explained():
                write.copy(skill.folder, target)
            click.echo(f"Added {skill.name} at {target}.")
    await _announce(config)


@command.command()
@click.argument("name")
@_instance
@yes_option
@asynchronous
async def remove(name: str, instance: str | None, yes: bool) -> None:
    """Delete a skill from home's skills/, or with --instance a learned one."""
    config = load()
    skill = await _learned_skill(config, name, instance) if instance else Library(config.home, {}).installed(name)
    if skill is None:
        raise click.ClickException(
            f"There is no skill named {name} in {config.home / 'skills'}. `sayso skills list` shows where each is."
        )
    _confirm_erasing([skill.folder], yes)
    write.remove(skill.folder)
    click.echo(f"Removed {skill.name}.")
    await _announce(config)


@command.command()
@click.argument("name")
@_instance
@_force
@yes_option
@asynchronous
async def promote(name: str, instance: str | None, force: bool, yes: bool) -> None:
    """Move a learned skill to home's skills/, where every chat has it."""
    config = load()
    skill = await _learned_skill(config, name, instance)
    target = _target(config, name, force)
    _confirm_erasing([target], yes)
    with _explained():
        promote_skill(skill, target)
    click.echo(f"Every chat now has {name}.")
    await _announce(config)


def _confirm_erasing(folders: list[Path], yes: bool) -> None:
    """Lists the files that will go, and at a terminal asks if there are several. Of a link, only the link goes."""
    doomed = [folder / name for folder in folders if not folder.is_symlink() for name in files(folder)]
    if len(doomed) > 1:
        print_rows([{"to be erased": path} for path in doomed], as_json=False)
        confirm(f"Erase these {len(doomed):,} files for good?", yes or not sys.stdin.isatty())


def _brief(skill: Skill) -> dict[str, object]:
    return {"description": clip(skill.description, 70)}


def _target(config: Config, name: str, force: bool) -> Path:
    target = Library(config.home, {}).target(name)
    if os.path.lexists(target) and not force:
        raise click.ClickException(f"{target} exists already, so nothing was changed. --force replaces it.")
    return target


async def _learned(config: Config) -> dict[str, Path]:
    """Each instance's folder of learned skills. An instance with no session left goes by its folder's name."""
    if not (roots := sorted(config.home.glob("instances/*/*/skills"))):
        return {}
    async with opened_store(config, if_in_memory="Instances go by their folders' names.") as store:
        sessions = await store.sessions(limit=10_000_000)
    names = {f"{session.agent}/{folder_name(session.instance_id)}": session.instance for session in sessions}
    return {names.get(key := "/".join(root.parts[-3:-1]), key): root for root in roots}


async def _learned_skill(config: Config, name: str, instance: str | None) -> Skill:
    roots = {key: root for key, root in (await _learned(config)).items() if instance in (None, key)}
    found = {key: skill for key, root in roots.items() if (skill := Finder().find(root).get(name))}
    if not found:
        raise click.ClickException(f"No skill named {name} has been learned{f' by {instance}' if instance else ''}.")
    if len(found) > 1:
        raise click.ClickException(f"Several instances have {name}. Name one with --instance: {', '.join(found)}.")
    return found.popitem()[1]


async def _announce(config: Config) -> None:
    unheard = "A conversation that is under way learns of this only after /new."
    async with opened_store(config, if_in_memory=unheard) as store:
        await store.commit([outdate(agent) for agent in {"main", *config.settings.agents}])


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except SkillError as error:
        raise click.ClickException(str(error)) from None


@contextlib.contextmanager
def _fetched(source: str) -> Iterator[Path]:
    if (path := Path(source).expanduser().absolute()).exists():
        yield path.resolve().parent if path.name == FILE else path.resolve()
        return
    if not _GIT_URL.fullmatch(source):
        raise click.ClickException(f"{source} is neither a folder nor a Git URL.")
    with tempfile.TemporaryDirectory() as parent:
        # A skill at the top of a repository, with no `name`, is named after it.
        clone = Path(parent, re.findall(r"\w[\w-]*", source.rstrip("/").removesuffix(".git"))[-1])
        # Links become plain files, so that a repository can't bring in this machine's own.
        git = ["git", "clone", "--quiet", "--depth=1", "--config=core.symlinks=false", "--", source, str(clone)]
        try:
            subprocess.run(git, check=True, capture_output=True, text=True, errors="replace", timeout=_CLONE_SECONDS)
        except subprocess.CalledProcessError as error:
            raise click.ClickException(f"git could not clone it: {clip(error.stderr, 400)}") from None
        except subprocess.TimeoutExpired:
            raise click.ClickException(f"git took over {_CLONE_SECONDS} seconds to clone it.") from None
        yield clone
