"""What one capture did to its cover, as a few hundred numbers that hold at any picture size."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from nimark.noise.effects import blur, coordinates, resample

# Blur widths as shares of the side: defocus and sharpening, then a phone's local tone mapping.
_DETAIL_SHARES = (1 / 100, 1 / 32, 1 / 10)
_TONE_TERMS = 5
_OCTAVES = 9
# An orthonormal basis of grey and two colour differences, in which residues are about independent.
_OPPONENT = functional.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]), dim=1)

SHAPES = {
    "shift": (2, 4, 4),
    "gain": (3, 6, 6),
    "glare": (1, 6, 6),
    "colour": (3, 3),
    "tone": (3, _TONE_TERMS),
    "detail": (len(_DETAIL_SHARES),),
    "residue": (3, _OCTAVES),
}
"""For one capture. All zeros leave a cover as it is."""


def distort(covers: Tensor, numbers: Mapping[str, Tensor]) -> Tensor:
    """Covers (N, 3, S, S) under N captures' numbers, without the residue and unclipped."""
    side_px = covers.shape[-1]
    grid = torch.stack(torch.broadcast_tensors(*coordinates(covers)))
    photos = resample(covers, grid + _spread(numbers["shift"], side_px))
    photos = photos + (numbers["colour"] @ (photos - _luma(photos)).flatten(2)).view_as(photos)
    # Only the tone curve sets the mean level, so that one capture's shading suits another's tone.
    gain, glare = (_spread(_centred(numbers[name]), side_px) for name in ("gain", "glare"))
    photos = photos * (1 + gain) + glare * (1 - photos)
    photos = apply_tone(photos, numbers["tone"])
    grey = _luma(photos)
    details = torch.cat([grey - blur(grey, share * side_px) for share in _DETAIL_SHARES], 1)
    return photos + (numbers["detail"][..., None, None] * details).sum(1, keepdim=True)


def apply_tone(pictures: Tensor, terms: Tensor) -> Tensor:
    """Add a Chebyshev series of each channel, whose terms (N, 3, 5) stay as small as it does."""
    signed = (2 * pictures - 1).clamp(-1, 1)
    a, b, c, d, e = terms[..., None, None].unbind(2)
    curve = 8 * e
    for coefficient in (4 * d, 2 * c - 8 * e, b - 3 * d, a - c + e):
        curve = coefficient.addcmul(curve, signed)
    return pictures + curve


def measure_residue(residues: Tensor) -> Tensor:
    """The RMS Fourier amplitude (N, 3, octaves) of what `distort` does not explain."""
    opponent = torch.einsum("oc,nchw->nohw", _OPPONENT.to(residues), residues)
    power = torch.fft.rfft2(opponent, norm="forward").abs().square().flatten(2)
    member = functional.one_hot(_octaves(residues.shape[-1]).flatten(), _OCTAVES).to(power)
    return torch.sqrt(power @ member / member.sum(0).clamp(min=1))


def draw_residue(white: Tensor, amplitudes: Tensor) -> Tensor:
    """White noise (N, 3, S, S) shaped to amplitudes that `measure_residue` gave."""
    side_px = white.shape[-1]
    spectrum = torch.fft.rfft2(white, norm="ortho") * amplitudes[..., _octaves(side_px)]
    opponent = torch.fft.irfft2(spectrum, (side_px, side_px), norm="forward")
    return torch.einsum("oc,nohw->nchw", _OPPONENT.to(white), opponent)


def _octaves(side_px: int) -> Tensor:
    """For each Fourier term, the octave of its cycles across the picture, the mean being in 0."""
    down, across = (f(side_px, 1 / side_px) for f in (torch.fft.fftfreq, torch.fft.rfftfreq))
    # By the larger axis, so that a smaller picture's terms fill whole octaves.
    cycles = torch.maximum(down.abs()[:, None], across).clamp(min=1)
    return torch.ceil(cycles.log2() - 1e-3).long().clamp(0, _OCTAVES - 1)


def _spread(maps: Tensor, side_px: int) -> Tensor:
    cells = maps.shape[-1]
    unit = torch.eye(cells, device=maps.device)[None, None]
    matrix = functional.interpolate(unit, (side_px, cells), mode="bicubic", align_corners=True)
    return matrix[0, 0] @ maps @ matrix[0, 0].T


def _luma(pictures: Tensor) -> Tensor:
    """Its own, since stored numbers must keep their meaning whatever a model calls grey."""
    red, green, blue = pictures.split(1, dim=1)
    luma: Tensor = 0.299 * red + 0.587 * green + 0.114 * blue
    return luma


def _centred(maps: Tensor) -> Tensor:
    return maps - maps.mean((2, 3), keepdim=True)
