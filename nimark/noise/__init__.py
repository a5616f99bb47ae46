"""Noise layers: differentiable simulations of a screen and a camera, for training."""

from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor

from nimark.errors import NimarkError
from nimark.noise.fitted import FittedNoise, load_fitted
from nimark.noise.published import paper, pimog, ssds_style, stegastamp
from nimark.noise.screen import screen

NoiseLayer = Callable[[Tensor, torch.Generator], Tensor]
"""Square RGB (N, 3, S, S) in [0, 1] to the same. The CPU generator seeds all random numbers."""

LAYERS: dict[str, NoiseLayer] = {
    "paper": paper,
    "stegastamp": stegastamp,
    "pimog": pimog,
    "ssds-style": ssds_style,
    "screen": screen,
}

__all__ = ["LAYERS", "NoiseLayer", "noise_layer"]


def noise_layer(name: str) -> NoiseLayer:
    """Return a layer by its name, or a fitted layer by the path of its file."""
    if name in LAYERS:
        return LAYERS[name]
    if not name.endswith(".safetensors"):
        raise NimarkError(
            f"Unknown noise layer {name!r}. Choose {', '.join(LAYERS)}, "
            "or the .safetensors file of a fitted layer."
        )
    if not Path(name).is_file():
        raise NimarkError(f"{name}: no such noise layer file. Check the path.")
    return load_fitted(Path(name))


def fitted_layers(noise: Iterable[str]) -> dict[str, FittedNoise]:
    """Load those of a recipe's noise layers that are files. The keys are their paths."""
    return {name: load_fitted(Path(name)) for name in dict.fromkeys(noise) if name not in LAYERS}
