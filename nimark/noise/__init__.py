"""Noise layers: what training does to a cover in place of a screen and a camera."""

import importlib
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from nimark.errors import NimarkError
from nimark.noise.published import paper, pimog, ssds_style, stegastamp
from nimark.noise.screen import screen

NoiseLayer = Callable[[Tensor, torch.Generator], Tensor]
"""Square RGB (N, 3, S, S) in [0, 1] to the same. All chance comes from the CPU generator."""

LAYERS: dict[str, NoiseLayer] = {
    "paper": paper,
    "stegastamp": stegastamp,
    "pimog": pimog,
    "ssds-style": ssds_style,
    "screen": screen,
}

__all__ = ["LAYERS", "NoiseLayer", "noise_layer"]


def noise_layer(name: str) -> NoiseLayer:
    """A layer by its name, or a fitted one by the path of its file."""
    if name in LAYERS:
        return LAYERS[name]
    if not name.endswith(".safetensors"):
        raise NimarkError(
            f"Unknown noise layer {name!r}. Choose {', '.join(LAYERS)}, "
            "or the .safetensors file of a fitted layer."
        )
    if not Path(name).is_file():
        raise NimarkError(f"{name}: no such noise layer file. Check the path.")
    layer: NoiseLayer = importlib.import_module("nimark.noise.fitted").load_fitted(Path(name))
    return layer
