"""Plays one scenario on Deep Agents under `langgraph dev` and on Paddock, and prints how the answers differ."""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
from fields import differences, fields_of
from scenario import AGENT, Scenario

HERE = Path(__file__).resolve().parent
# The servers get no other variables, so they find no key either.
QUIET = {"LANGSMITH_TRACING": "false", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command: list[str | Path], port: int, folder: Path) -> Iterator[httpx.Client]:
    log = folder / "server.log"
    with (
        log.open("w") as output,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http,
    ):
        process = subprocess.Popen(command, cwd=folder, env=QUIET | {"HOME": str(folder)}, stdout=output, stderr=output)
        try:
            while not is_up(http):
                if process.poll() is not None:
                    sys.exit(f"{command[0]} did not start:\n{log.read_text()}")
                time.sleep(0.2)
            yield http
        finally:
            process.kill()
            process.wait()


def is_up(http: httpx.Client) -> bool:
    try:
        return http.get("/ok").is_success
    except httpx.ConnectError:
        return False


def play_on_paddock(folder: Path) -> dict[str, list[Any]]:
    subprocess.run(["go", "build", "-o", folder / "desk", "./desk"], cwd=HERE, check=True)
    port = free_port()
    with serving([folder / "desk", f"127.0.0.1:{port}", folder], port, folder) as http:
        return Scenario(http).play()


def play_on_python(folder: Path) -> dict[str, list[Any]]:
    config = {"dependencies": ["."], "graphs": {AGENT: f"{HERE / 'agent.py'}:graph"}}
    (folder / "langgraph.json").write_text(json.dumps(config))
    port = free_port()
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    with serving([*command, "--host", "127.0.0.1", "--port", str(port)], port, folder) as http:
        return Scenario(http).play()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", type=Path, metavar="FILE", help="also write both sides' answers there, as JSON")
    save = parser.parse_args().save
    with tempfile.TemporaryDirectory() as folder:
        ours = play_on_paddock(Path(folder))  # first, since it writes the scripts
        theirs = play_on_python(Path(folder))
    if save:
        save.write_text(json.dumps({"python": theirs, "paddock": ours}))
    print("- only in Python\n+ only in Paddock\n", *differences(fields_of(theirs), fields_of(ours)), sep="\n")


if __name__ == "__main__":
    main()
