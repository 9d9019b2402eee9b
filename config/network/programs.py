"""The variables that send another program, such as git or an MCP server, the way that Sayso itself goes."""

from collections.abc import Mapping

from .proxies import exceptions, usual_proxy
from .trust import Trust

_LOWER_CASE = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
PROXY_VARIABLES = (*_LOWER_CASE, *(name.upper() for name in _LOWER_CASE))
VARIABLES = (*PROXY_VARIABLES, "SSL_CERT_FILE", "SSL_CERT_DIR")
"""All that a `Network` reads."""
CERTIFICATE_VARIABLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
    *("NODE_EXTRA_CA_CERTS", "npm_config_cafile", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT"),
)
"""Where programs look for a file of roots. Most of these replace the system's roots."""


def proxy_variables(env: Mapping[str, str]) -> dict[str, str]:
    """They hold the proxy's password. Raises `NetworkError` for a malformed variable."""
    variables = {}
    for name, is_plain_http in (("https_proxy", False), ("http_proxy", True)):
        if proxy := usual_proxy(env, is_plain_http=is_plain_http):
            variables[name] = proxy.url
    if not variables:
        return {}
    # A program that uses httpx can't make any request if the list has a range of IPv6 addresses.
    direct = [entry for entry in exceptions(env) if not (":" in entry and "/" in entry)]
    variables["no_proxy"] = "*" if "*" in direct else ",".join(["localhost", "127.0.0.1", "::1", *direct])
    return variables | {name.upper(): value for name, value in variables.items()} | {"NODE_USE_ENV_PROXY": "1"}


def certificate_variables(trust: Trust) -> dict[str, str]:
    variables = dict.fromkeys(CERTIFICATE_VARIABLES, str(trust.file)) if trust.is_custom else {}
    if trust.env.get("SSL_CERT_DIR") and (folders := trust.folders):
        variables |= {"SSL_CERT_DIR": ":".join(map(str, folders)), "GIT_SSL_CAPATH": str(folders[0])}
    return variables
