"""The NiMark watermark: tensors in, bits out."""

import importlib
from typing import TYPE_CHECKING, Any

from nimark.errors import NimarkError

if TYPE_CHECKING:
    from nimark.checkpoint import load, save
    from nimark.devices import pick_device
    from nimark.model import Model

__all__ = ["Model", "NimarkError", "load", "pick_device", "save"]

_MODULES = {"Model": "model", "load": "checkpoint", "pick_device": "devices", "save": "checkpoint"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that errors, headers and key files need no torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'nimark' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nimark.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
