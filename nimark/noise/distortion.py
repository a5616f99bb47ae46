"""A model of one capture's distortion, with a few hundred parameters that suit any picture size."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

from nimark.devices import constant
from nimark.noise.effects import blur, coordinates, resample, upsample

# Blur widths as shares of the side: defocus and sharpening, then a phone's local tone mapping.
_DETAIL_SHARES = (1 / 100, 1 / 32, 1 / 10)
_TONE_TERMS = 5
_OCTAVES = 9
# An orthogonal basis of grey and two colour differences, in which residues are about independent.
_OPPONENT = ((1, 1, 1), (1, 0, -1), (1, -2, 1))

SHAPES = {
    "shift": (2, 4, 4),
    "gain": (3, 6, 6),
    "glare": (1, 6, 6),
    "colour": (3, 3),
    "tone": (3, _TONE_TERMS),
    "detail": (len(_DETAIL_SHARES),),
    "residue": (3, _OCTAVES),
}
"""The parameters of one capture. All zeros leave a cover unchanged."""


def distort(covers: Tensor, parameters: Mapping[str, Tensor]) -> Tensor:
    """Apply N captures' parameters to covers (N, 3, S, S), without the residue or clipping."""
    side_px = covers.shape[-1]
    grid = torch.stack(torch.broadcast_tensors(*coordinates(covers)))
    photos = resample(covers, grid + upsample(parameters["shift"], side_px))
    photos = photos + (parameters["colour"] @ (photos - _luma(photos)).flatten(2)).view_as(photos)
    # Only the tone curve sets the mean level, so that one capture's shading suits another's tone.
    gain, glare = (upsample(_centred(parameters[name]), side_px) for name in ("gain", "glare"))
    photos = photos * (1 + gain) + glare * (1 - photos)
    photos = apply_tone(photos, parameters["tone"])
    grey = _luma(photos)
    details = torch.cat([grey - blur(grey, share * side_px) for share in _DETAIL_SHARES], 1)
    return photos + (parameters["detail"][..., None, None] * details).sum(1, keepdim=True)


def apply_tone(pictures: Tensor, terms: Tensor) -> Tensor:
    """Add a Chebyshev series to each channel. A small change needs only small terms (N, 3, 5)."""
    signed = (2 * pictures - 1).clamp(-1, 1)
    a, b, c, d, e = terms[..., None, None].unbind(2)
    curve = 8 * e
    for coefficient in (4 * d, 2 * c - 8 * e, b - 3 * d, a - c + e):
        curve = coefficient.addcmul(curve, signed)
    return pictures + curve


def measure_residue(residues: Tensor) -> Tensor:
    """Return the RMS Fourier amplitude (N, 3, octaves) of what `distort` does not explain."""
    opponent = torch.einsum("oc,nchw->nohw", _opponent_basis(residues), residues)
    power = torch.fft.rfft2(opponent, norm="forward").abs().square().flatten(2)
    member = functional.one_hot(_octaves(residues).flatten(), _OCTAVES).to(power)
    return torch.sqrt(power @ member / member.sum(0).clamp(min=1))


def draw_residue(white: Tensor, amplitudes: Tensor) -> Tensor:
    """Shape white noise (N, 3, S, S) to the amplitudes that `measure_residue` gave."""
    side_px = white.shape[-1]
    spectrum = torch.fft.rfft2(white, norm="ortho") * amplitudes[..., _octaves(white)]
    opponent = torch.fft.irfft2(spectrum, (side_px, side_px), norm="forward")
    return torch.einsum("oc,nohw->nchw", _opponent_basis(white), opponent)


def _opponent_basis(pictures: Tensor) -> Tensor:
    return functional.normalize(constant(_OPPONENT, pictures.device), dim=1).to(pictures.dtype)


def _octaves(pictures: Tensor) -> Tensor:
    """Return each Fourier term's octave, in cycles across the picture. The mean is in octave 0."""
    side_px, device = pictures.shape[-1], pictures.device
    down, across = (
        f(side_px, 1 / side_px, device=device) for f in (torch.fft.fftfreq, torch.fft.rfftfreq)
    )
    # By the larger axis, so that a smaller picture's terms fill whole octaves.
    cycles = torch.maximum(down.abs()[:, None], across).clamp(min=1)
    return torch.ceil(cycles.log2() - 1e-3).long().clamp(0, _OCTAVES - 1)


def _luma(pictures: Tensor) -> Tensor:
    """Compute grey apart from `to_grey`: stored parameters must stay valid if that changes."""
    red, green, blue = pictures.split(1, dim=1)
    luma: Tensor = 0.299 * red + 0.587 * green + 0.114 * blue
    return luma


def _centred(maps: Tensor) -> Tensor:
    return maps - maps.mean((2, 3), keepdim=True)
