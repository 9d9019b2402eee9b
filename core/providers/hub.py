"""Has the library for Hugging Face's hub, which downloads the local models, go Sayso's way out."""

from functools import lru_cache, partial

from ...config.network import VARIABLES, Network


@lru_cache(maxsize=1)
def route_hub(network: Network) -> None:
    """Call it before the library is used, which has one client for the whole process.

    A second call for the same network does nothing, since it would close that client under another thread's download.
    """
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.errors import OfflineModeIsEnabled

    def refuse_if_offline(_request: object) -> None:
        if hub.is_offline_mode():
            raise OfflineModeIsEnabled("HF_HUB_OFFLINE is set")

    hooks = {"request": [refuse_if_offline]}
    hub.set_client_factory(
        partial(network.blocking_httpx2_client, event_hooks=hooks, follow_redirects=True, timeout=None)
    )
    if any(map(network.env.get, VARIABLES)):
        constants.HF_HUB_DISABLE_XET = True  # That engine makes its own connections. Without it, files come by HTTP.
