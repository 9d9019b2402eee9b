"""A shell command that runs in a cluster for as long as a test wants."""

from tests.standins.model import do
from tests.standins.server import until

WAITS = "echo ran >> {0}.log; until [ -e {0}.go ]; do sleep 0.1; done; echo {0} finished"


async def begin(cluster, telegram, name):
    """Has a command start, which runs until the returned function is called."""
    workspace = cluster.daemon.workspace()
    await telegram.say(do("shell", command=WAITS.format(name)))
    await telegram.click(await telegram.card(f"{name}.log"), "Approve")
    await until((workspace / f"{name}.log").exists)
    return (workspace / f"{name}.go").touch
