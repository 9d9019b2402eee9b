"""pip, uv, npm, cargo, make and git in a draft of a project that they have already worked on, with and without root.

Nothing is downloaded: each package comes from a folder.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tests.daemon
from tests.accounts import Account
from tests.drafting import fill

pytestmark = pytest.mark.slow

PYTHON = Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
BACKEND = '''\
"""Builds wheels with nothing but the standard library."""
import os, zipfile

def wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{info}/RECORD"] = "".join(f"{path},,\\n" for path in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)
    return os.path.basename(archive.filename)

def build_editable(wheel_directory, config_settings=None, metadata_directory=None):
    return wheel(wheel_directory, "shop", "1", {"shop.pth": os.path.abspath("src")})

if __name__ == "__main__":
    os.mkdir("wheels")
    for version in "12":
        files = {"taxes/__init__.py": f"VERSION = {version}", f"taxes/only{version}/__init__.py": ""}
        wheel("wheels", "taxes", version, files)
'''
PYTHON_PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
    "backend.py": BACKEND,
    "src/shop.py": "def total(prices):\n    return max(prices)\n",
    "tests/check.py": "import shop, taxes\nprint('total', shop.total([1, 2]), 'taxes', taxes.VERSION)\n",
}


def _folder_of(program):
    """The folder that a program is in. For rustup's stand-in for cargo, that of the real one."""
    if program == "cargo":
        return Path(subprocess.check_output(["rustc", "--print", "sysroot"], text=True).strip(), "bin")
    return Path(shutil.which(program)).parent.resolve()


@pytest.fixture(params=[False, True], ids=["own user", "unprivileged"])
def start(request, drafting, needs, monkeypatch):
    """Fills and builds the workspace as a person would, and starts the daemon. Gives a way to run their commands."""

    async def start(programs, files, build):
        needs(all(map(shutil.which, programs)), ", ".join(programs))
        daemon, folders = drafting.daemon, [_folder_of(program) for program in programs]
        lent = [sys.base_prefix, *(str(folder.parent) for folder in folders)]
        daemon.env["PATH"] = ":".join([*map(str, folders), "/usr/bin", "/bin", "/usr/sbin", "/sbin"])
        daemon.configure(sandbox={"read_only": lent})
        fill(drafting.workspace, files)
        account = Account(daemon, unprivileged=request.param, programs=lent)
        account.take_files()
        account.run(build, drafting.workspace)
        monkeypatch.setattr(tests.daemon, "SAYSO", (*account.prefix, *tests.daemon.SAYSO))
        await daemon.start()
        return lambda command: account.run(command, drafting.workspace)

    return start


@pytest.mark.parametrize("installer", ["pip", "uv"])
async def test_an_editable_install_runs_the_drafts_code_and_packages_are_upgraded(drafting, start, installer):
    create, install = {
        "pip": (f"{PYTHON} -m venv .venv", ".venv/bin/pip --isolated --disable-pip-version-check install -q"),
        "uv": (f"uv venv -q --offline --python {PYTHON}", "uv pip install -q --offline"),
    }[installer]
    install += " --no-index --find-links wheels"
    build = f"{PYTHON} backend.py; {create}; {install} -e . taxes==1"
    person = await start(["uv"] if installer == "uv" else [], PYTHON_PROJECT, build)
    check = ".venv/bin/python tests/check.py"
    assert person(check) == "total 2 taxes 1"

    results = await drafting.turn(
        # The size must change, or Python keeps the bytecode of a file that was written in the same second.
        ("patch_file", {"path": "src/shop.py", "old_text": "max(prices)", "new_text": "sum(prices, 0)"}),
        check,
        f"{install} -e . taxes==2 && {check}",
    )
    assert results[1:] == ["total 3 taxes 1", "total 3 taxes 2"]
    assert person(check) == "total 2 taxes 1"
    card = await drafting.decide()
    assert "src/shop.py" in card.text
    assert "only2" not in card.text
    assert person(check) == "total 3 taxes 2"
    assert person("cd .venv/lib/*/site-packages; ls -d *axes* taxes/only*") == "taxes\ntaxes-2.dist-info\ntaxes/only2"

    assert await drafting.turn(f"{install} taxes==1 && {check}") == ["total 3 taxes 1"]
    await drafting.decide()
    assert person(f"{check}; {install} taxes==2; {check}") == "total 3 taxes 1\ntotal 3 taxes 2"

    assert await drafting.turn(f"rm -rf .venv; {create}; {install} -e . taxes==1; {check}") == ["total 3 taxes 1"]
    await drafting.decide()
    assert person(check) == "total 3 taxes 1"


