"""Disables the usage reporting of dependencies. `siamfc/__init__.py` imports this module before any other."""

import os

# ONNX Runtime reads its variable once, at import; without it, it writes a device id and uploads events.
# Worker processes inherit the variables. A user opts in by setting one to 0.
for variable in ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"):
    if not os.environ.get(variable):
        os.environ[variable] = "1"
