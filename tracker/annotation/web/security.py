"""Restricts the server to its own page."""

import secrets
from http import HTTPStatus

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Paths with this prefix require the token.
API_PREFIX = "/api"
TOKEN_BYTES = 24
MAX_REQUEST_BYTES = 65536
# The body of a request whose path has this suffix is a file.
UPLOAD_PATH_SUFFIX = "/import"
MAX_UPLOAD_BYTES = 2 * 10**9
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def generate_token() -> str:
    return secrets.token_urlsafe(TOKEN_BYTES)


def make_error_response(message: str, status: int) -> Response:
    """Return the response whose `message` the page displays."""
    return JSONResponse({"error": message}, status)


class SecurityMiddleware:
    """Rejects other web pages, which can send requests to loopback, by DNS rebinding even as the same origin."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token.encode()
        self._allowed_hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        handler = self._reject_request(scope) or self._app
        await handler(scope, receive, send_with_headers)

    def _reject_request(self, scope: Scope) -> Response | None:
        """Return the error response, or None if the request is allowed."""
        headers = Headers(scope=scope)
        host = headers.get("host")
        expected_origin = f"http://{host}"
        if host not in self._allowed_hosts or headers.get("origin", expected_origin) != expected_origin:
            return make_error_response("This server accepts requests only from its own page.", HTTPStatus.FORBIDDEN)

        has_token = secrets.compare_digest(headers.get("x-token", "").encode(), self._token)
        if scope["path"].startswith(f"{API_PREFIX}/") and not has_token:
            message = "Open the link that siamfc annotate printed; this one is not valid."
            return make_error_response(message, HTTPStatus.FORBIDDEN)

        content_length = headers.get("content-length", "0")
        has_known_length = "transfer-encoding" not in headers and content_length.isdecimal()
        max_bytes = MAX_UPLOAD_BYTES if has_token and scope["path"].endswith(UPLOAD_PATH_SUFFIX) else MAX_REQUEST_BYTES
        if not has_known_length or int(content_length) > max_bytes:
            return make_error_response(f"The request is over {max_bytes:,} bytes.", HTTPStatus.CONTENT_TOO_LARGE)
        return None
