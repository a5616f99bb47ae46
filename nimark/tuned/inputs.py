"""The small maps that the photo restorer reads in place of a large photo.

A camera's tone curve bends each pixel, so it must be undone before pixels are averaged. The maps
hold the averages of a few fixed curves. Any smooth curve's average is a weighted sum of those.
"""

import torch
from torch import Tensor

from nimark import texture
from nimark.pictures import as_float, stretch

CHANNELS = texture.CHANNELS + 12


def photo_maps(photos: Tensor, side_px: int) -> Tensor:
    """Return (N, 19, side, side): the result of `with_texture`, then four curves of RGB."""
    # Sums along rows are much faster with the channels apart.
    photos = photos.contiguous()
    signed = as_float(photos).mul(2).sub_(1).clamp_(-1, 1)
    square = signed.square()
    # Its steep ends can undo a curve that compresses shadows and highlights.
    arch = (1 - square).sqrt_()
    curves = square, square * signed, arch, arch * signed
    averages = (stretch(curve, side_px) for curve in curves)
    return torch.cat([texture.with_texture(photos, side_px), *averages], 1)
