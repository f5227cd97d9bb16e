import asyncio
from contextlib import closing

import httpx
import pytest
from langchain_core.messages import AIMessageChunk, HumanMessage, convert_to_messages
from langgraph_sdk import errors, get_client

AGENT = "desk"
NOTE, REPORT = "/notes/kase.md", "/reports/kase.md"
COUNT = "one two three four five six seven eight"
APPROVE = {"decisions": [{"type": "approve"}]}


def say(content):
    return {"messages": [{"role": "user", "content": content}]}


def texts(values):
    return [message["content"] for message in values["messages"] if message["type"] != "system"]


def contents(values):
    return {path: file["content"] for path, file in values["files"].items()}


def asked(values):
    [interrupt] = values["__interrupt__"]
    return [request["args"]["file_path"] for request in interrupt["value"]["action_requests"]]


def run(client, thread, prompt, **options):
    return client.runs.wait(thread, AGENT, input=say(prompt), **options)


def resume(client, thread, answer):
    return client.runs.wait(thread, AGENT, command={"resume": answer})


def until_first_word(client, thread, prompt, **options):
    """Starts a run, hangs up after its first word, and returns the run's id and that word's frame."""
    stream = client.runs.stream(thread, AGENT, input=say(prompt), stream_mode="messages-tuple", **options)
    with closing(stream):
        return next(stream).data["run_id"], next(stream)


@pytest.mark.parametrize(
    ("decision", "report", "last_word"),
    [
        ({"type": "approve"}, "KASE is high.\n", "Done."),
        (
            {
                "type": "edit",
                "edited_action": {"name": "write_file", "args": {"file_path": REPORT, "content": "Mine."}},
            },
            "Mine.",
            "Done.",
        ),
        ({"type": "reject", "message": "Too short."}, None, "Not filed."),
        ({"type": "respond", "message": "It went by radio."}, None, "Done."),
    ],
    ids=["approve", "edit", "reject", "respond"],
)
def test_dispatch(client, thread, decision, report, last_word):
    states = [part.data for part in client.runs.stream(thread, AGENT, input=say("Dispatch.")) if part.event == "values"]
    assert asked(states[-1]) == [REPORT]
    assert list(states[-1]["files"]) == [NOTE]
    assert client.threads.get_state(thread)["interrupts"] == states[-1]["__interrupt__"]
    assert client.threads.get(thread)["status"] == "interrupted"

    values = resume(client, thread, {"decisions": [decision]})
    assert contents(values).get(REPORT) == report
    assert texts(values)[-1] == last_word
    assert client.threads.get(thread)["status"] == "idle"


def test_bad_and_stale_resumes_leave_the_thread_paused(client, thread):
    first = run(client, thread, "One after another.")["__interrupt__"][0]["id"]
    with pytest.raises(httpx.HTTPStatusError, match=r"(?s)422.*decisions"):
        resume(client, thread, [{"type": "approve"}])
    assert asked(resume(client, thread, {first: APPROVE})) == ["/reports/second.md"]
    with pytest.raises(httpx.HTTPStatusError, match=r"error '(409|422)"):
        resume(client, thread, {first: APPROVE})
    assert list(client.threads.get_state(thread)["values"]["files"]) == ["/reports/first.md"]


def test_a_pause_survives_a_crash(server, client, thread):
    run(client, thread, "Dispatch.")
    server.kill()
    server.start()
    with server.connect() as again:
        assert REPORT in resume(again, thread, APPROVE)["files"]


def test_every_mount_shows_in_values(server, client, thread):
    written = {"/scratch.txt": "in state", "/project/out.txt": "on disk", "/shared/out.txt": "in the store"}
    assert contents(run(client, thread, "Write on every mount.")) == written
    assert (server.folder / "project/out.txt").read_text() == "on disk"


def test_langchain_sends_and_reads_the_messages(client, thread):
    modes = ["messages-tuple", "values"]
    parts = list(client.runs.stream(thread, AGENT, input={"messages": [HumanMessage("Dispatch.")]}, stream_mode=modes))
    messages = convert_to_messages([part.data for part in parts if part.event == "values"][-1]["messages"])
    assert [message.type for message in messages] == ["human", "ai", "tool", "ai", "tool", "ai"]

    reply = messages[1]
    first, *rest = (
        AIMessageChunk(**part.data[0]) for part in parts if part.event == "messages" and part.data[0]["id"] == reply.id
    )
    joined = first + rest
    assert (joined.content, joined.tool_calls) == ("First a plan.", reply.tool_calls)


def test_a_subagents_approval(client, thread):
    parts = client.runs.stream(thread, AGENT, input=say("Have a clerk file it."), stream_subgraphs=True, version="v2")
    child, root = (part for part in parts if part["type"] == "values" and part["interrupts"])
    assert (child["ns"][0].split(":")[0], root["ns"]) == ("tools", [])
    assert contents(resume(client, thread, APPROVE)) == {"/reports/plan.md": "direct"}


def test_rejoin(client, thread):
    run_id, word = until_first_word(client, thread, "Count.", stream_resumable=True)
    rest = client.runs.join_stream(thread, run_id, last_event_id=word.id)
    assert "".join(part.data[0]["content"] for part in [word, *rest] if part.event == "messages") == COUNT


