"""Matrix: the client-server API over aiohttp, with matrix-nio for end-to-end encryption."""
