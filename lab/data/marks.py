"""The marked pictures of methods that embed into pixels, and how far they are from their covers."""

import math

import numpy as np

from captures.catalog import Catalog
from captures.catalog.covers import cover_pixels
from captures.photo import encode_png, read_photo
from lab.errors import LabError
from lab.methods import Bits, EmbeddingMethod
from lab.methods.messages import message_bits
from lab.methods.protocol import marked_by
from rigs.protocols import Pixels

_FIND = "SELECT sha256 FROM marks WHERE method_hash = ? AND message = ?"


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
) -> tuple[Pixels, dict[str, float | None]]:
    """Return the marked picture, and its PSNR and SSIM. `name` is the cover's, for errors."""
    try:
        marked = embed(method, cover, message_bits(message, method.message_bits))
    except LabError as error:
        raise LabError(f"{name}: {error}") from error
    return marked, {"psnr_db": psnr_db(cover, marked), "ssim": ssim(cover, marked)}


def mark_cover(catalog: Catalog, method: EmbeddingMethod, cover_id: int, message: str) -> None:
    if catalog.value(_FIND, [marked_by(method), message]):
        return
    name = catalog.value("SELECT name FROM covers WHERE id = ?", [cover_id])
    marked, fidelity = make_mark(method, cover_pixels(catalog, cover_id), name, message)
    row = {"method_hash": marked_by(method), "message": message}
    row |= {"sha256": catalog.keep(encode_png(marked), "covers", "marked.png")}
    catalog.insert("marks", row | fidelity, ignore=True)


def shown_pixels(catalog: Catalog, shot_id: int) -> Pixels:
    """The picture that a shot puts on the screen."""
    sql = "SELECT cover_id, marked_by, message FROM shots WHERE id = ?"
    cover_id, method_hash, message = catalog.rows(sql, [shot_id])[0]
    if method_hash is None:
        return cover_pixels(catalog, cover_id)
    return read_photo(catalog.read(catalog.value(_FIND, [method_hash, message]))).pixels


def psnr_db(one: Pixels, other: Pixels) -> float | None:
    """None for equal pictures, whose PSNR is infinite."""
    mse = float(np.mean((one.astype(np.float32) - other) ** 2))
    return 10 * math.log10(255**2 / mse) if mse else None


def ssim(one: Pixels, other: Pixels) -> float:
    import pytorch_msssim
    import torch

    a, b = (torch.tensor(pixels).permute(2, 0, 1)[None].float() for pixels in (one, other))
    return float(pytorch_msssim.ssim(a, b, data_range=255))
