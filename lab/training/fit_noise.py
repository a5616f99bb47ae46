"""Fitting a noise layer to the captures of some runs."""

import logging
from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import nimark
from captures.catalog import Catalog
from captures.catalog.covers import list_covers
from captures.catalog.runs import Run
from captures.catalog.selection import Selection
from captures.errors import CapturesError
from lab.data.pairs import Pair, list_pairs
from lab.errors import LabError
from lab.progress import progress_bar
from lab.training.covers import as_batch
from nimark.noise.distortion import distort
from nimark.noise.fitted import FittedNoise, Origin, fit_noise, save_fitted
from nimark.pictures import as_float, stretch

_SUFFIX = ".safetensors"
_log = logging.getLogger(__name__)


@dataclass
class NoiseFit:
    """The keys of `fit-noise --json`. PSNRs are of the photos against covers and imitations."""

    path: str
    hash: str
    simulated: bool
    captures: int
    covers: int
    cover_psnr_db: float
    fitted_psnr_db: float
    available: InitVar[int]
    side_px: InitVar[int]

    def __post_init__(self, available: int, side_px: int) -> None:
        self._available, self._side_px = available, side_px

    def __str__(self) -> str:
        kind = "captures, with SIMULATED ones" if self.simulated else "captures"
        return (
            f"Wrote {self.path}, from {self.captures} of {self._available} {kind}.\n"
            f"PSNR of those photos at {self._side_px} px: {self.cover_psnr_db:.1f} dB against "
            f"their covers, {self.fitted_psnr_db:.1f} dB against the layer's imitations.\n"
            "Name the file as `noise` in a recipe, or give it to `ablate --noise`."
        )


def fit_to_file(
    catalog: Catalog,
    runs: Sequence[Run],
    selection: Selection,
    out: Path,
    count: int,
    side_px: int,
    device: str,
) -> NoiseFit:
    """Fit a layer to the chosen captures, or to a seeded sample of `count`, and write it."""
    if out.suffix != _SUFFIX:
        raise LabError(f"{out}: a recipe knows a fitted layer by its ending. End it in {_SUFFIX}.")
    if out.exists():
        raise LabError(f"{out}: exists, and recipes may name it. Choose another --out.")
    picked = nimark.pick_device(device)
    available = list_pairs(catalog, runs, selection)
    chosen = sorted(np.random.default_rng(0).permutation(len(available))[:count])
    pairs, covers, photos = _read(catalog, [available[i] for i in chosen], side_px)
    if not pairs:
        names = ", ".join(run.name for run in runs)
        raise LabError(f"{names}: no chosen shot has a photo that counts. Capture or import some.")
    fingerprints = {cover.id: cover.fingerprint for cover in list_covers(catalog)}
    origin = Origin(
        simulated=any(pair.simulated for pair in pairs),
        captures=tuple(pair.capture_uid for pair in pairs),
        seen_covers=tuple(sorted({fingerprints[pair.cover_id] for pair in pairs})),
        runs=tuple(dict.fromkeys(run.name for run in runs)),
    )
    with progress_bar("Fitting") as bar:
        layer = fit_noise(
            covers, photos, origin, device=picked, progress=lambda n: bar(n, len(pairs))
        )
    save_fitted(layer, out)
    counts, psnrs = (len(pairs), len(origin.seen_covers)), _psnrs_db(layer, covers, photos)
    return NoiseFit(
        str(out), layer.hash, origin.simulated, *counts, *psnrs, len(available), side_px
    )


def _read(
    catalog: Catalog, pairs: Sequence[Pair], side_px: int
) -> tuple[list[Pair], Tensor, Tensor]:
    """Return the pairs that can be read, their covers and their photos."""
    covers, photos = torch.empty(2, len(pairs), 3, side_px, side_px, dtype=torch.uint8)
    read: list[Pair] = []
    with progress_bar("Reading captures") as bar:
        for done, pair in enumerate(pairs, 1):
            try:
                for tensor, pixels in (covers, pair.shown(catalog)), (photos, pair.photo(catalog)):
                    tensor[len(read)] = (255 * stretch(as_batch(pixels), side_px)[0]).round()
            except CapturesError as error:
                _log.warning(f"shot {pair.shot_id} is left out: {error}")
                continue
            read.append(pair)
            bar(done, len(pairs))
    return read, covers[: len(read)], photos[: len(read)]


def _psnrs_db(layer: FittedNoise, covers: Tensor, photos: Tensor) -> tuple[float, float]:
    squared = torch.empty(len(covers), 2)
    for row in range(len(covers)):
        cover, photo = as_float(covers[row, None]), as_float(photos[row, None])
        own = {name: values[row, None] for name, values in layer.parameters.items()}
        imitation = distort(cover, own)
        squared[row] = (torch.cat([cover, imitation.clamp(0, 1)]) - photo).square().mean((1, 2, 3))
    plain, fitted = (-10 * squared.clamp(min=1e-10).log10()).mean(0).tolist()
    return plain, fitted
