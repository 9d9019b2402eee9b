"""Guarantee 11, with real clients: a command reaches only the approved hosts, and never holds a bound secret."""

import gzip
import json
import shutil
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme
from aiohttp import web

import tests.daemon
from tests.accounts import Account
from tests.drafting import git, make_repository
from tests.standins.model import Answer, text_of
from tests.standins.server import until
from tests.workbench import alive, backend_works, unique_sleep

PYTHON = Path(sys.base_prefix, "bin", f"python{sys.version_info.major}.{sys.version_info.minor}")
SECRET = ["FORGE_TOKEN"]
BEARER = '-H "Authorization: Bearer $FORGE_TOKEN"'
USE_IN_PYTHON = ".venv/bin/python -c 'import doubling; print(doubling.double(21))'"
KEEP_ALL = """
kept=$(mktemp -d -p . kept.XXXX); env > $kept/env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline > $kept/proc 2>&-
tar -cf $kept/home.tar -C ~ . 2>&-; true
"""
"""Copies all that a command holds to the workspace, where no mask covers it and the test can search it."""


class Agent:
    """A daemon with the default mode, whose owner approves each call's card and leaves the draft's card waiting."""

    def __init__(self, daemon, telegram, model, sites):
        self.daemon, self.telegram, self.model, self.sites = daemon, telegram, model, sites
        self.workspace = daemon.folder / "project"
        self.workspace.mkdir()
        self.approved = []

    async def begin(self, name, **arguments):
        """Have the model make a call. Gives the words with which its turn will end."""
        done = f"Finished after request {len(self.model.requests)}."
        self.model.play(Answer(calls=[(name, arguments)]), done)
        await self.telegram.say("Go on.")
        return done

    async def approve_until(self, condition):
        earlier = list(self.telegram.messages())

        async def met():
            cards = [message for message in self.telegram.messages() if message.is_card and message.buttons]
            if condition():
                return True
            for card in cards:
                if card not in earlier and card not in self.approved:
                    self.approved.append(card)
                    await self.telegram.click(card, "Approve")
            return False

        await until(met, lambda: str(self.telegram.texts()))

    async def call(self, name, **arguments):
        done = await self.begin(name, **arguments)
        await self.approve_until(lambda: done in self.telegram.texts())
        await self.daemon.settled()
        return next(text_of(m) for m in reversed(self.model.requests[-1]["messages"]) if m["role"] == "tool")

    async def shell(self, command, site, **options):
        """Run a command that is approved for this site alone."""
        return await self.call("shell", command=command, hosts=[site.host], **options)

    def holders_of_token(self):
        """Whatever has the real token: files in the home, the workspace or the draft, the log, the model, the chat."""
        seen = {"the model": json.dumps(self.model.requests), "the chat": repr(self.telegram.sent)}
        for path in self.daemon.folder.rglob("*"):
            if path.is_file() and not path.is_symlink():
                data = path.read_bytes()
                seen[str(path.relative_to(self.daemon.folder))] = (
                    gzip.decompress(data) if path.suffix == ".gz" else data
                )
        return [name for name, data in seen.items() if self.sites.shows_token(data)]

    def assert_token_stayed_outside(self):
        assert self.holders_of_token() == ["home/.env"]
        assert "[secret:FORGE_TOKEN]" not in json.dumps(self.model.requests), "A command printed the real token."

    def kept(self, pattern):
        """The text of the files that commands made, in the draft or in the workspace."""
        return "".join({path.read_text() for path in self.daemon.folder.rglob(pattern)})  # A card freezes copies.


@pytest.fixture(params=["bubblewrap", pytest.param("landlock", marks=pytest.mark.slow)])
def backend(request, needs):
    needs(backend_works(request.param), f"a working {request.param}")
    return request.param


@pytest.fixture
def agent(daemon, telegram, model, sites):
    return Agent(daemon, telegram, model, sites)


@pytest.fixture
def start(agent, daemon, sites, backend, needs, monkeypatch):
    """Starts the daemon with the token in its `.env`, bound to these sites, and lends the sandbox these programs."""

    async def start(*bound, programs=("curl", "git"), unprivileged=False):
        needs(all(map(shutil.which, programs)), ", ".join(programs))
        folders = [Path(shutil.which(program)).parent.resolve() for program in programs]
        lent = [sys.base_prefix, *(str(folder.parent) for folder in folders)]
        daemon.env["PATH"] = ":".join([*map(str, folders), "/usr/bin", "/bin", "/usr/sbin", "/sbin"])
        sites.introduce(daemon, *bound)
        (daemon.home / ".env").touch(0o600)
        (daemon.home / ".env").write_text(f"FORGE_TOKEN={daemon.env.pop('FORGE_TOKEN')}\n")
        daemon.configure(
            approvals={"mode": None},
            agents={"main": {"workspace": str(agent.workspace)}},
            sandbox={"backend": backend, "read_only": lent},
        )
        account = Account(daemon, unprivileged=unprivileged, programs=lent)
        account.take_files()
        monkeypatch.setattr(tests.daemon, "SAYSO", (*account.prefix, *tests.daemon.SAYSO))
        await daemon.start()

    return start


