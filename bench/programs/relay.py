"""The floor: python-telegram-bot passing each message to the model, with no history, tools or storage."""

import json
import sys

import httpx
from telegram import Update
from telegram.ext import Application, ContextTypes, MessageHandler, filters


def main(url: str, token: str) -> None:
    client = httpx.AsyncClient(timeout=None, limits=httpx.Limits(max_connections=None, max_keepalive_connections=20))

    async def relay(update: Update, _: ContextTypes.DEFAULT_TYPE) -> None:
        assert update.message
        body = {"model": "bench", "stream": True, "messages": [{"role": "user", "content": update.message.text}]}
        async with client.stream("POST", f"{url}/v1/chat/completions", json=body) as response:
            events = [json.loads(line[6:]) async for line in response.aiter_lines() if line.startswith("data: {")]
        await update.message.reply_text("".join(c["delta"].get("content", "") for e in events for c in e["choices"]))

    builder = Application.builder().token(token).base_url(f"{url}/bot").concurrent_updates(True)
    application = builder.connection_pool_size(32).pool_timeout(60).build()
    application.add_handler(MessageHandler(filters.TEXT, relay))
    application.run_polling()


if __name__ == "__main__":
    main(*sys.argv[1:])
