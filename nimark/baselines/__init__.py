"""The paper's nine moment baselines, each as reconstructed and in a fair form."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nimark.baselines.baseline import Baseline, load

__all__ = ["NAMES", "Baseline", "load"]

FAMILIES = ("rhfm", "efm", "pcet", "bfm", "fjfm", "gpcet", "fjfmr", "gpcetr", "grhfmr")
NAMES = (*FAMILIES, *(f"{family}-fair" for family in FAMILIES))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the names need no torch.
    if name not in __all__:
        raise AttributeError(f"module 'nimark.baselines' has no attribute {name!r}")
    return getattr(importlib.import_module("nimark.baselines.baseline"), name)
