"""Drives one server, and records what it answers under a name for each kind of answer."""

import json
import time
import uuid
from collections import defaultdict
from typing import Any

import httpx

AGENT = "dispatch"
TASK = "Gather field data for KASE and KDEN, keep working notes, then file a report."
REPORT = "/reports/kase-kden.md"
MODES = ["values", "updates", "messages-tuple", "custom", "tasks", "checkpoints"]
APPROVE = {"decisions": [{"type": "approve"}]}
HEADERS = ["content-type", "content-location", "location", "x-pagination-total", "x-pagination-next"]


def say(text: str, **more: Any) -> dict[str, Any]:
    return {"assistant_id": AGENT, "input": {"messages": [{"type": "human", "content": text}]}, **more}


def resume(answer: Any, **more: Any) -> dict[str, Any]:
    return {"assistant_id": AGENT, "command": {"resume": answer}, **more}


def frames(text: str) -> list[dict[str, str]]:
    blocks = (block.splitlines() for block in text.replace("\r\n", "\n").split("\n\n"))
    parsed = (dict(line.split(": ", 1) for line in block if not line.startswith(":")) for block in blocks)
    return [frame for frame in parsed if "event" in frame]


class Scenario:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self.answers: dict[str, list[Any]] = defaultdict(list)

    def play(self) -> dict[str, list[Any]]:
        for part in [self.decisions, self.streams, self.threads, self.busy, self.mistakes, self.catalog]:
            part()
        return self.answers

    def ask(self, name: str, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """Records an answer. Returns its JSON, or a stream's frames."""
        response = self.http.request(method, path, json=body, **options)
        headers = {key: response.headers[key].split(";")[0] for key in HEADERS if key in response.headers}
        self.answers[name].append({"http": {"status": str(response.status_code), **headers}})
        if headers.get("content-type") == "text/event-stream":
            stream = frames(response.text)
            self.answers[name].append({"first event": stream[0]["event"], "last event": stream[-1]["event"]})
            for frame in stream:
                event, bar, _ = frame["event"].partition("|")
                self.answers[f"event {event}{bar and '|subagent'}"].append(json.loads(frame.get("data", "null")))
            return stream
        if response.content:
            answer = response.json() if headers.get("content-type") == "application/json" else response.text
            self.answers[name].append(answer)
            return answer
        return None

    def new_thread(self) -> str:
        return "/threads/" + self.ask("new thread", "POST", "/threads", {})["thread_id"]

    def paused_thread(self) -> str:
        thread = self.new_thread()
        self.ask("stream to a pause", "POST", f"{thread}/runs/stream", say(TASK, stream_mode=MODES))
        return thread

    def outcome(self, name: str, thread: str) -> None:
        """Records a summary of a thread's state."""
        state = self.http.get(f"{thread}/state").json()
        messages = state["values"].get("messages", [])
        summary = {
            "status": self.http.get(thread).json()["status"],
            "next": " ".join(state["next"]),
            "files": " ".join(sorted(state["values"].get("files", {}))),
            "messages": " ".join(message["type"] for message in messages),
            "runs": " ".join(run["status"] for run in self.http.get(f"{thread}/runs").json()),
        }
        self.answers[name].append({"afterwards": summary})

    def decisions(self) -> None:
        edit = {"edited_action": {"name": "write_file", "args": {"file_path": REPORT, "content": "Edited."}}}
        kinds = {"approve": {}, "edit": edit, "reject": {"message": "Too short."}, "respond": {"message": "Sent."}}
        for kind, fields in kinds.items():
            thread = self.paused_thread()
            self.ask("paused state", "GET", f"{thread}/state")
            self.ask("paused thread", "GET", thread)
            answer = resume({"decisions": [{"type": kind, **fields}]}, stream_mode=MODES)
            self.ask("stream a resume", "POST", f"{thread}/runs/stream", answer)
            self.ask("finished state", "GET", f"{thread}/state")
            self.outcome(kind, thread)

    def streams(self) -> None:
        thread = self.new_thread()
        options = {"stream_mode": ["values", "updates", "messages-tuple"], "stream_subgraphs": True}
        self.ask("stream a subagent", "POST", f"{thread}/runs/stream", say("Delegate.", **options))
        self.ask("state in a subagent's pause", "GET", f"{thread}/state?subgraphs=true")
        self.ask("stream a subagent", "POST", f"{thread}/runs/stream", resume(APPROVE, **options))
        self.outcome("stream a subagent", thread)

        thread = self.new_thread()
        hello = say("Hello.", stream_mode=["messages", "values"], stream_resumable=True)
        metadata = self.ask("stream messages", "POST", f"{thread}/runs/stream", hello)[0]
        run = f"{thread}/runs/{json.loads(metadata['data'])['run_id']}"
        self.ask("rejoin", "GET", f"{run}/stream", headers={"Last-Event-ID": metadata["id"]})
        self.ask("finished run", "GET", run)
        self.ask("join", "GET", f"{run}/join")
        self.ask("wait for a pause", "POST", f"{thread}/runs/wait", say(TASK))

    def threads(self) -> None:
        thread = self.new_thread()
        self.ask("unused state", "GET", f"{thread}/state")
        self.ask("unused history", "POST", f"{thread}/history", {})
        self.ask("wait", "POST", f"{thread}/runs/wait", say("Hello."))
        history = self.ask("history", "POST", f"{thread}/history", {"limit": 100})
        self.answers["history"].append({"messages at the root": str(len(history[-1]["values"].get("messages", [])))})
        self.ask("patch thread", "PATCH", thread, {"metadata": {"pinned": True}})
        self.ask("search threads", "POST", "/threads/search", {"metadata": {"pinned": True}})
        self.ask("copy thread", "POST", f"{thread}/copy")
        self.ask("save a file as a string", "POST", f"{thread}/state", {"values": {"files": {"/a.txt": "text"}}})
        self.outcome("save a file as a string", thread)
        self.ask("delete thread", "DELETE", thread)

        thread = self.paused_thread()
        files = {"/a.txt": {"content": "text", "encoding": "utf-8"}}
        self.ask("save while paused", "POST", f"{thread}/state", {"values": {"files": files}})
        self.outcome("save while paused", thread)
        for name, request in {
            "new message while paused": say("Hello."),
            "goto the end": {"assistant_id": AGENT, "command": {"goto": "__end__", "update": None}},
        }.items():
            thread = self.paused_thread()
            self.http.post(f"{thread}/runs/wait", json=request)
            self.outcome(name, thread)

    def busy(self) -> None:
        thread = self.new_thread()
        run = f"{thread}/runs/" + self.ask("new run", "POST", f"{thread}/runs", say("Stall."))["run_id"]
        while self.http.get(f"{thread}/state").json()["next"] != ["model"]:
            time.sleep(0.1)
        self.ask("reject on a busy thread", "POST", f"{thread}/runs", say("Hello.", multitask_strategy="reject"))
        self.ask("update a busy thread", "POST", f"{thread}/state", {"values": {"todos": []}})
        self.ask("cancel", "POST", f"{run}/cancel?wait=1")
        self.outcome("cancel", thread)
        self.ask("cancel again", "POST", f"{run}/cancel")

    def mistakes(self) -> None:
        for name, answer in {
            "resume with a bare list": [{"type": "approve"}],
            "resume with too many decisions": {"decisions": [{"type": "approve"}] * 2},
            "resume with an unknown id": {"0" * 32: APPROVE},
        }.items():
            thread = self.paused_thread()
            self.ask(name, "POST", f"{thread}/runs/stream", resume(answer))
            self.outcome(name, thread)
            self.http.post(f"{thread}/runs/wait", json=resume(APPROVE))
            self.outcome(f"{name}, then a good resume", thread)

        thread, nowhere = self.new_thread(), f"/threads/{uuid.uuid4()}"
        self.ask("unknown thread", "GET", nowhere)
        self.ask("run on an unknown thread", "POST", f"{nowhere}/runs", say("Hello."))
        self.ask("run of an unknown assistant", "POST", f"{thread}/runs", say("Hello.", assistant_id="nobody"))
        self.ask("unknown run", "GET", f"{thread}/runs/{uuid.uuid4()}")
        self.ask("thread id in use", "POST", "/threads", {"thread_id": thread.removeprefix("/threads/")})
        self.ask("invalid field", "POST", f"{thread}/runs", say("Hello.", multitask_strategy="later"))
        self.ask("invalid JSON", "POST", "/threads", content=b"{", headers={"Content-Type": "application/json"})
        self.ask("missing store item", "GET", "/store/items?namespace=fields&key=none")

    def catalog(self) -> None:
        self.ask("info", "GET", "/info")
        self.ask("search assistants", "POST", "/assistants/search", {"graph_id": AGENT})
        item = {"namespace": ["fields"], "key": "KASE"}
        self.ask("put store item", "PUT", "/store/items", {**item, "value": {"feet": 7838}})
        self.ask("get store item", "GET", "/store/items?namespace=fields&key=KASE")
        self.ask("search store items", "POST", "/store/items/search", {"namespace_prefix": ["fields"]})
        self.ask("delete store item", "DELETE", "/store/items", item)
        cron = self.ask("new cron", "POST", "/runs/crons", say("Hello.", schedule="0 6 29 2 *"))
        self.ask("search crons", "POST", "/runs/crons/search", {})
        self.ask("delete cron", "DELETE", f"/runs/crons/{cron['cron_id']}")
