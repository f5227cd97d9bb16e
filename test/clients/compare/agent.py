"""The dispatch desk on Deep Agents, with a model that plays the scripts that desk/ wrote."""

import asyncio
import json
import re
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any, Self

from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware import FilesystemPermission
from langchain.agents.middleware import TodoListMiddleware
from langchain_core.language_models.chat_models import BaseChatModel, agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

SCRIPTS = json.loads(Path("scripts.json").read_text())
NANOSECONDS = 1e9


def next_step(messages: list[BaseMessage]) -> tuple[int, dict[str, Any]]:
    """Picks a step as Paddock's scripted model does, and returns it with its number."""
    prompt = max(at for at, message in enumerate(messages) if message.type == "human")
    steps = next(script["steps"] for script in SCRIPTS if script["when"] in messages[prompt].text.lower())
    replies = [at for at in range(prompt, len(messages)) if messages[at].type == "ai"]
    results = messages[max([prompt, *replies]) + 1 :]
    step = steps[len(replies)]
    if step["if_failed"] and any(result.status == "error" for result in results):
        step = step["if_failed"]
    return len(replies) + 1, step


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, *_: Any, **__: Any) -> ChatResult:
        raise NotImplementedError("the server calls models asynchronously")

    async def _agenerate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages))

    async def _astream(self, messages: list[BaseMessage], *_: Any, **__: Any) -> AsyncIterator[ChatGenerationChunk]:
        number, step = next_step(messages)
        await asyncio.sleep(step["delay"] / NANOSECONDS)
        for text in re.findall(r"\S+ ?" if step["word_delay"] else r".+", step["text"]):
            yield ChatGenerationChunk(message=AIMessageChunk(text))
            await asyncio.sleep(step["word_delay"] / NANOSECONDS)
        for index, call in enumerate(step["calls"] or []):
            args = json.dumps(call["args"], separators=(",", ":"))
            piece = {"index": index, "id": f"call_{number}_{index + 1}", "name": call["name"], "args": args}
            yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))


def lookup_field_elevation(airport: str) -> int:
    """Field elevation in feet."""
    return {"KASE": 7838, "KDEN": 5434}[airport]


def lookup_runway_length(airport: str) -> int:
    """Longest runway in feet."""
    return {"KASE": 8006, "KDEN": 16000}[airport]


graph = create_deep_agent(
    model=ScriptedModel(),
    tools=[lookup_field_elevation, lookup_runway_length],
    middleware=[TodoListMiddleware()],
    backend=StateBackend(),
    permissions=[FilesystemPermission(operations=["write"], paths=["/reports/**"], mode="interrupt")],
)
