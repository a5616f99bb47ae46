"""The marked pictures of methods that embed into pixels, and how far they are from their covers."""

import math
from collections.abc import Iterable

import numpy as np

from captures.catalog import (
    Catalog,
    Fidelity,
    ShownMark,
    StoredMark,
    add_mark,
    cover_pixels,
    find_mark,
    find_method,
    get_cover,
    get_shot,
    set_mark_bits,
)
from captures.errors import CapturesError
from captures.photo import encode_png, read_photo
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method
from lab.methods.messages import message_bits
from lab.methods.protocol import ExternalMethod, embed
from rigs.protocols import Pixels

UNNAMED_MARKS = "given"
"""The name of imported marks whose manifest names no method."""


def marked_picture(method: EmbeddingMethod, cover: Pixels, name: str, message: str) -> Pixels:
    """Mark a cover with a shot's message. `name` is the cover's, for errors."""
    try:
        return embed(method, cover, message_bits(message, method.message_bits))
    except LabError as error:
        raise LabError(f"{name}: {error}") from error


def mark_cover(
    catalog: Catalog, method: EmbeddingMethod, marked_by: str, cover_id: int, message: str
) -> None:
    """Store a cover's mark unless it is there already."""
    if not find_mark(catalog, marked_by, message):
        cover = cover_pixels(catalog, cover_id)
        marked = marked_picture(method, cover, get_cover(catalog, cover_id).name, message)
        bits = _own_bits(method, cover)
        add_mark(catalog, marked_by, message, encode_png(marked), fidelity_of(cover, marked), bits)


def record_unknown_bits(
    catalog: Catalog, maker: Method, marked_by: str, shown: Iterable[ShownMark]
) -> None:
    """Complete the marks of an older catalog, which did not record a folder's own messages."""
    for message, cover_id, mark in shown:
        if mark and mark.bits == "":
            bits = _own_bits(maker, cover_pixels(catalog, cover_id))
            set_mark_bits(catalog, marked_by, message, bits)


def _own_bits(method: Method, cover: Pixels) -> str | None:
    return method.own_message(cover) if isinstance(method, ExternalMethod) else None


def marked_pixels(catalog: Catalog, mark: StoredMark) -> Pixels:
    return read_photo(catalog.read(mark.sha256)).pixels


def shown_pixels(catalog: Catalog, shot_id: int) -> Pixels:
    """Return the picture that a shot shows. It is the cover if a manifest gave no marked one."""
    shot = get_shot(catalog, shot_id)
    if shot.marked_by is not None:
        if mark := find_mark(catalog, shot.marked_by, shot.message):
            return marked_pixels(catalog, mark)
        # A sweep stores its marked pictures before its shots, and must not show the cover.
        maker = find_method(catalog, shot.marked_by)
        if not (maker and maker.imported):
            raise CapturesError(
                f"shot {shot_id} lacks its marked picture. Run `nimark-lab catalog check`."
            )
    return cover_pixels(catalog, shot.cover_id)


def fidelity_of(cover: Pixels, marked: Pixels) -> Fidelity:
    return Fidelity(psnr_db(cover, marked), ssim(cover, marked))


def psnr_db(one: Pixels, other: Pixels) -> float | None:
    """Return None for equal pictures, whose PSNR is infinite."""
    mse = float(np.mean((one.astype(np.float32) - other) ** 2))
    return 10 * math.log10(255**2 / mse) if mse else None


def ssim(one: Pixels, other: Pixels) -> float:
    import pytorch_msssim
    import torch

    a, b = (torch.tensor(pixels).permute(2, 0, 1)[None].float() for pixels in (one, other))
    return float(pytorch_msssim.ssim(a, b, data_range=255))
