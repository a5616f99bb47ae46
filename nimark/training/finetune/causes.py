"""Estimates what causes the errors that remain, by oracles that see each photo's cover.

An oracle removes the part of the error that one cause explains, in the contrast map that features
are taken from. If the cause lies in regions, their error is lowered to that of the other regions.
If it has a pattern, that is fitted and subtracted, less what the pattern explains upside down.
"""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from nimark.model import Model
from nimark.moments import GREY_PX
from nimark.pictures import gaussian_matrix, stretch, to_grey
from nimark.training.losses import flip_rate

# Levels from 0 to 1, of pictures at 64×64.
_CLIPPED = 0.94
_SHADOW, _LIFT = 0.2, 0.04
_VISIBLE_PATTERN = 0.008
_PATTERN_TO_DETAIL = 2.0
_MAX_REGION = 0.9
_SHIFT_CELLS = 3
_TONE_STEP = 0.05


class Cause(NamedTuple):
    """Both are fractions."""

    errors: float
    """The share of the wrong bits that would go with it."""
    area: float | None = None
    """The share of the picture that shows it, if it lies in regions."""


@torch.no_grad()
def error_causes(model: Model, batches: Iterable[tuple[Tensor, Tensor]]) -> dict[str, Cause]:
    """Estimate each cause from batches of `photo_maps` and their covers. Causes may overlap."""
    flips, gains, areas = zip(*(_batch_causes(model, *batch) for batch in batches), strict=True)

    def mean(parts: Iterable[Tensor]) -> float:
        return float(torch.cat(list(parts)).mean())

    return {
        name: Cause(
            max(0, mean(each[name] for each in gains) / mean(flips)),
            mean(each[name] for each in areas) if name in areas[0] else None,
        )
        for name in gains[0]
    }


def _batch_causes(
    model: Model, maps: Tensor, covers: Tensor
) -> tuple[Tensor, dict[str, Tensor], dict[str, Tensor]]:
    extractor = model.encoder.extractor
    wanted = extractor.contrast_of(model.cover_restorer(covers))
    error = extractor.contrast_of(model.for_extractor(maps)) - wanted

    def flips(remaining: Tensor) -> Tensor:
        return flip_rate(*map(extractor.embed_contrast, (wanted + remaining, wanted)))

    gains, clear = {}, torch.ones_like(error)
    regions = _regions(stretch(maps[:, :3], GREY_PX), stretch(covers, GREY_PX))
    for name, region in regions.items():
        # An error spreads to its neighbours, through the blur and the local contrast.
        inside = functional.max_pool2d(region, 4, 2, 1)
        gains[name] = flips(error) - flips(_levelled(error, inside))
        clear *= 1 - inside
    patterns = {"alignment": _shifts(wanted), "tone": _tones(model, covers, wanted)}
    for name, basis in patterns.items():
        by_chance, fitted = (_without(clear * each, error) for each in (basis.flip(2, 3), basis))
        gains[name] = flips(by_chance) - flips(fitted)
    return flips(error), gains, {name: region.mean((1, 2, 3)) for name, region in regions.items()}


def _regions(photos: Tensor, covers: Tensor) -> dict[str, Tensor]:
    blur = gaussian_matrix(GREY_PX, 2).to(photos.device)

    def detail(pictures: Tensor) -> Tensor:
        """Return the local power of grey and two colour differences, as moiré has colour."""
        grey = to_grey(pictures)
        planes = torch.cat([grey, pictures[:, ::2] - grey], 1)
        return blur @ (planes - blur @ planes @ blur.T).square() @ blur.T

    added = detail(photos) - _PATTERN_TO_DETAIL**2 * detail(covers)
    darkest, brightest = (each(photos, 1, keepdim=True) for each in (torch.amin, torch.amax))
    shadows = to_grey(covers) < _SHADOW
    found = {
        "clipping": brightest > _CLIPPED,
        "glare": shadows & (darkest > to_grey(covers) + _LIFT),
        "moire": added.amax(1, keepdim=True) > _VISIBLE_PATTERN**2,
    }
    return {name: region.float() for name, region in found.items()}


def _levelled(error: Tensor, inside: Tensor) -> Tensor:
    """Scale each error inside a region to the RMS outside it, if there is enough of both."""

    def rms(mask: Tensor) -> Tensor:
        energy = (mask * error.square()).sum((2, 3), keepdim=True) + 1e-9
        return (energy / mask.sum((2, 3), keepdim=True).clamp(min=1)).sqrt()

    factor = (rms(1 - inside) / rms(inside)).clamp(max=2)
    has_outside = inside.mean((2, 3), keepdim=True) < _MAX_REGION
    return error * (1 + has_outside * inside * (factor - 1))


def _shifts(contrast: Tensor) -> Tensor:
    """Return how a contrast map changes as each of a few places moves across or down."""
    cells = torch.eye(_SHIFT_CELLS**2, device=contrast.device).unflatten(1, (_SHIFT_CELLS,) * 2)
    places = stretch(cells[None], contrast.shape[-1])
    return torch.cat([places * slope for slope in torch.gradient(contrast, dim=(2, 3))], 1)


def _tones(model: Model, covers: Tensor, contrast: Tensor) -> Tensor:
    """Return how a contrast map changes with the tone curve and with the balance of colours."""
    signed, grey = 2 * covers - 1, to_grey(covers)
    changes = [*(signed**power for power in range(5)), *(covers - grey)[:, ::2].split(1, 1)]
    changed = (model.cover_restorer(covers + _TONE_STEP * change) for change in changes)
    return torch.cat([model.encoder.extractor.contrast_of(each) for each in changed], 1) - contrast


def _without(basis: Tensor, error: Tensor) -> Tensor:
    """Subtract from each error (N, 1, H, W) its least-squares fit by the maps (N, K, H, W)."""
    rows = basis.flatten(2)
    gram = rows @ rows.mT + 1e-4 * torch.eye(rows.shape[1], device=rows.device)
    weights: Tensor = torch.linalg.solve(gram, rows @ error.flatten(2).mT)
    return error - (weights.mT @ rows).view_as(error)
