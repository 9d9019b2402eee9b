"""A strict local server for transcriptions. A voice note says whatever follows `OggS` in it."""

from aiohttp import web

from tests.standins.server import Server


class Transcriptions(Server):
    def __init__(self):
        super().__init__()
        self.fields = {}
        self.app.router.add_post("/v1/audio/transcriptions", self._transcribe)

    async def _transcribe(self, request):
        form = await request.post()
        self.fields = {name: value for name, value in form.items() if name != "file"}
        if request.headers["Authorization"] != "Bearer voice-key-123" or "model" not in form:
            return web.json_response({"error": {"message": "refused"}}, status=401)
        if not form["file"].filename.endswith(".ogg") or not (audio := form["file"].file.read()).startswith(b"OggS"):
            return web.json_response({"error": {"message": "Invalid file format."}}, status=400)
        return web.json_response({"text": audio[4:].decode()})
