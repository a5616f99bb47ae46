"""Digital attacks on a picture. None is undone before decoding."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from nimark.errors import NimarkError

Pixels = NDArray[np.uint8]
_Apply = Callable[[Pixels, float, np.random.Generator], ArrayLike]


def _jpeg(picture: Pixels, quality: float, _: object) -> ArrayLike:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=int(quality))
    return np.array(Image.open(file))


def _noise(picture: Pixels, sigma: float, rng: np.random.Generator) -> ArrayLike:
    return picture + 255 * sigma * rng.standard_normal(picture.shape, np.float32)


def _salt_pepper(picture: Pixels, share: float, rng: np.random.Generator) -> ArrayLike:
    draw = rng.random((*picture.shape[:2], 1), np.float32)
    return np.where(draw < share, np.uint8(255) * (draw < share / 2), picture)


def _blur(picture: Pixels, sigma_px: float, _: object) -> ArrayLike:
    return cv2.GaussianBlur(picture, (0, 0), sigma_px)


def _median(picture: Pixels, side_px: float, _: object) -> ArrayLike:
    return cv2.medianBlur(picture, int(side_px))


def _scale(picture: Pixels, factor: float, _: object) -> ArrayLike:
    image = Image.fromarray(picture)
    width, height = (max(1, round(side * factor)) for side in image.size)
    scaled = image.resize((width, height), Image.Resampling.BICUBIC)
    return np.array(scaled.resize(image.size, Image.Resampling.BICUBIC))


def _rotate(picture: Pixels, angle_deg: float, _: object) -> ArrayLike:
    return np.array(Image.fromarray(picture).rotate(angle_deg, Image.Resampling.BILINEAR))


def _crop(picture: Pixels, share: float, _: object) -> ArrayLike:
    image = Image.fromarray(picture)
    x, y = (side * (1 - math.sqrt(1 - share)) / 2 for side in image.size)
    box = (x, y, image.width - x, image.height - y)
    return np.array(image.resize(image.size, Image.Resampling.BICUBIC, box))


def _cutout(picture: Pixels, share: float, _: object) -> ArrayLike:
    height, width = (round(side * math.sqrt(share)) for side in picture.shape[:2])
    cut = picture.copy()
    cut[:height, :width] = 0
    return cut


def _brightness(picture: Pixels, factor: float, _: object) -> ArrayLike:
    return picture * np.float32(factor)


@dataclass(frozen=True)
class _Kind:
    apply: _Apply
    meaning: str
    low: float
    high: float
    standard: tuple[float, ...]
    step: int | None = None


_KINDS = {
    "jpeg": _Kind(_jpeg, "a whole quality", 1, 100, (70, 30, 10), step=1),
    "noise": _Kind(_noise, "a deviation as a share of full scale", 0, 1, (0.03, 0.1)),
    "salt-pepper": _Kind(_salt_pepper, "a share of the pixels", 0, 1, (0.05,)),
    "blur": _Kind(_blur, "a deviation in pixels", 0.1, 50, (1, 3)),
    "median": _Kind(_median, "an odd window in pixels", 3, 51, (3, 7), step=2),
    "scale": _Kind(_scale, "a factor", 0.01, 8, (0.5, 0.25)),
    "rotate": _Kind(_rotate, "an angle in degrees", -360, 360, (2, 10)),
    "crop": _Kind(_crop, "the share of the area lost", 0, 0.99, (0.05, 0.25)),
    "cutout": _Kind(_cutout, "the share of the area lost", 0, 1, (0.1,)),
    "brightness": _Kind(_brightness, "a factor", 0, 10, (0.6, 1.4)),
}


@dataclass(frozen=True)
class Attack:
    """One kind at one strength, written as `jpeg:30`. The kind `none` changes nothing."""

    kind: str
    strength: float = 0.0

    def __post_init__(self) -> None:
        if self.kind == "none":
            return
        kind = _kind(self.kind)
        on_step = not kind.step or (self.strength - kind.low) % kind.step == 0
        if not (kind.low <= self.strength <= kind.high and on_step):
            raise NimarkError(
                f"The attack {self} needs {kind.meaning}, from {kind.low:g} to {kind.high:g}."
            )

    def __str__(self) -> str:
        return "none" if self.kind == "none" else f"{self.kind}:{self.strength:.15g}"

    def __call__(self, picture: Pixels, seed: int = 0) -> Pixels:
        """Return the attacked copy of an RGB picture (H, W, 3), at the same size."""
        if self.kind == "none":
            return picture.copy()
        rng = np.random.default_rng(seed)
        result = np.asarray(_KINDS[self.kind].apply(picture, self.strength, rng))
        return result if result.dtype == np.uint8 else result.round().clip(0, 255).astype(np.uint8)


def standard_attacks() -> list[Attack]:
    return [Attack("none"), *(attack for name in _KINDS for attack in parse_attacks(name))]


def parse_attacks(text: str) -> list[Attack]:
    """Parse `jpeg:30` as one attack, and `jpeg` as that kind at its standard strengths."""
    name, colon, strength = (part.strip() for part in text.lower().partition(":"))
    if name == "none" and not colon:
        return [Attack("none")]
    kind = _kind(name)
    try:
        strengths = (float(strength),) if colon else kind.standard
    except ValueError:
        raise NimarkError(
            f"The attack {text!r} needs one number after the colon, as in "
            f"{name}:{kind.standard[0]:g}. Repeat the option for more strengths."
        ) from None
    return [Attack(name, value) for value in strengths]


def _kind(name: str) -> _Kind:
    if name not in _KINDS:
        raise NimarkError(f"There is no attack {name!r}. Choose from: {', '.join(_KINDS)}.")
    return _KINDS[name]
