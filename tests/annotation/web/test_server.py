import signal
import subprocess
import sys
from urllib.parse import urljoin
from urllib.request import ProxyHandler, build_opener

import pytest

# The server needs its own process, because Playwright keeps an event loop running in this one's main thread.
SERVER_SCRIPT = """
import mimetypes, signal, sys
from siamfc import MultiTracker
from siamfc.annotation import Workspace
from siamfc.annotation.web.server import serve_workspace

# The tests may run under nohup.
signal.signal(signal.SIGHUP, signal.SIG_DFL)
# As some programs do in the Windows registry.
mimetypes.add_type("text/plain", ".js")
serve_workspace(Workspace([sys.argv[1]]), MultiTracker, 0, False, lambda url: print(url, flush=True))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="requires SIGHUP")
def test_server_overrides_registered_media_types_and_stops_on_sighup(video):
    command = [sys.executable, "-c", SERVER_SCRIPT, video]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            with build_opener(ProxyHandler({})).open(urljoin(url, "main.js")) as response:
                assert response.headers.get_content_type() == "text/javascript"
        finally:
            process.send_signal(signal.SIGHUP)
    assert process.returncode == 0
