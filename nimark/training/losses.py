"""The losses of both stages. Each returns one value for each sample."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.model import Model
from nimark.recipe import Stage2

# This term keeps the features close to those of the plain cover. Without it, the restorer could
# lower the feature loss by making all pictures alike.
_BINDING_WEIGHT = 0.2
# MS-SSIM's constants, from Wang, Simoncelli and Bovik (2003).
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
_WINDOW_SIGMA_PX = 1.5
_C1, _C2 = 0.01**2, 0.03**2


def similarity(pictures: Tensor, covers: Tensor) -> Tensor:
    """Compute MS-SSIM over five scales. The usual window of 11 is reduced at 160 px or less.

    The library's `ms_ssim` gives the same, but waits for a GPU several times in each step.
    """
    radius = min(5, min(covers.shape[2:]) // 32 - 1)
    offsets = torch.arange(-radius, radius + 1, device=covers.device)
    window = (offsets.square() / (-2 * _WINDOW_SIGMA_PX**2)).softmax(0).expand(3, 1, 1, -1)

    def blur(maps: Tensor) -> Tensor:
        return functional.conv2d(functional.conv2d(maps, window.mT, groups=3), window, groups=3)

    product = covers.new_ones(())
    for scale, weight in enumerate(_SCALE_WEIGHTS, 1):
        one, other = blur(pictures), blur(covers)
        cross, squares = one * other, one.square() + other.square()
        variances = blur(pictures.square() + covers.square()) - squares
        terms = (2 * (blur(pictures * covers) - cross) + _C2) / (variances + _C2)
        if scale == len(_SCALE_WEIGHTS):
            terms = terms * (2 * cross + _C1) / (squares + _C1)
        product = product * terms.mean((2, 3)).relu() ** weight
        odd = covers.shape[2] % 2, covers.shape[3] % 2
        pictures, covers = (functional.avg_pool2d(x, 2, padding=odd) for x in (pictures, covers))
    return product.mean(1)


def picture_loss(restored: Tensor, covers: Tensor, weights: Stage2) -> Tensor:
    """Weigh MSE and 1 - MS-SSIM. The default weights, 10 and 1, are the paper's."""
    squared = (restored - covers).square().mean((1, 2, 3))
    dissimilarity = 1 - similarity(restored, covers)
    return weights.pixel_weight * squared + weights.structure_weight * dissimilarity


def flip_rate(first: Tensor, second: Tensor) -> Tensor:
    """Return the expected share of feature bits that differ between two `Extractor.embed`s."""
    chord = ((first - second).square().sum(1) + 1e-6).sqrt()
    return 2 / math.pi * torch.asin((chord / 2).clamp(max=0.999))


def message_loss(model: Model, covers: Tensor, photos: Tensor, messages: Tensor) -> Tensor:
    estimator = model.recipe.stage1.estimator
    of_covers = model.encoder.extractor(covers)
    of_photos = of_covers if photos is covers else model.encoder.extractor(photos)
    plane, choice = model.encoder(of_covers, messages, estimator)
    soft: Tensor = model.decoder(plane, of_photos.gather(1, choice), estimator)
    return (soft - messages).square().mean(1)


def restoration_loss(model: Model, covers: Tensor, restored: Tensor) -> Tensor:
    weights = model.recipe.stage2
    loss = picture_loss(restored, covers, weights)
    if not weights.feature_weight:
        return loss
    embed = model.encoder.extractor.embed
    registered = embed(model.restorer.network(covers))
    drift = 1 - (registered * embed(covers)).sum(1)
    flips = flip_rate(embed(restored), registered)
    return loss + weights.feature_weight * (flips + _BINDING_WEIGHT * drift)


class Objective(nn.Module):
    """The loss of Stage 1 (`coding`), of Stage 2 (`restoration`), or of both at once."""

    def __init__(self, model: Model, *, coding: bool, restoration: bool) -> None:
        super().__init__()
        self.model, self.coding, self.restoration = model, coding, restoration
        model.requires_grad_(False)
        model.restorer.network.requires_grad_(restoration)
        model.encoder.requires_grad_(coding)
        model.decoder.requires_grad_(coding)
        # A clean cover decodes with any directions, so Stage 1 could only make fitted ones worse.
        model.encoder.extractor.requires_grad_(coding and model.recipe.stage1.start == "random")

    def forward(self, covers: Tensor, photos: Tensor, messages: Tensor) -> Tensor:
        if not self.restoration:
            return message_loss(self.model, covers, covers, messages)
        network = self.model.restorer.network
        restored = network(photos)
        loss = restoration_loss(self.model, covers, restored)
        if self.coding:
            loss = loss + message_loss(self.model, network(covers), restored, messages)
        return loss
