"""Does a job with Deep Agents for Python, a thread at a time. The Go package work defines jobs, steps and reports."""

import json
import sqlite3
import sys
import time
from pathlib import Path
from typing import Any, Self

from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver

# A window so large that nothing is summarised.
PROFILE = {"max_input_tokens": 2**30}
FILLER = "The quick brown fox jumps over the lazy dog, and then rests up.\n" * 14


def path_of(thread: int, index: int) -> str:
    return f"/work/{thread}-{index // 2}.txt"


def ends_of(path: str) -> list[str]:
    return [f"The first line of {path}", f"The last line of {path}"]


class ScriptedModel(BaseChatModel):
    checked: int = 0

    @property
    def _llm_type(self) -> str:
        return "script"

    def bind_tools(self, *_: object, **__: object) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: object, **__: object) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.reply(messages[-1]))])

    def reply(self, last: BaseMessage) -> AIMessage:
        step = last.tool_call_id if isinstance(last, ToolMessage) else last.text
        thread, index, end = map(int, step.split("_")[1:])
        if isinstance(last, ToolMessage):
            path = path_of(thread, index)
            if not all(wanted in last.text for wanted in (ends_of(path) if index % 2 else [path])):
                raise ValueError(f"{step} has the wrong result: {last.text}")
            self.checked += 1
            index += 1
        if index >= end:
            return AIMessage("done")

        path = path_of(thread, index)
        name, args = "read_file", {"file_path": path}
        if index % 2 == 0:
            first, final = (f"{line:63}\n" for line in ends_of(path))
            name, args["content"] = "write_file", first + FILLER + final
        return AIMessage("", tool_calls=[{"id": f"step_{thread}_{index}_{end}", "name": name, "args": args}])


def new_model(base_url: str) -> BaseChatModel:
    if not base_url:
        return ScriptedModel(profile=PROFILE)
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model="script", api_key="none", base_url=base_url, profile=PROFILE)


def new_checkpointer(database: str) -> BaseCheckpointSaver:
    if not database:
        return InMemorySaver()
    connection = sqlite3.connect(database, check_same_thread=False)
    connection.execute("PRAGMA synchronous = normal")  # as the others have it; the default syncs every commit
    return SqliteSaver(connection)


def run(job: dict[str, Any]) -> dict[str, float]:
    model, checkpointer = new_model(job["base_url"]), new_checkpointer(job["database"])
    agent = create_deep_agent(model=model, checkpointer=checkpointer)
    for batch in job["batches"]:
        checked, cpu, began = getattr(model, "checked", 0), time.process_time(), time.perf_counter()
        for thread in range(batch["first_thread"], batch["first_thread"] + batch["threads"]):
            prompt = f"step_{thread}_{batch['first_step']}_{batch['first_step'] + batch['steps']}"
            state = agent.invoke({"messages": [("user", prompt)]}, {"configurable": {"thread_id": f"thread-{thread}"}})
            if (answer := state["messages"][-1].text) != "done":
                raise ValueError(f"{prompt} ended with {answer}")
        report = {
            "checked": getattr(model, "checked", 0) - checked,
            "cpu_ms": (time.process_time() - cpu) * 1000,
            "wall_ms": (time.perf_counter() - began) * 1000,
        }
    if isinstance(checkpointer, SqliteSaver):
        checkpointer.conn.close()
    return report | {"peak_kb": int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])}


if __name__ == "__main__":
    print(json.dumps(run(json.loads(sys.argv[1]))))
