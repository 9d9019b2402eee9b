"""The `memory` tool."""

from typing import Literal

from core.contracts.outgoing import Text
from core.contracts.store import Send
from core.contracts.tools import Context, Output, Tool, ToolError
from core.markup import escape
from core.memory.notes import Memory, bullet, matching
from core.prompt import outdate
from core.tools.declare import tool


def memory_tool(files: Memory) -> Tool:
    @tool("safe")
    def memory(
        context: Context,
        action: Literal["add", "replace", "remove"],
        target: Literal["memory", "user"],
        content: str = "",
        old_text: str = "",
    ) -> Output:
        """Keep a lasting one-line fact on this chat (memory) or person (user, DMs only). old_text picks a line."""
        if not (notes := files.notes(context.session, context.person).get(target)):
            raise ToolError("A person's file can be changed only in their own DM. Use the target `memory` here.")
        if action != "remove" and not content.strip():
            raise ToolError("`content` is empty.")
        fact, told = bullet(content), ""

        def edit(lines: list[str]) -> list[str]:
            nonlocal told
            if action == "add":
                told = f"Remembered: {fact[2:]}"
                return lines if fact in lines else [*lines, fact]
            picked = set(matching(lines, old_text or (content if action == "remove" else "")))
            if len(picked) != 1:
                held = "\n".join(lines) or "(nothing)"
                raise ToolError(f"`old_text` must pick one line, and it picks {len(picked)}. The file holds:\n{held}")
            if action == "remove":
                told = f"Forgot: {min(picked).removeprefix('- ')}"
                return [line for line in lines if line not in picked]
            told = f"Remembered: {fact[2:]} (in place of: {min(picked).removeprefix('- ')})"
            return [fact if line in picked else line for line in lines]

        notes.change(edit)
        # A new fact is in this history already, so prompts stay as they are cached. A wrong one must leave at once.
        ops = [] if action == "add" else [outdate(scope) for scope in notes.readers]
        if context.turn.options.get("review") and (address := context.session.address):  # Nobody watches a review.
            ops.append(Send(address, Text(f"🧠 {escape(told)}\n\n/memory shows my notes, and /forget removes one.")))
        return Output(told, ops=ops)

    return memory
