"""The paper's nine moment baselines, each as reconstructed and in a fair form."""

from nimark.baselines.baseline import NAMES, Baseline, load

__all__ = ["NAMES", "Baseline", "load"]
