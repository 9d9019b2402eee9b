"""llama.cpp's server, as a child process: a crash or a full memory there leaves the daemon running.

It reads its settings as one line of JSON, prints its address, and ends when its input does, so it can't outlive Sayso.
"""

import json
import os
import sys


def main() -> None:
    # Threads that spin while they wait make a busy machine many times slower.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    from xllamacpp import CommonParams, Server

    settings = json.loads(sys.stdin.readline())
    params = CommonParams()
    params.model.path = settings["path"]
    params.n_ctx = settings["context_window"]
    params.n_parallel = 1  # One conversation at a time gets the whole window.
    params.cache_ram_mib = 512  # Keeps other chats' prompts. The default is 8 GB.
    params.api_keys = [settings["key"]]  # Without one, any web page could use the port.
    params.ui = False
    params.verbosity = 1
    server = Server(params)
    print(f"address {server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)  # Without waiting for a reply in progress.


if __name__ == "__main__":
    main()
