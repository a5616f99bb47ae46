"""Our own noise layer: the errors that remain in a rectified photo of a screen once it is small.

Pixel noise and fine moiré average away at the model's size. Tone, colour, shading, glare and
alignment do not, so this layer varies those.
"""

import torch
from torch import Tensor

from nimark.noise.effects import Draws, blur, coordinates, perspective_grid, resample, waves
from nimark.pictures import to_grey


def screen(covers: Tensor, generator: torch.Generator) -> Tensor:
    draws = Draws(covers, generator)
    photos = _misalign(covers, draws)
    photos = _light(_colour(photos, draws), draws)
    photos = _process(_tone(photos, draws), draws)
    photos = photos + _moire(photos, draws) + _often_small(draws, 0.006) * draws.normal(1)
    return photos.clamp(0, 1)


def _often_small(draws: Draws, largest: float) -> Tensor:
    return largest * draws.each() ** 2


def _misalign(covers: Tensor, draws: Draws) -> Tensor:
    error = 0.001 + 0.012 * draws.each() ** 3
    grid = perspective_grid(covers, error * draws.each(-1, 1, 8))
    grid = grid + 0.3 * error * draws.field(3, 2)
    # An outline that is too large lets the bezel or the page around the picture in.
    return resample(covers, grid, outside=draws.each(-0.5, 1.2).clamp(0, 1))


def _colour(photos: Tensor, draws: Draws) -> Tensor:
    grey = to_grey(photos)
    chroma = (photos - grey) * draws.each(0.65, 1.45)
    crosstalk = (0.2 * draws.each() * draws.normal(1, 3))[:, 0]
    return (grey + chroma + (crosstalk @ chroma.flatten(2)).view_as(chroma)).clamp(0, 1)


def _light(photos: Tensor, draws: Draws) -> Tensor:
    x, y = coordinates(photos)
    from_centre = (x - draws.each(-0.5, 0.5)) ** 2 + (y - draws.each(-0.5, 0.5)) ** 2
    shading = draws.each(0, 0.1) * draws.field(3) - _often_small(draws, 0.3) * from_centre
    shading = shading + _often_small(draws, 0.02) * draws.field(7)
    # Automatic exposure darkens a white page and brightens a night scene.
    mean_level = to_grey(photos).mean((2, 3), keepdim=True).clamp(min=0.25)
    metered = (0.5 / mean_level) ** draws.each(0, 0.7)
    photos = photos * shading.exp() * metered * draws.each(0.85, 1.15) * draws.each(0.94, 1.06, 3)
    # Reflections add light, so they show in the shadows and hardly in the highlights.
    reflection = (draws.field(5) + 0.4 * draws.field(11)).clamp(min=0)
    glare = _often_small(draws, 0.2) + 0.2 * draws.each() ** 4 * reflection
    return (photos.square() + glare.square() + 1e-6).sqrt()


def _tone(photos: Tensor, draws: Draws) -> Tensor:
    photos = photos.clamp(max=1) ** (draws.each(-0.35, 0.35) + draws.each(-0.08, 0.08, 3)).exp()
    photos = photos.lerp(photos * photos * (3 - 2 * photos), draws.each(-0.2, 0.9))
    black = draws.each(-0.06, 0.06)
    return (black + (draws.each(0.8, 1.05) - black) * photos).clamp(0, 1)


def _process(photos: Tensor, draws: Draws) -> Tensor:
    """Apply defocus or sharpening, and the local tone mapping of a phone."""
    side_px = photos.shape[-1]
    photos = photos.lerp(blur(photos, side_px / 80), draws.each(-0.5, 0.4))
    return photos - draws.each(-0.1, 0.15) * (blur(to_grey(photos), side_px / 10) - 0.5)


def _moire(photos: Tensor, draws: Draws) -> Tensor:
    bands = waves(photos, draws, (2, 24), 3) * draws.field(4)
    blotches = draws.field(20)
    pattern = _often_small(draws, 0.05) * bands + _often_small(draws, 0.012) * blotches
    return (photos + 0.1) * pattern
