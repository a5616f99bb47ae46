"""Calling a function in a short-lived process, because some libraries abort or hang."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from rigs.errors import DeviceError, DeviceTimeout

_CHILD = (
    "import importlib, json, sys;"
    "answer = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])();"
    "print('\\n' + json.dumps(answer))"
)


def probe(module: str, function: str, timeout_s: float = 30.0) -> Any:
    """Return the function's JSON result. If it fails, raise with the child's error message."""
    paths = [os.environ.get("PYTHONPATH"), str(Path(__file__).parents[1])]
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD, module, function],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=timeout_s,
        )
    except subprocess.TimeoutExpired:
        raise DeviceTimeout(f"no answer within {timeout_s:g} s") from None
    try:
        return json.loads(child.stdout.splitlines()[-1])
    except (IndexError, ValueError):
        lines = child.stderr.strip().splitlines() or [f"exit status {child.returncode}"]
        reason = lines[-1] if "Traceback" in child.stderr else lines[0]
        raise DeviceError(reason.strip()[:300]) from None
