"""A draft has one mount in a cluster, and any worker finishes what another was applying."""

from tests.core.drafts.scene import AFTER, BEFORE, SWAP, WORK, Scene, holders
from tests.core.drafts.tripwire import Tripwire
from tests.drafting import fill
from tests.standins.model import Answer, do, obedient, text_of
from tests.standins.server import until


async def test_tasks_share_one_mount_and_another_worker_finishes_applying(drafting, cluster, telegram, model):
    scene, wire = Scene(drafting), Tripwire(cluster.daemon)
    fill(scene.workspace, BEFORE)
    _, *workers = await cluster.start("gateway1", "worker1", "worker2")

    # One task leaves a process running. The others have begun before it, and need it and each other to end.
    names = ("a", "b", "c", "d")
    serve = do("process", action="start", command="touch /tmp/served; sleep 600")
    meet = "touch /tmp/{}; until ls /tmp/{{a,b,c,d,served}} >/dev/null 2>&1; do sleep 0.1; done; echo met"
    prompts = [*(do("shell", command=meet.format(name)) for name in names), serve]

    def script(body):
        if text_of(body["messages"][-1]).endswith("Share out the work."):
            return Answer(calls=[("task", {"prompt": prompt}) for prompt in prompts])
        return obedient(body)

    model.script = script
    await telegram.say("Share out the work.")
    await telegram.reply("Result:")
    await cluster.settled()
    assert model.seen().count("Result: met") == len(names)
    assert len(holders(cluster.daemon)) == 1

    await telegram.say(do("shell", command=WORK))
    await telegram.click(await telegram.reply("The draft waits"), "Ask now")
    card = await telegram.card()
    await cluster.settled()
    wire.set(SWAP, skipped=2)
    await telegram.click(card, "Approve")
    await wire.reached()
    assert scene.files() not in (BEFORE, AFTER)
    await (await cluster.busy_worker()).kill()
    wire.release()
    await until(lambda: scene.said("Applied"))
    await cluster.settled()
    assert scene.files() == AFTER
    assert len(scene.said("Applied")) == 1 and not drafting.cards()
    assert sum(worker.alive for worker in workers) == 1
    scene.check_tidy()
    await telegram.say("/undo")
    await until(lambda: scene.files() == BEFORE)