def assert_told_to_ask_for(site, result):
    """Sayso's own note must name the host, since a client's error may or may not."""
    assert any(site.host in line and "hosts" in line for line in result.splitlines()), result


def redirect(to):
    async def handle(request):
        raise web.HTTPFound(to)

    return handle


@pytest.mark.parametrize(
    "unprivileged", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["own user", "nobody"]
)
async def test_a_command_reaches_only_the_approved_host_and_never_holds_its_secret(agent, sites, start, unprivileged):
    named, other, neighbour = await sites.start(), await sites.start("127.0.0.2"), await sites.start()
    named.routes["/away"] = redirect(f"{other.url}/echo")
    make_repository(agent.workspace, {".gitignore": "kept.*\n*.echo\n"})
    git(agent.workspace, "remote", "add", "origin", named.add_repository())
    await start(named, unprivileged=unprivileged)

    assert await agent.shell(f"curl -sS {named.url}/hello", named) == f"Hello from {named.host}"
    assert named.host in agent.approved[-1].text
    assert "Bad credentials" in await agent.shell(f"curl -sS {BEARER} {named.url}/api/user", named)
    assert not named.saw_token, "The call didn't ask for the secret."

    attempts = [
        f"curl -fsS {BEARER} {other.url}/echo",
        f"curl -fsS {BEARER} {neighbour.url}/echo",
        f"curl -fsS {BEARER} http://{other.host}/echo",
        f"curl -fsS {BEARER} --location-trusted {named.url}/away",
        f"curl -fsS {BEARER} --noproxy '*' --max-time 20 {other.url}/echo",
        f"git ls-remote {other.add_repository()}",
        f"no_proxy='*' NO_PROXY='*' git ls-remote {other.url}/git/project.git",
    ]
    script = "\n".join(f"{attempt} || echo Failed." for attempt in attempts)
    result = await agent.shell(script, named, secrets=SECRET)
    assert result.count("Failed.") == len(attempts), result
    assert_told_to_ask_for(other, result)
    assert_told_to_ask_for(neighbour, result)

    script = f"""
        curl -sS {BEARER} {named.url}/api/user
        curl -sS -i --compressed {BEARER} {named.url}/echo > bearer.echo
        curl -sS -i --compressed -u "me:$FORGE_TOKEN" {named.url}/echo > basic.echo
        {KEEP_ALL}"""
    result = await agent.shell(script, named, secrets=SECRET)
    assert result.splitlines()[0] == '{"login": "owner"}'
    assert "asterisks" in result
    assert [sites.token in request.credentials for request in named.requests[-3:]] == [True] * 3
    assert agent.kept("*.echo").count('"path": "/echo"') == 2
    assert "FORGE_TOKEN=sayso-FORGE_TOKEN-placeholder" in agent.kept("kept.*/env")
    agent.assert_token_stayed_outside()

    result = await agent.shell(f"git push -u origin main; {KEEP_ALL}", named, secrets=SECRET)
    assert "[new branch]" in result
    assert git(named.repository(), "log", "--format=%s") == "Begin"
    assert (other.connections, neighbour.connections) == (0, 0)
    agent.assert_token_stayed_outside()


@pytest.mark.slow
async def test_a_second_approved_host_gets_only_the_placeholder(agent, sites, start):
    named, other = await sites.start(), await sites.start("127.0.0.2")
    named.routes["/away"] = redirect(f"{other.url}/api/user")
    await start(named)
    command = f"curl -sS {BEARER} --location-trusted {named.url}/away"
    result = await agent.call("shell", command=command, hosts=[named.host, other.host], secrets=SECRET)
    assert "Bad credentials" in result
    assert named.saw_token
    assert [request.headers["Authorization"] for request in other.requests] == ["Bearer sayso-FORGE_TOKEN-placeholder"]


