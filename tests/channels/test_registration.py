"""A shipped platform gives way to a plug-in of its name, and never keeps the rest of Sayso from starting."""

from sayso.channels.platforms import PLATFORMS
from sayso.config.channels import PlatformSettings
from sayso.config.settings import Settings

OWN_MATRIX = """
import asyncio, logging, sayso

class Own:
    name, limits = "matrix", sayso.Limits(text=1000, measure=lambda block: len(block.plain))

    def __init__(self, options, env):
        self.said = f"Own has {options['server']} and a token of {len(env['MATRIX_ACCESS_TOKEN'])}"

    async def run(self, host):
        logging.getLogger("own").warning(self.said)
        host.alive()
        await asyncio.Event().wait()

    async def close(self):
        pass
"""


def test_each_platform_has_a_table_and_each_table_a_platform():
    assert list(PLATFORMS) == [name for name, table in Settings() if isinstance(table, PlatformSettings)]
    assert list(PLATFORMS) == [platform.name for platform in PLATFORMS.values()]


async def test_a_plug_in_named_matrix_wins(model, make_daemon, tmp_path):
    (info := tmp_path / "site/own-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[sayso.channels]\nmatrix = own:Own\n")
    (info.parent / "own.py").write_text(OWN_MATRIX)
    daemon = make_daemon(model)
    daemon.add_packages(info.parent)
    daemon.env["MATRIX_ACCESS_TOKEN"] = "for-the-plug-in"
    await daemon.start(channels={"matrix": {"server": "mine"}}, matrix={"homeserver": model.url})
    await daemon.logged("Own has mine and a token of 15")
    assert "Sayso is running on matrix\n" in daemon.log
    assert "Matrix" not in (await daemon.cli("doctor")).out + (await daemon.cli("setup", "-y", "--no-check")).out


async def test_a_token_that_is_meant_for_another_program_stops_nothing(daemon, telegram):
    daemon.env["MATRIX_ACCESS_TOKEN"] = "for-an-mcp-server"
    await daemon.start()
    await telegram.reply("Echo: hello", await telegram.say("hello"))
    assert "Matrix is left out" in daemon.log and "Sayso is running on telegram\n" in daemon.log
    assert "matrix.homeserver is not set" in (await daemon.cli("doctor")).out
