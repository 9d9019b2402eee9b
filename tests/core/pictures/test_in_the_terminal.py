"""A terminal shows no picture, so it gives the path of a copy."""

from tests.core.pictures.samples import AGENT, RED, plain
from tests.standins.model import do


async def test_the_terminal_names_a_sent_picture_and_that_of_a_card(
    make_daemon, model, terminal, tmp_path, write_agent
):
    daemon, folder = make_daemon(model), tmp_path / "project"
    folder.mkdir()
    (folder / "a.png").write_bytes(plain(RED))
    daemon.configure(agents={"main": write_agent("main", AGENT)})
    await terminal.open(daemon, folder, "chat")
    terminal.write(do("send_file", path="a.png", caption="**Red** square"))
    await terminal.shows("Red square")
    assert "(a picture, 40 by 30 pixels)" in terminal.text.replace("\n", "")
    assert [copy.read_bytes() for copy in daemon.home.rglob("a.png")] == [plain(RED)]
    await terminal.shows("Result: Sent")
    terminal.write(do("publish", path="a.png"))
    await terminal.shows("With a picture: a.png")
    await terminal.shows("For the request")
