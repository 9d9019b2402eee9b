"""An install adds the one name `sayso`, and works beside code that has the names of Sayso's folders.

With nothing but an install, someone can follow the recipe for a channel as far as a passing contract suite.
"""

import ast
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests import daemon as harness
from tests.daemon import ROOT
from tests.standins.model import do

FOLDERS = ("channels", "config", "core", "gateway", "skills")

OTHER_LIBRARY = {"channels/__init__.py": 'OWNER = "another library"\n'}
PROJECT = {
    "config.py": 'OWNER = "the project"\n',
    "core/__init__.py": 'OWNER = "the project"\n',
    "agent/AGENTS.md": "Be brief.\n",
    "agent/config.py": 'OWNER = "the agent"\n',
    "agent/agent.py": '''\
import channels
import config as project_config
import core
from sayso import Agent, tool

from . import config


@tool("safe")
def owners() -> str:
    """Say whose each module is."""
    return ", ".join(module.OWNER for module in (config, project_config, core, channels))


agent = Agent(tools=[owners])
''',
    "program.py": """\
import importlib.util

import config
from sayso import Agent, tool

print(config.OWNER, tool.__name__, importlib.util.find_spec("gateway"), importlib.util.find_spec("skills"))
mistake: int = Agent()
""",
}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files_in(folder):
    """The content of each file, by its relative path. Bytecode is left out."""
    paths = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder): path.read_bytes() for path in paths}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory, needs):
    """A repository of the files as they are now, whether or not they are committed."""
    needs(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    copy = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-m.", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def mypy_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("mypy")


def new_environment(folder):
    """Makes a virtual environment that borrows the tests' libraries, and gives its Python and its site-packages.

    The .pth files among those libraries are not read, so an editable install of this checkout can't fill a gap.
    """
    venv.create(folder, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/python", site


def install(python, *arguments):
    offline = ("--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed", "--no-cache-dir")
    run(python, "-m", "pip", "install", *offline, *arguments)


def pip_arguments(way, checkout):
    if way == "editable":
        return ["--editable", checkout]
    if way == "git":
        return [f"git+{checkout.as_uri()}"]
    built = checkout.with_name(f"{checkout.name}-dist")
    if not built.exists():  # `build` makes an sdist, and the wheel from that, as for a release.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", built, checkout)
    return list(built.glob("*.whl"))


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("way", ["wheel", "git", "editable"])
async def test_an_install_adds_one_name_and_works(way, checkout, mypy_cache, daemon, telegram, tmp_path, monkeypatch):
    python, site = new_environment(tmp_path / "venv")
    write_files(site, OTHER_LIBRARY)
    write_files(project := tmp_path / "project", PROJECT)
    before = files_in(site)
    install(python, *pip_arguments(way, checkout))

    # Nothing is overwritten, and only `sayso` is added, whole.
    after = files_in(site)
    assert {path: after.get(path) for path in before} == before
    added = {path.parts[0] for path in after.keys() - before.keys() if not path.parts[0].endswith(".dist-info")}
    if way == "editable":
        (pointer,) = added
        source = Path((site / pointer).read_text().strip())
        assert [path.name for path in source.iterdir()] == ["sayso"]
        package = source / "sayso"
    else:
        assert added == {"sayso"}
        package = site / "sayso"
    for folder in FOLDERS:
        assert files_in(package / folder) == files_in(checkout / folder)

    # A program of the project's imports Sayso, and mypy knows Sayso's types well enough to find its one mistake.
    daemon.env.pop("PYTHONPATH")
    assert run(python, "program.py", cwd=project, env=daemon.env) == "the project tool None None\n"
    mypy = [sys.executable, "-m", "mypy", "--python-executable", python, "--cache-dir", mypy_cache, "program.py"]
    checked = subprocess.run(mypy, cwd=project, env=daemon.env, capture_output=True, text=True)
    errors = [line for line in checked.stdout.splitlines() if ": error: " in line]
    assert len(errors) == 1 and 'expression has type "Agent"' in errors[0], checked.stdout + checked.stderr

    # The daemon runs with the project first on its import path. It logs its start only if its loggers are on.
    daemon.env["PYTHONPATH"] = str(project)
    monkeypatch.setattr(harness, "SAYSO", (str(python.with_name("sayso")),))
    await daemon.start(agents={"main": {"dir": str(project / "agent")}}, approvals={"mode": "off"})
    await telegram.say(do("owners"))
    await telegram.reply("Result: the agent, the project, the project, another library")

    # A command in the sandbox reads a bundled skill, at the path that the model is given.
    await telegram.say(do("skill_view", name="analyze-data"))
    skill = (package / "skills/bundled/analyze-data").resolve()
    await telegram.reply(str(skill))
    await telegram.say(do("shell", command=f"grep -c '^name: analyze-data' {skill}/SKILL.md | sed 's/^/found /'"))
    await telegram.reply("found 1")

    # Patterns are matched in the capped child process, which imports Sayso by itself.
    (daemon.workspace() / "notes.txt").write_text("one needle here\n")
    await telegram.say(do("search_files", pattern="ne+dle"))
    await telegram.reply("one needle here")

    assert "0.1.0" in (await daemon.cli("--version")).out
    assert "0.1.0" in run(python, "-m", "sayso", "--version", cwd=project, env=daemon.env)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_recipes_channel_passes_the_installed_suite_and_a_broken_one_fails(checkout, tmp_path):
    python, _ = new_environment(tmp_path / "venv")
    install(python, *pip_arguments("wheel", checkout))
    user, project = tmp_path / "user", tmp_path / "sayso-acme"
    write_files(user, {".sayso/config.toml": "No daemon could start with this."})
    users_home = files_in(user)
    env = {"PATH": os.environ["PATH"], "HOME": str(user), "SAYSO_HOME": str(user / ".sayso")}

    def run_suite(*options):
        command = [python, "-m", "pytest", "--basetemp", tmp_path / "runs", *options]
        return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True).stdout

    recipe = run(python, "-m", "sayso", "add", "channel", "acme", cwd=tmp_path, env=env)
    files = dict(re.findall(r"^`([\w.]+)`:\n\n```\w+\n(.*?)^```", recipe, re.S | re.M))
    write_files(project, files)
    install(python, "--editable", project)

    report = run_suite()
    assert re.search(r"^=+ 18 passed, 5 skipped in ", report, re.M), report
    assert "needs AcmeServer.has_topics" in report and "needs AcmeServer.has_rich_messages" in report
    assert files_in(user) == users_home

    # This adapter never finds what it has sent, and lets its text ping people. Its project is set up the other way.
    adapter = files["sayso_acme.py"].replace('await self._call("find", chat=address.chat, key=key)', "None")
    write_files(project, {"sayso_acme.py": adapter.replace('"quiet": True', '"quiet": False')})
    settings = ("mode=auto", "default_fixture_loop_scope=session", "default_test_loop_scope=session")
    report = run_suite("-k", "not_doubled or stays_text", *(f"--override-ini=asyncio_{line}" for line in settings))
    assert re.search(r"^=+ 2 failed, 21 deselected in ", report, re.M), report
    assert "assert (2, 2) == (1, 1)" in report
    assert re.search(r"^E .*assert \['@everyone", report, re.M), report


def test_a_library_that_fails_to_load_is_named_and_a_probe_loads_nothing(tmp_path):
    write_files(tmp_path, {"pydantic.py": "import os\nos.too_new\n"})
    program = "import sayso; print(hasattr(sayso, '__wrapped__')); from sayso import tool"
    env = {"PYTHONPATH": str(harness.SOURCE)}
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "False\n"
    assert "ImportError: Sayso can't be loaded: module 'os' has no attribute 'too_new'" in done.stderr


def test_the_contracts_import_only_the_standard_library():
    imported = set()
    for path in (ROOT / "core/contracts").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and node.level != 1:  # With one dot, it is another contract.
                imported.add("." * node.level + (node.module or ""))
    packages = {name.partition(".")[0] or name for name in imported}
    assert "dataclasses" in packages and packages <= sys.stdlib_module_names
