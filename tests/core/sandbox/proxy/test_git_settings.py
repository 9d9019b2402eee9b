"""Real git with a bound secret, in repositories and with settings as people have them."""

import shutil
import subprocess

import pytest

from sayso.config.hosts import Host
from sayso.core.sandbox.proxy.bound_secrets import BoundSecret
from sayso.core.sandbox.proxy.git_settings import git_system_config, git_variables
from tests.drafting import git, make_repository
from tests.workbench import backend_works

OWN_SETTINGS = """
[credential]
    helper = "!echo password=stale; :"
    helper = store --file stored
[credential "{url}/git/named.git"]
    username = from-settings
[url "git@localhost:"]
    insteadOf = {url}/
    pushInsteadOf = {url}/
[http "{url}"]
    proxy = {proxy}
"""
"""A `~/.gitconfig` that works for its owner, who has a key for SSH and can reach that proxy."""


@pytest.fixture(autouse=True)
def _needs_git(needs):
    needs(shutil.which("git"), "git")


@pytest.mark.slow
async def test_git_reaches_a_private_remote_however_that_is_written(bench, sites, needs, tmp_path):
    needs(backend_works("bubblewrap"), "bubblewrap")
    daemon, site, own_proxy = bench.daemon, await sites.start(private=True), await sites.start(tls=False)
    library, project = tmp_path / "library", tmp_path / "with-submodules"
    make_repository(library, {"answer": "42\n"})
    for name in ("library", "named"):
        site.add_repository(name, library)
    modules = {"over-ssh": "git@localhost:git/library.git", "relative": "../library.git"}
    make_repository(project, {"a.txt": "a\n"})
    for path, url in modules.items():
        git(project, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library), path)
        git(project, "config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    git(project, "commit", "-qam", "Add submodules")
    site.add_repository("project", project)
    (daemon.folder / "user/.gitconfig").write_text(OWN_SETTINGS.format(url=site.url, proxy=own_proxy.url))
    sites.introduce(daemon, site)
    await daemon.start(sandbox={"read_only": ["~/.gitconfig"]})

    async def run(command):
        site.requests.clear()
        return await bench.shell(command, secrets=["FORGE_TOKEN"], approve=True)

    for url, user in (
        (f"{site.url}/git/library.git", "x-access-token"),
        (f"https://from-url@{site.host}/git/library.git", "from-url"),
        (f"{site.url}/git/named.git", "from-settings"),
    ):
        assert "refs/heads/main" in await run(f"git ls-remote {url}"), url
        assert site.requests[-1].credentials[-2:] == [user, sites.token]

    starts = ("git@localhost:", "localhost:", "ssh://git@localhost/", "ssh://git@localhost:22/", "ssh://localhost/")
    listed = await run("; ".join(f"git ls-remote {start}git/library.git main" for start in starts))
    assert listed.count("refs/heads/main") == len(starts), listed

    cloning = f"git clone -q --recurse-submodules {site.url}/git/project.git && cd project && cat */answer"
    pushing = "git submodule -q foreach git push -q origin HEAD:refs/heads/inner && git push -q origin main:outer"
    assert await run(f"{cloning} && {pushing}") == "42\n42"
    assert "inner" in git(site.repository("library"), "branch")
    assert "outer" in git(site.repository("project"), "branch")
    assert git(daemon.workspace() / "project/over-ssh", "config", "remote.origin.url") == modules["over-ssh"]
    assert not list(daemon.workspace().rglob("stored")) and not own_proxy.connections


@pytest.mark.parametrize(
    ("url", "name"),
    [
        ("https://git.example.org/a.git", "FIRST"),
        ("https://git.example.org:443/a.git", "FIRST"),
        ("https://git.example.org:8443/a.git", "SECOND"),
        ("https://other.example.org/a.git", "WIDE"),
        ("https://git.team.example.org/a.git", "WIDE"),
        ("https://example.org/a.git", None),
        ("https://git.example.org.example.com/a.git", None),
        ("http://git.example.org/a.git", None),
    ],
)
def test_of_several_secrets_git_gets_the_first_that_names_the_host_outright(tmp_path, url, name):
    hosts = {
        "WIDE": ["*.example.org"],
        "FIRST": ["git.example.org"],
        "SECOND": ["git.example.org:443", "git.example.org:8443"],
    }
    secrets = [BoundSecret(name, "value", tuple(map(Host.parse, own))) for name, own in hosts.items()]
    env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", **git_variables(secrets)}
    asking = [shutil.which("git"), "credential", "fill"]
    filled = subprocess.run(asking, input=f"url={url}\n", env=env, cwd=tmp_path, capture_output=True, text=True).stdout
    assert filled.partition("password=")[2].strip() == (f"sayso-{name}-placeholder" if name else "")


def test_an_ssh_remote_is_not_turned_into_https_at_the_port_of_ssh(tmp_path):
    hosts = ("git.example.org:22", "git.example.org:80", "git.example.org")
    (tmp_path / "system").write_bytes(git_system_config([Host.parse(host) for host in hosts]))
    env = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_SYSTEM": str(tmp_path / "system")}
    asking = [shutil.which("git"), "ls-remote", "--get-url", "git@git.example.org:a.git"]
    assert subprocess.check_output(asking, env=env, cwd=tmp_path) == b"https://git.example.org/a.git\n"
