"""Reads HTTP Live Streaming through urllib, because FFmpeg does not apply `ca_file` to a playlist's segments."""

import ssl
from http.client import HTTPResponse
from urllib import request
from urllib.error import URLError
from urllib.parse import unquote, urlsplit

import av
from av.container import InputContainer


def open_playlist(url: str, certificate_path: str, options: dict[str, str], timeout_seconds: float) -> InputContainer:
    """Open the playlist at `url`. This and later reads may raise `OSError` or `HTTPException`."""
    parts = urlsplit(url)
    # urllib does not parse credentials in a URL.
    host = parts.netloc.rpartition("@")[2]
    passwords = request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username:
        passwords.add_password(None, f"https://{host}/", unquote(parts.username), unquote(parts.password or ""))
    opener = request.build_opener(
        request.HTTPSHandler(context=ssl.create_default_context(cafile=certificate_path)),
        request.HTTPBasicAuthHandler(passwords),
        request.HTTPCookieProcessor(),
    )

    def open_url(resource_url: str, _flags: int, resource_options: dict[str, str]) -> HTTPResponse:
        # urllib would also open local files.
        if urlsplit(resource_url).scheme not in ("http", "https"):
            raise URLError("its playlist has a segment that is encrypted, or is not on HTTP")
        headers = {}
        if end_offset := resource_options.get("end_offset"):
            headers["Range"] = f"bytes={resource_options['offset']}-{int(end_offset) - 1}"
        return opener.open(request.Request(resource_url, headers=headers), timeout=timeout_seconds)

    # The segments' URLs are relative to the playlist's after any redirection.
    with open_url(parts._replace(netloc=host).geturl(), 0, {}) as response:
        playlist_url = response.url
    # Only FFmpeg's own connections can be reused.
    playlist_options = options | {"http_persistent": "0"}
    return av.open(playlist_url, options=playlist_options, timeout=timeout_seconds, io_open=open_url)
