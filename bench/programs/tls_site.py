"""A script: `tls_site.py CERTIFICATE` prints its port on loopback, and answers `GET /N` with N bytes of text."""

import base64
import os
import socketserver
import ssl
import sys
from contextlib import suppress

_TEXT = base64.encodebytes(os.urandom(750_000))


class _Handler(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, IndexError):
            size = int(self.rfile.readline().split()[1][1:])
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\nConnection: close\r\n\r\n" % size)
            for sent in range(0, size, len(_TEXT)):
                self.wfile.write(_TEXT[: size - sent])


class _Server(socketserver.ThreadingTCPServer):
    request_queue_size = 1024
    daemon_threads = True


def main() -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1])
    with _Server(("127.0.0.1", 0), _Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        print(server.server_address[1], flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
