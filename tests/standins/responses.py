"""A strict local server for OpenAI's Responses format. It always reasons."""

import json

from aiohttp import web

from tests.standins.model import KEY, Model, arguments_of, image_fault, pieces, text_of, written

FIELDS = {"model", "input", "instructions", "stream", "store", "include", "tools", "reasoning", "temperature"}
FIELDS |= {"max_output_tokens", "prompt_cache_key"}


class Responses(Model):
    path = "/v1/responses"

    def __init__(self):
        super().__init__()
        self._reasoning = {}
        """By id: the model, and the item as it was finally sent."""
        self._needs = {}
        """The reasoning item that must come before each other item."""

    @property
    def env(self):
        return {"OPENAI_API_KEY": KEY}

    @property
    def config(self):
        return {"model": {"provider": "openai", "name": "scripted", "base_url": f"{self.url}/v1"}}

    def _fault(self, body, headers):
        if unknown := body.keys() - FIELDS:
            return f"Unknown parameter: {unknown}"
        if len(body.get("prompt_cache_key", "")) > 64:
            return "prompt_cache_key is too long"
        if any("name" not in tool for tool in body.get("tools", ())):
            return "Missing required parameter: 'tools[0].name'"
        seen = set()
        for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
            if item.get("type") == "reasoning":
                if self._reasoning.get(item["id"]) != (body["model"], item):
                    return "The encrypted content could not be verified"
                if self._needs.get(following.get("id")) != item["id"]:
                    return "Item of type 'reasoning' was provided without its required following item"
                seen.add(item["id"])
            elif "id" in item and self._needs.get(item["id"]) not in seen:
                return "Item was provided without its required 'reasoning' item"
            parts = item["content"] if isinstance(item.get("content"), list) else ()
            if any(p["type"].startswith("input") == (item.get("role") == "assistant") for p in parts):
                return "Invalid type of content for this role"
            for part in (*parts, *(item["output"] if isinstance(item.get("output"), list) else ())):
                if part["type"] not in ("input_text", "input_image", "output_text"):
                    return f"Invalid value: {part['type']}"
                if part["type"] == "input_image" and (fault := image_fault(part["image_url"])):
                    return fault
        return None

    def _as_chat(self, body):
        messages = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
        for item in body["input"]:
            if item.get("type") == "function_call":
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                call = {"id": item["call_id"], "function": {"name": item["name"], "arguments": item["arguments"]}}
                messages[-1].setdefault("tool_calls", []).append(call)
            elif item.get("type") == "function_call_output":
                text = text_of({"content": item["output"]})
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": text})
            elif "role" in item:
                messages.append({"role": item["role"], "content": text_of(item)})
        tools = {"tools": [{"function": tool} for tool in body["tools"]]} if "tools" in body else {}
        return {"model": body["model"], "messages": messages} | tools

    async def _stream(self, request, body, answer):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        output = []

        async def event(kind, **fields):
            kind = f"response.{kind}"
            await response.write(f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode())

        async def done(item):
            self._needs[item["id"]] = thought["id"]
            output.append(item)
            await event("output_item.done", item=item)

        await event("created", response={"status": "in_progress", "error": None})
        thought = {"type": "reasoning", "id": f"rs_{next(self._ids)}", "summary": []}
        await event("output_item.added", item=thought | {"encrypted_content": "incomplete"})
        for piece in pieces(answer.reasoning):
            await event("reasoning_summary_text.delta", delta=piece)
        thought["summary"] = [{"type": "summary_text", "text": answer.reasoning}]
        if "reasoning.encrypted_content" in body.get("include", ()):
            thought["encrypted_content"] = f"sealed-{thought['id']}"
        self._reasoning[thought["id"]] = body["model"], thought
        await done(thought)
        async for piece in written(answer):
            await event("output_text.delta", delta=piece)
        if answer.text:
            message = {"type": "message", "id": f"msg_{next(self._ids)}", "role": "assistant", "status": "completed"}
            await done(message | {"content": [{"type": "output_text", "text": answer.text, "annotations": []}]})
        for name, arguments in answer.calls:
            number = next(self._ids)
            call = {"type": "function_call", "id": f"fc_{number}", "call_id": f"call_{number}", "name": name}
            await event("output_item.added", item=call | {"arguments": ""})
            for piece in pieces(arguments_of(arguments)):
                await event("function_call_arguments.delta", delta=piece)
            await done(call | {"arguments": arguments_of(arguments)})
        usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": len(answer.text) // 4 + 1}
        usage["input_tokens_details"] = {"cached_tokens": 20 if len(self.bodies) > 1 else 0}
        details = {"reason": "max_output_tokens"} if answer.cut_short else None
        ended = {"output": output, "usage": usage, "error": None, "incomplete_details": details}
        await event("incomplete" if answer.cut_short else "completed", response=ended)
        return response
