"""The versions that a run records."""

import platform
from importlib.metadata import PackageNotFoundError, version
from typing import Any

_PACKAGES = ("nimark-lab", "torch", "numpy", "opencv-python-headless", "pillow")


def versions() -> dict[str, Any]:
    installed = {package: _version(package) for package in _PACKAGES}
    return {"python": platform.python_version(), "system": platform.platform(), **installed}


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None