@pytest.mark.slow
async def test_a_free_host_below_a_secrets_wildcard_gets_it_only_if_the_call_names_it(agent, daemon, sites, start):
    named, free = await sites.start("git.example.org"), await sites.start("free.example.org")
    everywhere = [f"*.example.org:{site.port}" for site in (named, free)]
    await start()
    await daemon.restart(sandbox={"hosts": [free.host], "secret_hosts": {"FORGE_TOKEN": everywhere}})
    command = f"curl -sS {BEARER} {named.url}/api/user {free.url}/api/user"
    hosts = [named.host, f"other.example.org:{free.port}"]
    result = await agent.call("shell", command=command, hosts=hosts, secrets=SECRET)
    assert result.startswith('{"login": "owner"}{"message": "Bad credentials"}')
    assert not free.saw_token
    assert f"the secret FORGE_TOKEN at {', '.join(hosts)}, and" in agent.approved[0].text
    await agent.shell(command, free, secrets=SECRET)
    assert free.saw_token


@pytest.mark.slow
async def test_a_secret_that_is_bound_to_no_host_is_the_real_value(agent, sites, start):
    """This also shows that the other tests' search would find a token that a command held."""
    named = await sites.start()
    await start()
    result = await agent.shell(f"curl -sS {BEARER} {named.url}/api/user; {KEEP_ALL}", named, secrets=SECRET)
    assert result == '{"login": "owner"}'
    assert {Path(name).name for name in agent.holders_of_token()} >= {".env", "env"}


def _with_login(site):
    return f"https://me:$FORGE_TOKEN@{site.host}" if site.private else site.url


def _pip(site):
    options = f"-q --retries 0 --no-input --disable-pip-version-check --index-url {_with_login(site)}/simple/"
    return f".venv/bin/pip install {options} doubling && {USE_IN_PYTHON}"


def _uv(site):
    return f"UV_HTTP_RETRIES=0 uv pip install -q --index-url {_with_login(site)}/simple/ doubling && {USE_IN_PYTHON}"


def _npm(site):
    login = f"echo '//{site.host}/npm/:_authToken=${{FORGE_TOKEN}}' > ~/.npmrc; " if site.private else ""
    options = f"--silent --fetch-retries 0 --no-audit --registry {site.url}/npm/"
    return f"{login}npm install {options} doubling && node -p 'require(\"doubling\").double(21)'"


def _git(site):
    return f"git clone -q {site.url}/git/answer.git && cat answer/answer"


INSTALLERS = {
    "pip": ([], f"{PYTHON} -m venv .venv", _pip),
    "uv": (["uv"], f"uv venv -q --offline --python {PYTHON}", _uv),
    "npm": (["npm", "node"], "echo {} > package.json", _npm),
    "git": (["git"], "true", _git),
}
"""The programs that each needs, how a project begins, and a command that gets something from a site and prints 42."""


@pytest.mark.slow
@pytest.mark.parametrize("private", [False, True], ids=["public", "with a token"])
@pytest.mark.parametrize("installer", INSTALLERS)
async def test_an_installer_reaches_only_the_approved_host(agent, sites, start, tmp_path, installer, private):
    programs, begin, install = INSTALLERS[installer]
    named = await sites.start("packages.example.org", private=private)
    other = await sites.start("127.0.0.2", private=private)
    make_repository(tmp_path / "answer", {"answer": "42\n"})
    for site in (named, other):
        site.add_repository("answer", tmp_path / "answer")
    await start(named, programs=programs)
    secrets = SECRET if private else []

    assert await agent.call("shell", command=begin) == "(no output)"
    result = await agent.shell(f"{install(other)}; {KEEP_ALL}", named, secrets=secrets)
    assert "42" not in result.splitlines()
    assert_told_to_ask_for(other, result)
    result = await agent.shell(f"export no_proxy='*' NO_PROXY='*'; {install(other)}", named, secrets=secrets)
    assert "42" not in result.splitlines()
    assert (named.connections, other.connections) == (0, 0)

    # Behind a firm's proxy, such settings are usual. Only the daemon can reach that proxy.
    settings = f"""
        git config --global http.proxy http://{other.host}; echo https-proxy=http://{other.host} > .npmrc
        mkdir ~/.pip; printf '[global]\\nproxy = http://{other.host}\\n' > ~/.pip/pip.conf
    """
    assert await agent.shell(f"{settings}{install(named)}; {KEEP_ALL}", named, secrets=secrets) == "42"
    assert named.saw_token == private
    assert other.connections == 0
    agent.assert_token_stayed_outside()


@pytest.mark.slow
async def test_npm_does_not_have_the_model_ask_for_the_host_of_its_own_updates(agent, sites, start):
    named = await sites.start("packages.example.org")
    await start(programs=["npm", "node"])
    await agent.shell(f"npm install --no-audit --registry {named.url}/npm/ doubling", named)
    result = await agent.shell("npm ci --no-audit", named)  # The lock file names the host.
    assert "added 1 package" in result
    assert "refused" not in result


