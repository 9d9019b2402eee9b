"""Says whether the agent has a browser, and what to install if it has none."""

from ...channels.protocol import Finding
from ...config.load import Config
from ...core.browser.machine import Machine
from ...core.sandbox.sandbox import Sandbox


def check_browser(config: Config) -> list[Finding]:
    """It blocks. To have no browser is a fault only if the config counts on one."""
    settings, machine = config.settings.browser, Machine(Sandbox(config, {}))
    if not settings.enabled:
        return [Finding(True, "The browser is switched off.")]
    if lacks := list(machine.lacks()):
        text = f"The agent has no browser: {'; '.join(lack.what for lack in lacks)}."
        return [Finding(not settings.model_fields_set, text, " ".join(lack.fix for lack in lacks))]
    findings = [Finding(True, f"The browser is {machine.program}, in the sandbox.")]
    try:
        if not machine.can_add_roots and machine.own_roots:
            text = "The browser doesn't trust the certificates that SSL_CERT_FILE adds."
            findings.append(Finding(True, text, "Install certutil, which Debian has in libnss3-tools."))
    except OSError as error:
        findings.append(Finding(False, str(error), "Correct SSL_CERT_FILE."))
    return findings
