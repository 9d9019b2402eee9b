"""Says which proxies and trusted roots are in use. The checks of the model and the platforms then go through them."""

from ...channels.protocol import Finding
from ...config.load import Config
from ...config.network import Network, NetworkError
from ...config.network.proxies import exceptions, usual_proxy
from ...config.network.trust import Trust

_MEND = "Correct it in .env or in the environment."


def check_network(config: Config) -> list[Finding]:
    """It blocks."""
    return [*_proxies(config.network), _roots(config.network.trust)]


def _proxies(network: Network) -> list[Finding]:
    try:
        secure, plain = (usual_proxy(network.env, is_plain_http=is_plain) for is_plain in (False, True))
    except NetworkError as error:
        return [Finding(False, f"{error}.", _MEND)]
    if not (secure or plain):
        return [Finding(True, "No proxy is set, so connections are direct.")]
    if secure == plain:
        findings = [Finding(True, f"Connections go through {secure}.")]
    else:
        ways = [f"goes through {proxy}" if proxy else "is direct" for proxy in (secure, plain)]
        fix = "" if secure else "Nearly all of Sayso's connections are HTTPS, so set HTTPS_PROXY too."
        findings = [Finding(True, f"HTTPS {ways[0]}, and plain HTTP {ways[1]}.", fix)]
    if direct := exceptions(network.env):
        findings.append(Finding(True, f"NO_PROXY has these reached directly: {', '.join(direct)}."))
    return findings


def _roots(trust: Trust) -> Finding:
    try:
        _ = trust.context
    except NetworkError as error:
        return Finding(False, f"{error}.", _MEND)
    places = [f"{trust.file} (SSL_CERT_FILE)" if trust.is_custom else str(trust.file)]
    places += [f"{folder} (SSL_CERT_DIR)" if trust.env.get("SSL_CERT_DIR") else str(folder) for folder in trust.folders]
    return Finding(True, f"The trusted roots are those in {' and '.join(places)}.")