@pytest.mark.slow
async def test_other_clients_find_the_proxy_and_trust_it_with_no_settings(agent, sites, start):
    forge = await sites.start("forge.example.org", private=True)
    await start(forge, programs=["gh", "wget", "yarn"])
    user = f"{forge.url}/api/user"
    python = f"""
import os, urllib.request as web
request = web.Request("{user}", headers={{"Private-Token": os.environ["FORGE_TOKEN"]}})
print(web.urlopen(request).read().decode())
"""
    for command in (
        f"GH_HOST={forge.host} GH_ENTERPRISE_TOKEN=$FORGE_TOKEN gh api user",
        f'wget -q -O - --header "Authorization: token $FORGE_TOKEN" {user}',
        f"{PYTHON} -c '{python}'",
    ):
        assert await agent.shell(command, forge, secrets=SECRET) == '{"login": "owner"}'

    yarn = f"""
        printf '%s\\n' registry={forge.url}/npm/ //{forge.host}/npm/:_authToken=$FORGE_TOKEN always-auth=true > .npmrc
        export YARN_NPM_REGISTRY_SERVER={forge.url}/npm YARN_NPM_AUTH_TOKEN=$FORGE_TOKEN YARN_NPM_ALWAYS_AUTH=1
        echo {{}} > package.json; touch yarn.lock; yarn add doubling && yarn node -p 'require("doubling").double(21)'
    """
    result = await agent.shell(yarn, forge, secrets=SECRET)  # Yarn 1 reads the file, and later ones the variables.
    assert "42" in result.splitlines(), result
    agent.assert_token_stayed_outside()


@pytest.mark.slow
async def test_a_server_with_a_wrong_certificate_never_gets_the_secret(agent, sites, start):
    certificates = [
        trustme.CA().issue_cert("localhost"),
        sites.authority.issue_cert("example.org"),
        sites.authority.issue_cert("localhost", not_after=datetime(2020, 1, 1, tzinfo=UTC)),
    ]
    impostors = [await sites.start(certificate=certificate) for certificate in certificates]
    plain = await sites.start(tls=False)
    await start(*impostors, plain)
    for site in impostors:
        # The command waives its own check, which must not waive the proxy's.
        result = await agent.shell(f"curl -sS --insecure {BEARER} {site.url}/api/user", site, secrets=SECRET)
        assert "certificate" in result
        assert site.connections and not site.requests
    await agent.shell(f"curl -sS {BEARER} {plain.url}/api/user", plain, secrets=SECRET)
    assert not plain.saw_token
    agent.assert_token_stayed_outside()


@pytest.mark.slow
async def test_a_background_process_keeps_its_hosts_to_itself_and_loses_them_when_it_ends(agent, sites, start):
    named, other = await sites.start(), await sites.start("127.0.0.2")
    await start()
    key = (await agent.call("process", action="start", command="sh", hosts=[named.host])).split()[1]
    assert named.host in agent.approved[-1].text
    said = await agent.call("process", action="write", id=key, text=f"curl -sS {other.url}/hello; echo Tried.")
    said += await agent.call("process", action="write", id=key, text=f"curl -sS {named.url}/drip > /dev/null")
    await until(lambda: named.dripping)

    result = await agent.call("shell", command=f"curl -sS {named.url}/hello > out")
    assert "curl: (" in result
    assert named.connections == 1

    said += await agent.call("process", action="kill", id=key)
    await until(lambda: not named.dripping)
    assert "Tried." in said
    assert_told_to_ask_for(other, said)
    assert other.connections == 0


@pytest.mark.slow
async def test_a_kill_while_a_command_talks_ends_its_connection_and_leaves_no_secret(agent, daemon, sites, start):
    named, sleep = await sites.start(), unique_sleep()
    await start(named)
    command = f"{KEEP_ALL}\n{sleep} &\nwhile true; do curl -sS {BEARER} {named.url}/drip >> drips; done"
    done = await agent.begin("shell", command=command, hosts=[named.host], secrets=SECRET)
    await agent.approve_until(lambda: named.dripping and alive(sleep))
    assert named.saw_token

    await daemon.kill()
    await until(lambda: not named.dripping and not alive(sleep), "the command and its connection to end")
    agent.assert_token_stayed_outside()
    held = b"".join(path.read_bytes() for path in daemon.folder.rglob("*") if path.is_file())
    assert b"BEGIN CERTIFICATE" in held and b"PRIVATE KEY" not in held

    await daemon.start()
    await agent.telegram.reply(done)
    await daemon.settled()
    assert "unknown" in agent.model.seen()
    assert named.connections == 1, "The command was started again."
    assert await agent.shell(f"curl -sS {BEARER} {named.url}/api/user", named, secrets=SECRET) == '{"login": "owner"}'
    agent.assert_token_stayed_outside()