def test_a_threads_stream_follows_successive_runs(client, thread):
    for prompt in ["Hello.", "Count."]:
        list(client.runs.stream(thread, AGENT, input=say(prompt), stream_resumable=True))
    replies = {}
    for part in client.threads.join_stream(thread, last_event_id="-"):
        if part.event == "values" and part.data["messages"][-1]["type"] == "ai":
            replies[texts(part.data)[-1]] = None
        if COUNT in replies:
            break
    assert list(replies) == ["Roger.", COUNT]


def test_a_busy_thread(client, thread):
    first, _ = until_first_word(client, thread, "Stall.")
    with pytest.raises(errors.ConflictError):
        client.runs.create(thread, AGENT, input=say("Hello."), multitask_strategy="reject")
    queued = client.runs.create(thread, AGENT, input=say("Count."), multitask_strategy="enqueue")["run_id"]
    client.runs.cancel_many(thread_id=thread, run_ids=[queued])
    assert client.runs.get(thread, first)["status"] == "running"
    assert texts(run(client, thread, "Hello.", multitask_strategy="rollback")) == ["Hello.", "Roger."]


def test_branching(client, thread):
    run(client, thread, "Hello.")
    fork = client.threads.get_state(thread)["checkpoint"]
    run(client, thread, "Dispatch.")
    values = run(client, thread, "Count.", checkpoint=fork)
    assert (texts(values), values["files"]) == (["Hello.", "Roger.", "Count.", COUNT], {})
    [older] = client.threads.get_history(thread, before=fork, limit=1)
    assert older["checkpoint"] == client.threads.get_state(thread, fork)["parent_checkpoint"]


def test_threads(client):
    metadata = {"base": "KASE"}
    thread = client.threads.create(metadata=metadata, graph_id=AGENT)["thread_id"]
    client.threads.update_state(thread, {"files": {NOTE: "Brought along."}})
    assert "Brought along." in texts(run(client, thread, "Read the note."))[-2]
    client.threads.copy(thread)
    found = client.threads.search(metadata=metadata, select=["thread_id", "values"])
    assert [contents(each["values"]) for each in found] == [{NOTE: "Brought along."}] * 2
    client.threads.prune([thread])
    with pytest.raises(errors.NotFoundError):
        client.threads.get(thread)
    assert client.threads.count(metadata=metadata) == 1


def test_assistants(client):
    assistant = client.assistants.create(AGENT, name="day shift")["assistant_id"]
    assert client.assistants.update(assistant, name="night shift")["version"] == 2
    assert [each["version"] for each in client.assistants.get_versions(assistant)] == [2, 1]
    assert client.assistants.set_latest(assistant, 1)["name"] == "day shift"
    assert texts(client.runs.wait(None, assistant, input=say("Hello."))) == ["Hello.", "Roger."]
    client.assistants.delete(assistant)
    assert [each["name"] for each in client.assistants.search()] == [AGENT]


def test_store(client):
    client.store.put_item(["fields", "us"], "KASE", {"feet": 7838})
    client.store.put_item(["fields", "us"], "KJFK", {"feet": 13})
    assert client.store.get_item(["fields", "us"], "KASE")["value"] == {"feet": 7838}
    high = client.store.search_items(["fields"], filter={"feet": {"$gt": 5000}})
    assert [item["key"] for item in high["items"]] == ["KASE"]
    assert client.store.list_namespaces(prefix=["fields"]) == {"namespaces": [["fields", "us"]]}
    client.store.delete_item(["fields", "us"], "KASE")
    assert [item["key"] for item in client.store.search_items(["fields"])["items"]] == ["KJFK"]


def test_crons(client, thread):
    cron = client.crons.create_for_thread(thread, AGENT, schedule="0 6 29 2 *", input=say("Count."))["cron_id"]
    client.crons.update(cron, schedule="30 7 29 2 *")
    [found] = client.crons.search(thread_id=thread)
    assert (found["cron_id"], found["next_run_date"][4:19]) == (cron, "-02-29T07:30:00")
    client.crons.delete(cron)
    assert client.crons.count() == 0


def test_the_async_client_runs_threads_side_by_side(server):
    async def dispatch(client):
        thread = (await client.threads.create())["thread_id"]
        async for _ in client.runs.stream(thread, AGENT, input=say("Dispatch.")):
            pass
        return list((await resume(client, thread, APPROVE))["files"])

    async def main():
        async with get_client(url=server.url, api_key=None, timeout=30) as client:
            return await asyncio.gather(*(dispatch(client) for _ in range(5)))

    assert asyncio.run(main()) == [[NOTE, REPORT]] * 5


def test_api_key(locked_server):
    for key in [None, "wrong"]:
        with locked_server.connect(key) as client, pytest.raises(errors.AuthenticationError):
            client.threads.create()
    with locked_server.connect(locked_server.env["PADDOCK_API_KEY"]) as client:
        assert texts(run(client, None, "Hello.")) == ["Hello.", "Roger."]
