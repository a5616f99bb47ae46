"""The photos: read, locate, rectify, store and catalog."""

import importlib
from typing import TYPE_CHECKING, Any

from captures.errors import CapturesError

if TYPE_CHECKING:
    from captures.catalog import Catalog
    from captures.photo import Photo, read_photo

__all__ = ["CapturesError", "Catalog", "Photo", "read_photo"]

_MODULES = {"Catalog": "catalog", "Photo": "photo", "read_photo": "photo"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and the agent start without OpenCV.
    if name not in _MODULES:
        raise AttributeError(f"module 'captures' has no attribute {name!r}")
    return getattr(importlib.import_module(f"captures.{_MODULES[name]}"), name)
