"""The controller: plans, sweeps, decoding, tables and the command line."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lab.data.dataset import CaptureDataset
    from lab.errors import LabError
    from lab.methods import EmbeddingMethod, Method, load_method

__all__ = ["CaptureDataset", "EmbeddingMethod", "LabError", "Method", "load_method"]

_HOMES = {"CaptureDataset": "lab.data.dataset", "LabError": "lab.errors"}


def __getattr__(name: str) -> Any:
    # On first use, so that `--help` and the agent start without torch.
    if name not in __all__:
        raise AttributeError(f"module 'lab' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES.get(name, "lab.methods")), name)
