"""The losses of both stages. Each returns one value for each sample."""

import math

import torch
from pytorch_msssim import ms_ssim
from torch import Tensor, nn

from nimark.model import Model
from nimark.recipe import Stage2

# This term keeps the features close to those of the plain cover. Without it, the restorer could
# lower the feature loss by making all pictures alike.
_BINDING_WEIGHT = 0.2


def similarity(pictures: Tensor, covers: Tensor) -> Tensor:
    """Compute MS-SSIM over five scales. The usual window of 11 is reduced at 160 px or less."""
    window = min(11, min(covers.shape[2:]) // 32 * 2 - 1)
    value: Tensor = ms_ssim(pictures, covers, data_range=1, size_average=False, win_size=window)
    return value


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
