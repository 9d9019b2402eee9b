"""`sayso add`: prints a recipe for a coding agent to follow."""

import re
from importlib import resources
from pathlib import Path
from string import Template

import click

_RECIPES = resources.files("sayso.gateway") / "recipes"
_INCLUDE = re.compile(r"^<!-- include (\w+) (\S+) -->$", re.MULTILINE)


@click.command("add")
@click.argument("kind", required=False)
@click.argument("name", required=False)
def command(kind: str | None, name: str | None) -> None:
    """List the recipes, or print one: sayso add channel zulip | your-coding-agent"""
    recipes = {
        Path(file.name).stem: file.read_text("utf-8") for file in _RECIPES.iterdir() if file.name.endswith(".md")
    }
    if kind is None:
        for known, text in sorted(recipes.items()):
            click.echo(f"{f'sayso add {known} NAME':<25} {text.splitlines()[2]}")
        return
    if kind not in recipes:
        raise click.BadParameter(f"the recipes are {', '.join(sorted(recipes))}", param_hint="KIND")
    if not (name and re.fullmatch(r"[A-Za-z][A-Za-z0-9]{0,39}", name)):
        raise click.BadParameter("give one word of letters and digits, such as zulip", param_hint="NAME")
    text = Template(recipes[kind]).substitute(name=name.lower(), Name=name.title(), NAME=name.upper())
    click.echo(_INCLUDE.sub(_source, text), nl=False)


def _source(include: re.Match[str]) -> str:
    """A contract as it is installed, so that a recipe never describes another version's."""
    file = resources.files(f"sayso.{include[1]}") / include[2]
    return f"```python\n{file.read_text('utf-8')}```"
