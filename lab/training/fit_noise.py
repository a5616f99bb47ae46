"""Fitting a noise layer to the captures of some runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import nimark
from captures.catalog import Catalog
from captures.catalog.runs import Run
from captures.catalog.selection import Selection
from captures.errors import CapturesError
from lab.data.pairs import Pair, list_pairs
from lab.errors import LabError
from lab.progress import progress_bar
from nimark.noise.distortion import distort
from nimark.noise.fitted import FittedNoise, Origin, fit_noise, save_fitted
from nimark.pictures import as_float, stretch
from rigs.protocols import Pixels

_SUFFIX = ".safetensors"


@dataclass(frozen=True)
class NoiseFit:
    """The PSNRs are of the fitted photos against their covers, and against their imitations."""

    layer: FittedNoise
    available: int
    cover_psnr_db: float
    fitted_psnr_db: float


def fit_to_file(
    catalog: Catalog,
    runs: Sequence[Run],
    selection: Selection,
    out: Path,
    *,
    count: int,
    side_px: int,
    device: str,
    warn: Callable[[str], None],
) -> NoiseFit:
    """Fit to the chosen captures, or to a seeded `count` of them."""
    if out.suffix != _SUFFIX:
        raise LabError(f"{out}: a recipe knows a fitted layer by its ending. End it in {_SUFFIX}.")
    if out.exists():
        raise LabError(f"{out}: exists, and recipes may name it. Choose another --out.")
    place = nimark.pick_device(device)
    available = list_pairs(catalog, runs, selection)
    chosen = sorted(np.random.default_rng(0).permutation(len(available))[:count])
    pairs, covers, photos = _read(catalog, [available[i] for i in chosen], side_px, warn)
    if not pairs:
        names = ", ".join(run.name for run in runs)
        raise LabError(f"{names}: no chosen shot has a photo that counts. Capture or import some.")
    mark = "SELECT fingerprint FROM covers WHERE id = ?"
    origin = Origin(
        simulated=any(pair.simulated for pair in pairs),
        captures=tuple(pair.capture_uid for pair in pairs),
        seen_covers=tuple(sorted({catalog.value(mark, [pair.cover_id]) for pair in pairs})),
        runs=tuple(dict.fromkeys(run.name for run in runs)),
    )
    with progress_bar("Fitting") as bar:
        layer = fit_noise(
            covers, photos, origin, device=place, advance=lambda n: bar(n, len(pairs))
        )
    save_fitted(layer, out)
    return NoiseFit(layer, len(available), *_psnrs_db(layer, covers, photos))


def _read(
    catalog: Catalog, pairs: Sequence[Pair], side_px: int, warn: Callable[[str], None]
) -> tuple[list[Pair], Tensor, Tensor]:
    def reduce(pixels: Pixels) -> Tensor:
        picture = as_float(torch.tensor(pixels).permute(2, 0, 1)[None].contiguous())
        return (255 * stretch(picture, side_px)[0]).round()

    covers, photos = torch.empty(2, len(pairs), 3, side_px, side_px, dtype=torch.uint8)
    readable: list[Pair] = []
    with progress_bar("Reading captures") as bar:
        for done, pair in enumerate(pairs):
            bar(done, len(pairs))
            try:
                covers[len(readable)] = reduce(pair.shown(catalog))
                photos[len(readable)] = reduce(pair.photo(catalog))
            except CapturesError as error:
                warn(f"Skipped shot {pair.shot_id}: {error}")
                continue
            readable.append(pair)
    return readable, covers[: len(readable)], photos[: len(readable)]


def _psnrs_db(layer: FittedNoise, covers: Tensor, photos: Tensor) -> tuple[float, float]:
    squared = torch.empty(len(covers), 2)
    for row in range(len(covers)):
        cover, photo = as_float(covers[row, None]), as_float(photos[row, None])
        imitation = distort(cover, {name: all_[row, None] for name, all_ in layer.numbers.items()})
        squared[row] = (torch.cat([cover, imitation.clamp(0, 1)]) - photo).square().mean((1, 2, 3))
    plain, fitted = (-10 * squared.clamp(min=1e-10).log10()).mean(0).tolist()
    return plain, fitted
