import json
import socket
import threading
from http.client import HTTPConnection
from typing import NamedTuple
from uuid import uuid4

import pytest
import uvicorn

from siamfc import MultiTracker
from siamfc.annotation import Workspace
from siamfc.annotation.web.server import create_app
from siamfc.annotation.web.session import WorkspaceSession

TOKEN = "test-token"


class HttpResponse(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes

    def parse_json(self):
        return json.loads(self.body)


class ApiClient(NamedTuple):
    """Sends requests as the page does, except for the `headers` that a test overrides."""

    port: int

    def send_request(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port)
        default_headers = {"X-Token": TOKEN, "Content-Type": "application/json"}
        connection.request(method, path, body, default_headers | (headers or {}))
        response = connection.getresponse()
        result = HttpResponse(response.status, dict(response.headers), response.read())
        connection.close()
        return result

    def post_json(self, route, **fields):
        return self.send_request("POST", f"/api/videos/0/{route}", json.dumps(fields))

    def post_edit(self, revision, edit_id=None, project_path=None, **edit):
        project_path = project_path or self.post_json("state").parse_json()["path"]
        edit_id = edit_id or str(uuid4())
        return self.post_json("edit", editId=edit_id, projectPath=project_path, revision=revision, edit=edit)


@pytest.fixture(scope="session")
def running_server():
    """One server for all tests, because uvicorn takes 0.2 s to stop. Yields its app and port."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        _, port = listener.getsockname()
        app = create_app(None, port, TOKEN)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, lifespan="off", ws="none"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield app, port
        server.should_exit = True
        thread.join()


@pytest.fixture
def session(running_server, video):
    app, _ = running_server
    with WorkspaceSession(Workspace([video]), MultiTracker) as app.state.session:
        yield app.state.session


@pytest.fixture
def project(session):
    """The instance that the server uses."""
    with session.use_project(0) as project_session:
        yield project_session.project


@pytest.fixture
def client(running_server, session):
    return ApiClient(running_server[1])


@pytest.fixture
def open_page(client, project, open_tab):
    """A function that opens the video's page in a new tab, and waits until its objects are tracked."""

    def open_tracked_page():
        tab = open_tab(f"http://127.0.0.1:{client.port}/#{TOKEN}")
        tab.wait_until_tracked()
        return tab

    return open_tracked_page
