"""Serves the annotation page on loopback, to the holder of a token."""

import logging
import mimetypes
import socket
import sys
import threading
import webbrowser
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles

from siamfc.annotation import Workspace
from siamfc.annotation.propagation import TrackerFactory
from siamfc.annotation.store import ConflictError
from siamfc.annotation.web.routes import api_router, download_router, video_router
from siamfc.annotation.web.security import SecurityMiddleware, generate_token, make_error_response
from siamfc.annotation.web.session import WorkspaceSession
from siamfc.errors import InputError
from siamfc.system.interrupts import defer_interrupt
from siamfc.visualization.window import has_display

logger = logging.getLogger(__name__)

LOOPBACK_ADDRESS = "127.0.0.1"
STATIC_DIRECTORY = Path(__file__).parent / "static"
# A request waits this long for the GIL each time the tracking thread holds it. Python's default is 5 ms.
THREAD_SWITCH_INTERVAL_SECONDS = 0.001
# Python reads these from the Windows registry, where they may be text/plain, which browsers refuse to run or apply.
STATIC_MEDIA_TYPES = {".css": "text/css", ".html": "text/html", ".js": "text/javascript"}


class _InterruptibleServer(uvicorn.Server):
    """Also stops when `interrupted` is set, because uvicorn does not handle SIGHUP."""

    def __init__(self, config: uvicorn.Config, interrupted: threading.Event) -> None:
        super().__init__(config)
        self._interrupted = interrupted

    async def on_tick(self, counter: int) -> bool:
        return await super().on_tick(counter) or self._interrupted.is_set()


def create_app(session: WorkspaceSession, port: int, token: str) -> FastAPI:
    app = FastAPI(
        # Without a schema, FastAPI also serves no documentation pages.
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.session = session
    app.add_middleware(SecurityMiddleware, port=port, token=token)
    # Any other exception is a bug. The server logs its traceback and responds with status 500.
    app.add_exception_handler(RequestValidationError, _handle_invalid_request)
    app.add_exception_handler(InputError, _handle_user_error)
    app.add_exception_handler(OSError, _handle_user_error)
    app.include_router(api_router)
    app.include_router(video_router)
    app.include_router(download_router)
    for suffix, media_type in STATIC_MEDIA_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/", StaticFiles(directory=STATIC_DIRECTORY, html=True))
    return app


async def _handle_invalid_request(_request: Request, error: Exception) -> Response:
    assert isinstance(error, RequestValidationError)
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"]))
    return make_error_response(f"The request is malformed: {location}: {first_error['msg']}.", HTTPStatus.BAD_REQUEST)


async def _handle_user_error(_request: Request, error: Exception) -> Response:
    status = HTTPStatus.CONFLICT if isinstance(error, ConflictError) else HTTPStatus.BAD_REQUEST
    return make_error_response(str(error), status)


def serve_workspace(
    workspace: Workspace,
    create_tracker: TrackerFactory,
    port: int,
    open_browser: bool,
    on_listening: Callable[[str], None],
) -> None:
    """Serve the page until SIGINT, SIGTERM or SIGHUP.

    Args:
        workspace: The videos to annotate.
        create_tracker: Returns a new tracker for the background thread.
        port: The port on 127.0.0.1, or 0 for any free one.
        open_browser: Whether to open the page in the default browser, if there is a display.
        on_listening: Called with the page's URL, which includes the token.

    Raises:
        InputError: If the port is unavailable, or if the workspace's only video cannot be opened.
    """
    with (
        _open_listener(port) as listener,
        WorkspaceSession(workspace, create_tracker) as session,
        defer_interrupt() as interrupted,
    ):
        if len(workspace.entries) == 1:
            # With several videos, the page reports one that cannot be opened, and the others stay usable.
            with session.use_project(0) as project_session:
                saved_location = str(project_session.project.path)
        else:
            saved_location = "its video's project file"
        _, port = listener.getsockname()
        token = generate_token()
        config = uvicorn.Config(create_app(session, port, token), log_level="error", lifespan="off", ws="none")
        # A browser does not send the fragment, so the token appears in no log.
        url = f"http://{LOOPBACK_ADDRESS}:{port}/#{token}"
        on_listening(url)
        logger.info("Open that link. Every edit is saved in %s. Ctrl-C stops the server.", saved_location)
        if open_browser and has_display():
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

        previous_interval = sys.getswitchinterval()
        sys.setswitchinterval(THREAD_SWITCH_INTERVAL_SECONDS)
        try:
            _InterruptibleServer(config, interrupted).run([listener])
        finally:
            sys.setswitchinterval(previous_interval)


def _open_listener(port: int) -> socket.socket:
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port} ({error.strerror}). Omit --port to use a free one.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
