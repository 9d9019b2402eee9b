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
from ...config.network import VARIABLES, Network, NetworkError
from ...core.agents.spec import AgentSpec, folder_name
from ...core.context.prompt import outdate
from ...core.skills.library import Library, Place
from ...core.skills.tools import promote as promote_skill
from ...core.store.file_lock import locked
from ...core.text.markup import clip
from ...skills import write
from ...skills.find import Finder, files, markdown_files
from ...skills.format import FILE, Skill, SkillError
from ...skills.layout import IN_HOME, Part, folders_of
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
    library = Library(config.home, {})
    places = [(f"learned by {name}", Place(root, "learned")) for name, root in (await _learned(config)).items()]
    agents = [AgentSpec(name, config.home, agent.dir) for name, agent in config.settings.agents.items()]
    for agent in agents:
        places += [(f"agent {agent.name}", place) for place in library.places(agent) if place.owner == "agent"]
    places += [(place.owner, place) for place in library.places(None)]
    rows = [
        {"name": skill.name, "source": source} | (_in_full(skill) if as_json else _brief(skill))
        for source, place in places
        for skill in library.in_place(place).skills.values()
    ]
    print_rows(rows, as_json=as_json)
    if any(library.survey(agent).unused for agent in (None, *agents)):
        click.echo("Some are hidden, renamed or broken. `sayso doctor` says which, and why.", err=True)


@command.command()
@click.argument("source", metavar="PATH_OR_GIT_URL")
@click.option("--name", "names", multiple=True, help="Add only this skill. May be repeated.")
@_force
@yes_option
@asynchronous
async def add(source: str, names: tuple[str, ...], force: bool, yes: bool) -> None:
    """Copy the skills in a folder or a Git repository into home's skills/."""
    config = load()
    with _fetched(source, config.network) as folder:
        survey = Finder().survey(folder, to_add=True)
        found = survey.skills
        for unused in survey.unused:
            click.echo(f"Not added: {_within(unused.path, folder)}. {unused.why}", err=True)
        if not found:
            raise click.ClickException(f"{source} holds no folder with a usable {FILE}. {_others(folder)}".strip())
        if missing := set(names) - found.keys():
            raise click.ClickException(f"{source} has no skill named {min(missing)}. It has: {', '.join(found)}.")
        chosen = [skill for name, skill in found.items() if name in names or not names]
        _confirm_erasing([_target(config, skill.name, force) for skill in chosen], yes)
        for skill in chosen:
            target = _target(config, skill.name, force)  # Only now, since an earlier one may have taken its folder.
            with _explained(), locked(Library(config.home, {}).lock):
                write.install(skill, target)
            click.echo(f"Added {skill.name} at {target}.")
            if skill.name != skill.declared:
                click.echo(f"  It is {_within(skill.folder, folder)}, renamed since another is {skill.declared} too.")
        for skill in found.values():
            if skill not in chosen and skill.declared in names:
                click.echo(f"{_within(skill.folder, folder)} is {skill.declared} too. --name {skill.name} adds it.")
        for copy in survey.copies:
            if copy.name in names or not names:
                click.echo(f"Not added: {_within(copy.folder, folder)}. It repeats {copy.name}.")
        if not names and (others := _others(folder)):
            click.echo(others)
    await _announce(config)


@command.command()
@click.argument("name")
@_instance
@yes_option
@asynchronous
async def remove(name: str, instance: str | None, yes: bool) -> None:
    """Delete a skill from home's skills/, or with --instance a learned one."""
    config = load()
    library = Library(config.home, {})
    skill = await _learned_skill(config, name, instance) if instance else library.installed(name)
    if skill is None:
        raise click.ClickException(
            f"There is no skill named {name} in {config.home / 'skills'}. `sayso skills list` shows where each is."
        )
    _confirm_erasing([skill.folder], yes)
    with locked(library.lock):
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
        promote_skill(Library(config.home, {}), skill, target)
    click.echo(f"Every chat now has {name}.")
    await _announce(config)


def _confirm_erasing(folders: list[Path], yes: bool) -> None:
    """Lists the files that will go, and at a terminal asks if there are several. Of a link, only the link goes."""
    doomed = [folder / name for folder in folders if not folder.is_symlink() for name in files(folder)]
    if len(doomed) > 1:
        print_rows([{"to be erased": path} for path in doomed], as_json=False)
        confirm(f"Erase these {len(doomed):,} files for good?", yes or not sys.stdin.isatty())


def _within(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder))


def _others(folder: Path) -> str:
    """A sentence on the commands and subagents of a project or a plug-in, which are not added. Empty if it has none."""
    parts: tuple[Part, ...] = ("commands", "agents")
    return " ".join(
        f"Not added: {_within(root, folder)}/. To use those, copy them to {IN_HOME[part]}/ in Sayso's home."
        for part in parts
        for root in (folder / part, *folders_of(folder, part), *sorted(folder.glob(f"plugins/*/{part}")))
        if not (root.parent / FILE).exists() and markdown_files(root)
    )


def _in_full(skill: Skill) -> dict[str, object]:
    return {"description": skill.description, "path": skill.file if skill.is_command else skill.folder}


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
def _fetched(source: str, network: Network) -> Iterator[Path]:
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
            own = {name: value for name, value in os.environ.items() if name not in VARIABLES}
            env = network.for_program(own, may_have_password=True)
            subprocess.run(
                git, env=env, check=True, capture_output=True, text=True, errors="replace", timeout=_CLONE_SECONDS
            )
        except NetworkError as error:
            raise click.ClickException(f"{error}.") from None
        except subprocess.CalledProcessError as error:
            raise click.ClickException(f"git could not clone it: {clip(error.stderr, 400)}") from None
        except subprocess.TimeoutExpired:
            raise click.ClickException(f"git took over {_CLONE_SECONDS} seconds to clone it.") from None
        yield clone
