"""Initial weights for Stage 1, in closed form: directions with much signal and little noise."""

from collections.abc import Callable

import torch

from nimark.encoder import Extractor
from nimark.training.batches import Batches

# Real noise also has directions that no noise layer has, so some white noise is added to all.
_WHITE_SHARE = 0.3


@torch.no_grad()
def fit_directions(
    extractor: Extractor, batches: Batches, steps: int, progress: Callable[[int], None]
) -> None:
    """Set the mean and the whitened leading eigenvectors of cover against noise covariance."""
    kernels = extractor.moments.kernels.cpu().double()
    # The kernels overlap, so work in an orthonormal basis of what they span.
    left, singular, _ = torch.linalg.svd(kernels, full_matrices=False)
    count = max(int((singular > 0.05 * singular[0]).sum()), extractor.directions.shape[1])
    to_basis = left[:, :count] / singular[:count]
    signal, noise = torch.zeros(2, count, count, dtype=torch.float64)
    total, samples = torch.zeros(len(kernels), dtype=torch.float64), 0
    for step in range(steps):
        covers, photos, _ = batches.at("fit", step, noisy=True)
        clean, noisy = extractor.moments_of(torch.cat([covers, photos])).cpu().double().chunk(2)
        total, samples = total + clean.sum(0), samples + len(clean)
        clean, error = clean @ to_basis, (noisy - clean) @ to_basis
        signal.addmm_(clean.T, clean)
        noise.addmm_(error.T, error)
        progress(step + 1)
    mean = total / samples
    signal = signal / samples - torch.outer(mean @ to_basis, mean @ to_basis)
    identity = torch.eye(count, dtype=torch.float64)
    noise = noise + (_WHITE_SHARE * noise.diag().mean() + 1e-9) * identity
    # With few covers most directions are empty, and whitening would amplify them.
    signal = signal + (signal.diag().mean() * min(1, count / samples) * 0.1 + 1e-9) * identity
    whiten = torch.linalg.inv(torch.linalg.cholesky(noise / samples))
    ratios, vectors = torch.linalg.eigh(whiten @ signal @ whiten.T)
    best = slice(-extractor.directions.shape[1], None)
    extractor.mean.copy_(mean.float())
    extractor.directions.copy_(
        (to_basis @ whiten.T @ vectors[:, best] / ratios[best].sqrt()).float()
    )
