"""Runs `paddock serve` on a copy of testdata."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from langgraph_sdk import get_sync_client
from langgraph_sdk.client import SyncLangGraphClient

# The SDK takes keys and tracing settings from these variables.
for name in [name for name in os.environ if re.match("LANG(CHAIN|GRAPH|SMITH)_", name)]:
    del os.environ[name]


class Server:
    def __init__(self, folder: Path, **env: str) -> None:
        shutil.copytree(Path(__file__).parents[1] / "testdata", folder, dirs_exist_ok=True)
        self.folder = folder
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), **env}
        self.url = "http://127.0.0.1:0"

    def start(self) -> None:
        """Starts the server, on the same port if it has run before."""
        command = [os.environ.get("PADDOCK_BIN", "paddock"), "serve", "--data", "data"]
        command += ["--addr", self.url.removeprefix("http://")]
        log = self.folder / "server.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=output, stderr=output)
        while not (found := re.search(r"(http://127\.0\.0\.1:\d+)\D", log.read_text())):
            assert self.process.poll() is None, f"the server did not start:\n{log.read_text()}"
            time.sleep(0.01)
        self.url = found[1]

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def connect(self, api_key: str | None = None) -> SyncLangGraphClient:
        return get_sync_client(url=self.url, api_key=api_key, timeout=30)


@pytest.fixture(scope="module")
def server(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Server]:
    running = Server(tmp_path_factory.mktemp("server"))
    running.start()
    yield running
    running.kill()


@pytest.fixture
def locked_server(tmp_path: Path) -> Iterator[Server]:
    running = Server(tmp_path, PADDOCK_API_KEY=os.urandom(16).hex())
    running.start()
    yield running
    running.kill()


@pytest.fixture
def client(server: Server) -> Iterator[SyncLangGraphClient]:
    with server.connect() as connected:
        yield connected


@pytest.fixture
def thread(client: SyncLangGraphClient) -> str:
    return client.threads.create()["thread_id"]
