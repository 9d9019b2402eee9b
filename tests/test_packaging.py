"""What is installed works outside the checkout."""

import ast
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests import daemon as harness
from tests.daemon import ROOT


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_install_holds_everything_and_answers(source, daemon, telegram, tmp_path, needs, monkeypatch):
    needs(shutil.which("git") and (ROOT / ".git").exists(), "a git checkout")
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines()
    files = [name for name in listed if (ROOT / name).is_file()]
    for name in files:
        (tmp_path / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "source" / name)
    if source == "git":
        for step in (
            ["init"],
            ["add", "."],
            ["-c", "user.name=test", "-c", "user.email=t@example.org", "commit", "-m."],
        ):
            run("git", *step, cwd=tmp_path / "source")
        package = f"git+{(tmp_path / 'source').as_uri()}"
    else:  # Through an sdist, as a release is built.
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, tmp_path / "source")
        (package,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "-t", site, package)
    shipped = [name for name in files if name.split("/")[0] in ("channels", "config", "core", "gateway", "skills")]
    assert [name for name in (*shipped, "sayso.py") if not (site / name).exists()] == []

    # With -S no .pth file is read, so an editable install of the checkout can't fill a gap.
    daemon.env["PYTHONPATH"] = os.pathsep.join([str(site), sysconfig.get_path("purelib")])
    monkeypatch.setattr(harness, "SAYSO", (sys.executable, "-S", str(site / "bin/sayso")))
    await daemon.start()
    await telegram.say("hello")
    await telegram.reply("Echo: hello")
    assert (
        run(sys.executable, "-Sc", "import sayso; print(sayso.Agent.__name__)", env=daemon.env, cwd=tmp_path)
        == "Agent\n"
    )
    assert "0.1.0" in (await daemon.cli("--version")).out
    assert "bundled" in (await daemon.cli("skills", "list")).out


def test_the_contracts_import_only_the_standard_library():
    imported = set()
    for path in (ROOT / "core/contracts").glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                imported |= {node.module} if isinstance(node, ast.ImportFrom) else {n.name for n in node.names}
    outside = {name.partition(".")[0] for name in imported if not name.startswith("core.contracts")}
    assert "dataclasses" in outside and outside <= sys.stdlib_module_names
