"""A noise layer fitted to captures: it applies their measured distortions to new covers.

It is our stand-in for S2R, with which it shares only the idea of learning noise from photos.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import ConfigDict, Field, JsonValue
from torch import Tensor

from nimark.errors import NimarkError
from nimark.info import Info
from nimark.noise.distortion import SHAPES, apply_tone, distort, draw_residue, measure_residue
from nimark.noise.effects import Draws
from nimark.pictures import as_float, check_pictures
from nimark.recipe import Frozen
from nimark.tensor_files import read_tensors, write_tensors

_KIND = "noise layer"
_STEPS = 100
_PIXELS_AT_ONCE = 16 * 64 * 64
_LEARNING_RATE = 0.1
# The typical size of each parameter. It scales both the steps and the L2 penalty.
_SCALES = {"shift": 0.01, "gain": 0.05, "glare": 0.03, "colour": 0.2, "tone": 0.1, "detail": 0.3}
# A page of text has two levels and no colour. The penalty keeps what a cover cannot show at zero.
_L2_WEIGHT = 2e-3
# Even so, a curve fitted to pale covers could crush the shadows of others, so it must keep rising
# and stay above black.
_MIN_SLOPE = 0.3
# Each group is drawn from a capture of its own, so that N captures give N³ distortions.
_GROUPS = (("shift",), ("gain", "glare"), ("colour", "tone", "detail", "residue"))


class Origin(Frozen):
    """What a layer was fitted to."""

    model_config = ConfigDict(extra="ignore")

    simulated: bool
    captures: tuple[str, ...] = Field(repr=False)
    seen_covers: tuple[str, ...] = Field(repr=False)
    runs: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class FittedNoise:
    """A `NoiseLayer`. `parameters` has a row for each capture."""

    parameters: Mapping[str, Tensor]
    origin: Origin
    _by_device: dict[torch.device, dict[str, Tensor]] = field(
        default_factory=dict, init=False, repr=False
    )

    @property
    def hash(self) -> str:
        digest = hashlib.sha256(json.dumps(self.origin.model_dump(), sort_keys=True).encode())
        for name in sorted(self.parameters):
            digest.update(self.parameters[name].contiguous().numpy().astype("<f4", copy=False).data)
        return digest.hexdigest()

    def __call__(self, covers: Tensor, generator: torch.Generator) -> Tensor:
        if (device := covers.device) not in self._by_device:
            self._by_device[device] = {k: v.to(device) for k, v in self.parameters.items()}
        parameters, draws = self._by_device[device], Draws(covers, generator)
        drawn: dict[str, Tensor] = {}
        for group in _GROUPS:
            rows = draws.whole(len(parameters["shift"]))
            drawn |= {name: parameters[name][rows] for name in group}
        residue = draw_residue(draws.normal(), drawn["residue"])
        return (distort(covers, drawn) + residue).clamp(0, 1)


def fit_noise(
    covers: Tensor,
    photos: Tensor,
    origin: Origin,
    *,
    device: str | torch.device = "cpu",
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> FittedNoise:
    """Fit to aligned square pairs (N, 3, S, S). Nothing finer than their size is learnt."""
    check_pictures(covers, "covers")
    check_pictures(photos, "photos")
    if covers.shape != photos.shape or covers.shape[2] != covers.shape[3] or not len(covers):
        raise NimarkError("A fit needs one or more square covers, each with a photo of its size.")
    size = max(1, _PIXELS_AT_ONCE // covers.shape[-1] ** 2)
    parts = []
    for start in range(0, len(covers), size):
        pair = (as_float(each[start : start + size].to(device)) for each in (covers, photos))
        parts.append(_fit(*pair))
        progress(min(start + size, len(covers)), len(covers))
    return FittedNoise({name: torch.cat([p[name] for p in parts]).cpu() for name in SHAPES}, origin)


@torch.enable_grad()
def _fit(covers: Tensor, photos: Tensor) -> dict[str, Tensor]:
    units = {n: covers.new_zeros(len(covers), *SHAPES[n], requires_grad=True) for n in _SCALES}
    optimiser = torch.optim.Adam(units.values(), _LEARNING_RATE, betas=(0.8, 0.95))
    decay = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    for _ in range(_STEPS):
        parameters = {name: unit * _SCALES[name] for name, unit in units.items()}
        # The logarithm makes the penalty weigh as much on a clean photo as on a noisy one.
        loss = ((distort(covers, parameters) - photos).square().mean((1, 2, 3)) + 1e-4).log().sum()
        loss = loss + _tone_penalty(parameters["tone"])
        optimiser.zero_grad()
        (loss + _L2_WEIGHT * sum(unit.square().sum() for unit in units.values())).backward()
        optimiser.step()
        decay.step()
    parameters = {name: unit.detach() * _SCALES[name] for name, unit in units.items()}
    residue = measure_residue(photos - distort(covers, parameters).clamp(0, 1))
    return parameters | {"residue": residue}


def _tone_penalty(tone: Tensor) -> Tensor:
    ramp = torch.linspace(0, 1, 9, device=tone.device)
    levels = apply_tone(ramp.view(1, 1, 1, -1), tone)
    slopes = 8 * levels.diff()
    return (_MIN_SLOPE - slopes).relu().square().sum() + 10 * (-levels).relu().square().sum()


def save_fitted(layer: FittedNoise, path: Path) -> None:
    write_tensors(path, _KIND, layer.parameters, {"hash": layer.hash, **layer.origin.model_dump()})


def load_fitted(path: Path) -> FittedNoise:
    parameters, header = read_tensors(path, _KIND)
    try:
        layer = FittedNoise({name: parameters[name].float() for name in SHAPES}, Origin(**header))
        count = len(layer.parameters["shift"])
        shapes = (layer.parameters[name].shape == (count, *shape) for name, shape in SHAPES.items())
        if not count or not all(shapes) or layer.hash != header["hash"]:
            raise ValueError("the parameters differ from their shapes or their hash")
    except (KeyError, TypeError, ValueError) as error:
        raise NimarkError(f"{path}: the noise layer is damaged. Copy or fit it again.") from error
    return layer


def inherit_origins(info: Info, layers: Iterable[FittedNoise]) -> Info:
    """Add the layers' seen covers to a model's, and mark it as simulated if a layer is."""
    listed = list(layers)
    if not listed:
        return info
    records: list[JsonValue] = [
        {"hash": layer.hash, **layer.origin.model_dump(mode="json", exclude={"seen_covers"})}
        for layer in listed
    ]
    seen = (each for layer in listed for each in layer.origin.seen_covers)
    simulated = any(layer.origin.simulated for layer in listed)
    return info.extended(seen, simulated=simulated, noise_layers=records)
