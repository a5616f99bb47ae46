"""The controller: plans, sweeps, decoding, tables and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lab.api.lab import Lab
    from lab.data.dataset import CaptureDataset
    from lab.errors import LabError
    from lab.keys.register import register
    from lab.keys.verify import verify
    from lab.methods import EmbeddingMethod, Method, load_method
    from lab.plan import Plan

__all__ = [
    "CaptureDataset", "EmbeddingMethod", "Lab", "LabError", "Method", "Plan", "load_method",
    "register", "verify",
]  # fmt: skip

_MODULES = {
    "CaptureDataset": "data.dataset",
    "EmbeddingMethod": "methods",
    "Lab": "api.lab",
    "LabError": "errors",
    "Method": "methods",
    "Plan": "plan",
    "load_method": "methods",
    "register": "keys.register",
    "verify": "keys.verify",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and the agent start without torch.
    if name not in _MODULES:
        raise AttributeError(f"module 'lab' has no attribute {name!r}")
    return getattr(importlib.import_module(f"lab.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
