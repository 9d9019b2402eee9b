"""A service file that an earlier release wrote is named by `doctor`, and replaced in place."""

from pathlib import Path

import pytest

SYSTEMS = {
    "systemd": (".config/systemd/user", '"-m" "{}"', ["daemon-reload", "restart sayso-"]),
    "launchd": ("Library/LaunchAgents", "<string>{}</string>", ["launchctl bootout", "launchctl bootstrap"]),
}


@pytest.mark.parametrize("system", SYSTEMS)
async def test_a_released_service_file_is_named_and_replaced(system, model, make_daemon):
    folder, module, restart_steps = SYSTEMS[system]
    daemon = make_daemon(model)
    first = await daemon.cli("service", "install", "--system", system)
    assert first.out.startswith("Wrote ")
    (file,) = Path(daemon.env["HOME"], folder).iterdir()
    current = file.read_text()
    file.write_text(current.replace(module.format("sayso"), module.format("gateway.cli")))

    stale = await daemon.cli("doctor")
    assert stale.code == 1
    assert f"{file} runs `-m gateway.cli`" in stale.out
    assert f"sayso service install --system {system}" in stale.out

    again = await daemon.cli("service", "install", "--system", system)
    assert again.out.startswith(f"Replaced {file}.")
    first_step, second_step = (again.out.index(step) for step in restart_steps)
    assert first_step < second_step
    assert list(file.parent.iterdir()) == [file]
    assert file.read_text() == current
    mended = await daemon.cli("doctor")
    assert "sandbox" in mended.out and str(file) not in mended.out
