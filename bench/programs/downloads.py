"""A script for the sandbox: `downloads.py PORT SIZE COUNT THREADS` prints the seconds for each download, as JSON.

Each is a new connection to localhost, through `https_proxy` if that is set. It needs only the standard library.
"""

import http.client
import json
import os
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit


def _download(port: int, size: int, context: ssl.SSLContext) -> float:
    proxy = urlsplit(os.environ.get("https_proxy", ""))
    began = time.perf_counter()
    connection = http.client.HTTPSConnection(proxy.hostname or "localhost", proxy.port or port, context=context)
    if proxy.hostname:
        connection.set_tunnel("localhost", port)
    connection.request("GET", f"/{size}", headers={"Authorization": f"Bearer {os.environ.get('TOKEN')}"})
    response = connection.getresponse()
    arrived = sum(map(len, iter(lambda: response.read(1 << 20), b"")))
    seconds = time.perf_counter() - began
    connection.close()
    if (response.status, arrived) != (200, size):
        sys.exit(f"The answer had the status {response.status} and {arrived} bytes.")
    return seconds


def main() -> None:
    port, size, count, threads = map(int, sys.argv[1:])
    context = ssl.create_default_context(cafile=os.environ.get("SSL_CERT_FILE", "roots.pem"))
    with ThreadPoolExecutor(threads) as pool:
        print(json.dumps(list(pool.map(lambda _: _download(port, size, context), range(count)))))


if __name__ == "__main__":
    main()
