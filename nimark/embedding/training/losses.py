"""The loss of an embedding network. Each term has one value for each sample."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.devices import constant
from nimark.embedding.model import TorchEmbedding
from nimark.embedding.recipe import EmbeddingRecipe, ramp_share
from nimark.embedding.training.critics import critic_for
from nimark.noise import noise_layer
from nimark.pictures import to_grey
from nimark.training.loop import seeded_generator

_YUV = ((0.299, 0.587, 0.114), (-0.14714, -0.28886, 0.436), (0.615, -0.51499, -0.10001))
_YUV_WEIGHTS = (1.0, 100.0, 100.0)
_BORDER_GAIN = 10
# A change of this many grey levels from one pixel to the next counts as a full edge.
_FULL_EDGE = 32 / 255


class EmbeddingObjective(nn.Module):
    """Set `step` before each call. It chooses the noise layer and the strength of each ramp."""

    def __init__(self, model: TorchEmbedding, recipe: EmbeddingRecipe) -> None:
        super().__init__()
        self.model, self.recipe, self.step = model, recipe, 0
        self.critic = critic_for(recipe.network, recipe.width) if recipe.loss.critic else None
        self._layers = [noise_layer(name) for name in recipe.noise]

    def forward(self, covers: Tensor, messages: Tensor, positions: range) -> Tensor:
        """`positions` are the samples' places in the batch, so that its parts get other noise."""
        recipe, weights, progress = self.recipe, self.recipe.loss, self.step / self.recipe.steps
        generator = seeded_generator(recipe.seed, "noise", self.step, positions[0])
        covers = covers.detach().requires_grad_(bool(weights.gradient_mask))
        with self._precision(covers):
            marked = self.model.mark(covers, messages)
        shown = marked.clamp(0, 1)
        noisy = self._layers[self.step % len(self._layers)](shown, generator)
        with self._precision(covers):
            scores = self.model.scores(shown.lerp(noisy, ramp_share(recipe.noise_ramp, progress)))
        message_loss = bit_loss(self.model, scores, messages)
        picture_loss = self._picture_loss(covers, marked, message_loss, progress)
        loss = weights.message * message_loss
        if self.critic:
            with self._precision(covers):
                picture_loss = picture_loss + weights.critic * self.critic.encoder_loss(marked)
                own = self.critic.own_loss(covers.detach(), marked)
            # It trains the critic, and is left out of the loss that is shown.
            loss = loss + own - own.detach()
        return loss + ramp_share(weights.ramp, progress) * picture_loss

    def _precision(self, covers: Tensor) -> torch.autocast:
        half = self.recipe.half_precision and covers.is_cuda
        return torch.autocast("cuda" if half else "cpu", torch.bfloat16, enabled=half)

    def _picture_loss(
        self, covers: Tensor, marked: Tensor, message_loss: Tensor, progress: float
    ) -> Tensor:
        weights, change = self.recipe.loss, marked - covers.detach()
        # The published weights are for each network's own range of values.
        own = 2 * change if self.model.facts.signed else change
        loss = weights.pixel * _mean_square(own)
        if weights.gradient_mask:
            loss = loss + weights.gradient_mask * _mean_square(
                _gradient_mask(message_loss, covers) * own
            )
        if weights.edge_mask:
            loss = loss + weights.edge_mask * _mean_square(_edge_mask(covers.detach()) * own)
        if weights.yuv:
            gain = _BORDER_GAIN * ramp_share(weights.border_ramp, progress)
            loss = loss + weights.yuv * _yuv_loss(own, gain)
        if weights.below_psnr:
            missing_db = weights.psnr_db + 10 * torch.log10(_mean_square(change) + 1e-10)
            loss = loss + weights.below_psnr * missing_db.relu()
        return loss


def bit_loss(model: TorchEmbedding, scores: Tensor, messages: Tensor) -> Tensor:
    """Compare a decoder's `scores` with the messages, as its authors do."""
    if model.facts.logits:
        each = functional.binary_cross_entropy_with_logits(scores, messages, reduction="none")
        return each.mean(1)
    return (scores + 0.5 - messages).square().mean(1)


def _mean_square(pictures: Tensor) -> Tensor:
    return pictures.square().mean((1, 2, 3))


def _gradient_mask(message_loss: Tensor, covers: Tensor) -> Tensor:
    """Return PIMoG's mask: from 1 where the message loss rises most with the cover, to 2."""
    (gradient,) = torch.autograd.grad(message_loss.sum(), covers, retain_graph=True)
    low, high = gradient.amin((1, 2, 3), keepdim=True), gradient.amax((1, 2, 3), keepdim=True)
    return 2 - (gradient - low) / (high - low + 1e-12)


def _edge_mask(covers: Tensor) -> Tensor:
    """Return PIMoG's mask, from 3 on edges to 6 where the cover is flat."""
    slopes = torch.hypot(*torch.gradient(to_grey(covers), dim=(2, 3)))
    return 3 * (2 - (slopes / _FULL_EDGE).clamp(max=1))


def _yuv_loss(change: Tensor, border_gain: float) -> Tensor:
    """Return StegaStamp's loss, in which colour and the picture's border weigh most."""
    side_px = change.shape[-1]
    along = torch.arange(side_px, device=change.device)
    inwards = (torch.minimum(along, side_px - along) / (side_px / 4)).clamp(max=1)
    inner = torch.sin(math.pi / 2 * inwards).square()
    weighted = change * (1 + border_gain * (1 - inner[:, None] * inner))
    yuv = torch.einsum("oc,nchw->nohw", constant(_YUV, change.device), weighted)
    return yuv.square().mean((2, 3)) @ constant(_YUV_WEIGHTS, change.device)
