"""Converts any pixel format and colour profile to 8-bit sRGB."""

import functools
import io

import numpy as np
from PIL import Image, ImageCms

from captures.arrays import Pixels


def to_rgb(image: Image.Image) -> tuple[Pixels, bytes | None]:
    """Return RGB pixels, and the profile that `to_srgb` must still apply to them, if any."""
    profile = image.info.get("icc_profile")
    profile = profile if isinstance(profile, bytes) else None
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        # Viewers show white behind a picture; the colour of transparent pixels is arbitrary.
        mode = "L" if image.mode in ("L", "LA") else "RGB"
        with_alpha = image.convert(mode + "A")
        image = Image.new(mode, image.size, "white")
        image.paste(with_alpha, mask=with_alpha)
    if image.mode in ("L", "CMYK"):
        transform = _srgb_transform(profile, image.mode) if profile else None
        return np.array(transform.apply(image) if transform else image.convert("RGB")), None
    return np.array(image if image.mode == "RGB" else image.convert("RGB")), profile


def to_srgb(pixels: Pixels, profile: bytes | None) -> Pixels:
    transform = _srgb_transform(profile, "RGB") if profile else None
    return np.array(transform.apply(Image.fromarray(pixels))) if transform else pixels


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Scale 16-bit or floating-point grey to 8 bits. Pillow's own conversion would clip it."""
    values = np.nan_to_num(np.asarray(image, np.float32))
    white = 65535 if image.mode != "F" or values.max() > 255 else 255 if values.max() > 1.5 else 1
    return Image.fromarray(np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8))


@functools.lru_cache(maxsize=16)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return None if the profile changes nothing, or is broken: viewers ignore those too."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # Threads share the transform.
        )
    except (OSError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":
        probe = (np.indices((6, 6, 6)).reshape(3, 6, 36).transpose(1, 2, 0) * 51).astype(np.uint8)
        if np.abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 1:
            return None
    return transform
