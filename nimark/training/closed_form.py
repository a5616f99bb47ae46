"""A start for Stage 1 in closed form: the directions where covers vary most, and noise least."""

from collections.abc import Callable

import torch

from nimark.encoder import Extractor
from nimark.training.batches import Batches

# Real noise also lies where no layer put any, so some white noise is assumed everywhere.
_WHITE_SHARE = 0.3


@torch.no_grad()
def fit_directions(
    extractor: Extractor, batches: Batches, steps: int, advance: Callable[[int], None]
) -> None:
    """Set the mean and the whitened leading eigenvectors of cover against noise covariance."""
    kernels = extractor.moments.kernels.cpu().double()
    # The kernels overlap, so work in an orthonormal basis of what they span.
    left, sizes, _ = torch.linalg.svd(kernels, full_matrices=False)
    count = max(int((sizes > 0.05 * sizes[0]).sum()), extractor.directions.shape[1])
    to_basis = left[:, :count] / sizes[:count]
    signal, noise = torch.zeros(2, count, count, dtype=torch.float64)
    total, seen = torch.zeros(len(kernels), dtype=torch.float64), 0
    for step in range(steps):
        covers, photos, _ = batches.at("fit", step, noisy=True)
        clean, noisy = extractor.moments_of(torch.cat([covers, photos])).cpu().double().chunk(2)
        total, seen = total + clean.sum(0), seen + len(clean)
        clean, error = clean @ to_basis, (noisy - clean) @ to_basis
        signal.addmm_(clean.T, clean)
        noise.addmm_(error.T, error)
        advance(step + 1)
    mean = total / seen
    signal = signal / seen - torch.outer(mean @ to_basis, mean @ to_basis)
    identity = torch.eye(count, dtype=torch.float64)
    noise = noise + (_WHITE_SHARE * noise.diag().mean() + 1e-9) * identity
    # With few covers most directions are empty, and whitening would blow them up.
    signal = signal + (signal.diag().mean() * min(1, count / seen) * 0.1 + 1e-9) * identity
    whiten = torch.linalg.inv(torch.linalg.cholesky(noise / seen))
    ratios, vectors = torch.linalg.eigh(whiten @ signal @ whiten.T)
    best = slice(-extractor.directions.shape[1], None)
    extractor.mean.copy_(mean.float())
    extractor.directions.copy_(
        (to_basis @ whiten.T @ vectors[:, best] / ratios[best].sqrt()).float()
    )
