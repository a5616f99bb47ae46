"""Estimates what causes the errors that remain, by oracles that see each photo's cover.

An oracle removes the part of the error that one cause explains, in the contrast map that features
are taken from. Some error goes by chance. So it is also tried with its regions or patterns turned
by half a turn, and only the difference counts.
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
_SHADOW, _LIFT = 0.2, 0.1
_VISIBLE_PATTERN = 0.004
_PATTERN_TO_DETAIL = 2.0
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

    gains = {}
    regions = _regions(stretch(maps[:, :3], GREY_PX), stretch(covers, GREY_PX))
    for name, region in regions.items():
        # An error spreads to its neighbours, through the blur and the local contrast.
        others = 1 - functional.max_pool2d(region, 4, 2, 1)
        gains[name] = flips(error * others.flip(2, 3)) - flips(error * others)
    for name, basis in {
        "alignment": _shifts(wanted),
        "tone": _tones(model, covers, wanted),
    }.items():
        gains[name] = flips(_without(basis.flip(2, 3), error)) - flips(_without(basis, error))
    return flips(error), gains, {name: region.mean((1, 2, 3)) for name, region in regions.items()}


def _regions(photos: Tensor, covers: Tensor) -> dict[str, Tensor]:
    near, wide = (gaussian_matrix(GREY_PX, sigma_px).to(photos.device) for sigma_px in (1, 2))
    in_photo, in_cover = (
        wide @ (each - near @ each @ near.T).square().mean(1, keepdim=True) @ wide.T
        for each in (photos, covers)
    )
    darkest, brightest = (each(photos, 1, keepdim=True) for each in (torch.amin, torch.amax))
    shadows = to_grey(covers) < _SHADOW
    found = {
        "clipping": brightest > _CLIPPED,
        "glare": shadows & (darkest > to_grey(covers) + _LIFT),
        "moire": in_photo > _PATTERN_TO_DETAIL**2 * in_cover + _VISIBLE_PATTERN**2,
    }
    return {name: region.float() for name, region in found.items()}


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
