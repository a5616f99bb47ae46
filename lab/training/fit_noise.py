"""Fitting a noise layer to the captures of some runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import nimark
from captures.catalog import Catalog, Run, Selection, list_covers
from lab.data.pairs import Pair, list_pairs
from lab.errors import LabError
from lab.progress import progress_bar
from lab.training.output import Output
from lab.training.pairs import as_batch, read_pairs
from nimark.noise.distortion import distort
from nimark.noise.fitted import FittedNoise, Origin, fit_noise, save_fitted
from nimark.pictures import as_float, stretch

_SUFFIX = ".safetensors"


def fit_to_file(
    catalog: Catalog,
    runs: Sequence[Run],
    selection: Selection,
    out: Path,
    count: int,
    side_px: int,
    device: str,
) -> Output:
    """Fit a layer to the chosen captures, or to a seeded sample of `count`, and write it."""
    if out.suffix != _SUFFIX:
        raise LabError(f"{out}: a recipe knows a fitted layer by its ending. End it in {_SUFFIX}.")
    if out.exists():
        raise LabError(f"{out}: exists, and recipes may name it. Choose another --out.")
    picked = nimark.pick_device(device)
    available = list_pairs(catalog, runs, selection)
    chosen = sorted(np.random.default_rng(0).permutation(len(available))[:count])

    def shrink(pair: Pair) -> Tensor:
        both = torch.cat([as_batch(pair.shown(catalog)), as_batch(pair.photo(catalog))])
        return (255 * stretch(both, side_px)).round().byte()

    read = dict(read_pairs([available[i] for i in chosen], shrink))
    if not (pairs := list(read)):
        names = ", ".join(run.name for run in runs)
        raise LabError(f"{names}: no chosen shot has a photo that counts. Capture or import some.")
    covers, photos = torch.stack(list(read.values())).unbind(1)
    fingerprints = {cover.id: cover.fingerprint for cover in list_covers(catalog)}
    origin = Origin(
        simulated=any(pair.simulated for pair in pairs),
        captures=tuple(pair.capture_uid for pair in pairs),
        seen_covers=tuple(sorted({fingerprints[pair.cover_id] for pair in pairs})),
        runs=tuple(dict.fromkeys(run.name for run in runs)),
    )
    with progress_bar("Fitting") as bar:
        layer = fit_noise(covers, photos, origin, device=picked, progress=bar)
    save_fitted(layer, out)
    cover_db, fitted_db = _psnrs_db(layer, covers, photos)
    file = {"path": str(out), "hash": layer.hash, "simulated": origin.simulated}
    counts = {"captures": len(pairs), "covers": len(origin.seen_covers)}
    kind = "captures, with SIMULATED ones" if origin.simulated else "captures"
    return Output(
        file | counts | {"cover_psnr_db": cover_db, "fitted_psnr_db": fitted_db},
        f"Wrote {out}, from {len(pairs)} of {len(available)} {kind}.\n"
        f"PSNR of those photos at {side_px} px: {cover_db:.1f} dB against their covers, "
        f"{fitted_db:.1f} dB against the layer's imitations.\n"
        "Name the file as `noise` in a recipe, or give it to `ablate --noise`.",
    )


def _psnrs_db(layer: FittedNoise, covers: Tensor, photos: Tensor) -> tuple[float, float]:
    """Return the mean PSNR of the photos against their covers, and against their imitations."""
    squared = torch.empty(len(covers), 2)
    for row in range(len(covers)):
        cover, photo = as_float(covers[row, None]), as_float(photos[row, None])
        own = {name: values[row, None] for name, values in layer.parameters.items()}
        imitation = distort(cover, own)
        squared[row] = (torch.cat([cover, imitation.clamp(0, 1)]) - photo).square().mean((1, 2, 3))
    plain, fitted = (-10 * squared.clamp(min=1e-10).log10()).mean(0).tolist()
    return plain, fitted
