"""The marked pictures of methods that embed into pixels, and how far they are from their covers."""

import math

import numpy as np

from captures.catalog import (
    Catalog,
    Fidelity,
    add_mark,
    cover_pixels,
    find_mark,
    get_cover,
    get_shot,
)
from captures.photo import encode_png, read_photo
from lab.errors import LabError
from lab.methods import Bits, EmbeddingMethod
from lab.methods.messages import message_bits
from lab.methods.protocol import marked_by
from rigs.protocols import Pixels


def embed(method: EmbeddingMethod, cover: Pixels, message: Bits) -> Pixels:
    marked = np.asarray(method.embed(cover.copy(), message))
    if marked.shape != cover.shape or marked.dtype != np.uint8:
        raise LabError(
            f"the method {method.name!r} must embed into uint8 pixels of shape {cover.shape}, "
            f"and gave {marked.dtype} of shape {marked.shape}. Correct its `embed`."
        )
    return marked


def make_mark(
    method: EmbeddingMethod, cover: Pixels, name: str, message: str
) -> tuple[Pixels, Fidelity]:
    """Return the marked picture, and its PSNR and SSIM. `name` is the cover's, for errors."""
    try:
        marked = embed(method, cover, message_bits(message, method.message_bits))
    except LabError as error:
        raise LabError(f"{name}: {error}") from error
    return marked, Fidelity(psnr_db(cover, marked), ssim(cover, marked))


def mark_cover(catalog: Catalog, method: EmbeddingMethod, cover_id: int, message: str) -> None:
    """Store a cover's marked picture unless it is there already."""
    if not find_mark(catalog, marked_by(method), message):
        name = get_cover(catalog, cover_id).name
        marked, fidelity = make_mark(method, cover_pixels(catalog, cover_id), name, message)
        add_mark(catalog, marked_by(method), message, encode_png(marked), fidelity)


def shown_pixels(catalog: Catalog, shot_id: int) -> Pixels:
    """Return the picture that a shot puts on the screen."""
    shot = get_shot(catalog, shot_id)
    if shot.marked_by is None:
        return cover_pixels(catalog, shot.cover_id)
    sha256 = find_mark(catalog, shot.marked_by, shot.message)
    assert sha256 is not None  # A run's marked pictures are stored before its shots.
    return read_photo(catalog.read(sha256)).pixels


def psnr_db(one: Pixels, other: Pixels) -> float | None:
    """Return None for equal pictures, whose PSNR is infinite."""
    mse = float(np.mean((one.astype(np.float32) - other) ** 2))
    return 10 * math.log10(255**2 / mse) if mse else None


def ssim(one: Pixels, other: Pixels) -> float:
    import pytorch_msssim
    import torch

    a, b = (torch.tensor(pixels).permute(2, 0, 1)[None].float() for pixels in (one, other))
    return float(pytorch_msssim.ssim(a, b, data_range=255))