async def test_npm_upgrades_and_removes_packages(drafting, start):
    files = {"package.json": json.dumps({"name": "shop", "scripts": {"test": "taxes"}})}
    for name, version in (("taxes", 1), ("taxes", 2), ("spare", 1)):
        package = {"name": name, "version": f"{version}.0.0", "bin": {name: "lib/main.js"}}
        files[f"packs/{name}{version}/package.json"] = json.dumps(package)
        files[f"packs/{name}{version}/lib/main.js"] = f"#!/usr/bin/env node\nconsole.log('{name} {version}')\n"
    npm = "npm --offline --no-audit --no-fund --no-update-notifier --loglevel=error"
    build = f"{npm} pack ./packs/*; {npm} install ./taxes-1.0.0.tgz ./spare-1.0.0.tgz"
    person = await start(["npm", "node"], files, build)
    check = f"{npm} test --silent; ls node_modules"

    (result,) = await drafting.turn(f"({npm} install ./taxes-2.0.0.tgz && {npm} uninstall spare) >/dev/null; {check}")
    assert result == "taxes 2\ntaxes"
    assert person(check) == "taxes 1\nspare\ntaxes"
    await drafting.decide()
    assert person(f"{npm} ls >/dev/null; {check}") == "taxes 2\ntaxes"

    assert await drafting.turn(f"{npm} ci >/dev/null; {check}") == ["taxes 2\ntaxes"]
    if drafting.cards():  # Whether npm writes the very same files again depends on its version.
        await drafting.decide()
    assert person(f"{npm} install ./taxes-1.0.0.tgz >/dev/null; {check}") == "taxes 1\ntaxes"


async def test_cargo_builds_on_what_it_has_built(drafting, start):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\n[dependencies]\ntaxes = { path = "taxes" }\n',
        "src/main.rs": 'fn main() { println!("total {}", 1 + taxes::RATE); }\n',
        "taxes/Cargo.toml": '[package]\nname = "taxes"\nversion = "0.1.0"\n',
        "taxes/src/lib.rs": "pub const RATE: u32 = 1;\n",
    }
    run = "cargo run --offline 2>&1 | grep -oE 'Compiling \\w+|^total.*|^error.*|^warning: [^n].*'"
    person = await start(["cargo"], files, "cargo build --offline")

    assert await drafting.turn(run) == ["total 2"]
    assert not drafting.cards()
    results = await drafting.turn(("patch_file", {"path": "src/main.rs", "old_text": "1 +", "new_text": "5 +"}), run)
    assert results[1] == "Compiling shop\ntotal 6"
    assert person("target/debug/shop") == "total 2"
    card = await drafting.decide()
    assert "fingerprint" not in card.text
    assert person("target/debug/shop") == "total 6"
    assert "Compiling taxes" not in person(run)

    # A person's later edit must count as newer than what the draft has built.
    await drafting.turn(f"sed -i 's/5 +/7 +/' src/main.rs; {run}")
    person("sed -i s/1/2/ taxes/src/lib.rs")
    await drafting.decide()
    assert person(run).endswith("total 9")


async def test_make_takes_nothing_stale_for_fresh(drafting, start):
    rules = "all: a.o b.o\n\t@cat $^ | tr -d '\\0'\n%.o: %.c\n\t@(cat $<; head -c 1 /dev/zero) > $@\n"
    person = await start(["make"], {"Makefile": rules, "a.c": "a1 ", "b.c": "b1"}, "true")
    assert await drafting.turn("printf 'a2 ' > a.c; make") == ["a2 b1"]
    person("printf b2 > b.c")
    await drafting.decide()
    assert person("make") == "a2 b2"

    await drafting.turn("printf 'a3 ' > a.c")
    person("make -B")
    await drafting.decide()
    assert person("make") == "a3 b2"


async def test_git_commits_and_is_shown_the_way_round_a_rename(drafting, start):
    build = "git init -q -b main; git add -A; git -c user.name=Someone -c user.email=someone@example.org commit -qm One"
    person = await start(["git"], {"old/a.txt": "a\n"}, build)
    refused, moved = await drafting.turn(
        "git mv old new", "mv old new && git add -A old new && git commit -qm Two && git gc -q && git status --short"
    )
    assert "use `mv`" in refused
    assert moved == "(no output)"
    await drafting.decide()
    assert person("git fsck --strict; git status --short; git log --format=%s; ls */*") == "Two\nOne\nnew/a.txt"
    assert person('find . ! -user "$(id -u)"') == ""
