"""Variants of a method, which a suffix to its name selects: `@strength=0.5` and `@marks=NAME`."""

import hashlib
import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lab.errors import LabError
from lab.methods.protocol import (
    Bits,
    EmbeddingMethod,
    ExternalMethod,
    Method,
    Pictures,
    SizePx,
    TorchMethod,
    embed,
    marked_by,
    photo_features,
    table_notes,
)

MAX_STRENGTH = 100


def split_variant(name: str) -> tuple[str, str]:
    """Split `pimog@strength=2` into `pimog` and `@strength=2`. Most names have no suffix."""
    found = re.search("@(strength|marks)=", name)
    return (name[: found.start()], name[found.start() :]) if found else (name, "")


def split_strength(name: str) -> tuple[str, float]:
    """Return a method's name without its strength, and the strength."""
    found = re.fullmatch(r"((?:(?!@marks=).)*)@strength=(\d+(?:\.\d+)?(?:e-\d+)?)(.*)", name)
    return (found[1] + found[3], float(found[2])) if found else (name, 1.0)


def strength_suffix(strength: float) -> str:
    return "" if strength == 1 else f"@strength={strength:.12g}"


def with_variant(method: Method, suffix: str) -> Method:
    if not suffix:
        return method
    if isinstance(method, ExternalMethod):
        raise LabError(f"{method.name!r} is a folder with fixed pictures. Leave out {suffix}.")
    kind, _, value = suffix.partition("=")
    if kind == "@marks":
        return StatedReader(method, value.strip())
    if not isinstance(method, EmbeddingMethod):
        raise LabError(f"{method.name!r} changes no pixel, so it has no strength. Remove {suffix}.")
    try:
        strength = float(value)
    except ValueError:
        strength = math.nan
    if not 0 < strength <= MAX_STRENGTH:
        raise LabError(
            f"{method.name}{suffix:.60}: give a strength above 0 and up to {MAX_STRENGTH}, "
            "as in @strength=0.5."
        )
    return method if strength == 1 else ScaledMarks(method, strength)


def base_of(method: Method) -> Method:
    return method.base if isinstance(method, _Variant) else method


class _Variant:
    """It decodes as its base does, and stores its results apart."""

    def __init__(self, base: Method, suffix: str) -> None:
        self.base, self.name = base, base.name + suffix
        self.hash = _hash(base.hash, suffix)
        self.marks_hash = _hash(marked_by(base) or base.hash, suffix)
        self.message_bits, self.threshold = base.message_bits, base.threshold
        self.simulated, self.seen_covers = base.simulated, base.seen_covers
        self.table_notes = table_notes(base)
        if isinstance(base, TorchMethod):
            self.torch_device = base.torch_device

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        return self.base.register(covers, messages)

    def features(self, photos: Pictures) -> NDArray[Any]:
        return self.base.features(photos)

    def features_at(self, photos: Pictures, sizes_px: Sequence[SizePx]) -> NDArray[Any]:
        return photo_features(self.base, photos, sizes_px)

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return self.base.read(keys, features)


class ScaledMarks(_Variant):
    """An embedding method whose change to the cover is multiplied by `strength`."""

    def __init__(self, base: EmbeddingMethod, strength: float) -> None:
        super().__init__(base, strength_suffix(strength))
        self._embedding, self.strength = base, strength
        self.table_notes += (
            "a strength multiplies the difference between marked picture and cover.",
        )

    def embed(self, cover: Pictures, message: Bits) -> Pictures:
        change = embed(self._embedding, cover, message).astype(np.float32) - cover
        return np.asarray((cover + self.strength * change).round().clip(0, 255), np.uint8)


class StatedReader(_Variant):
    """A decoder that reads the marks of the method `maker`, because the user says so."""

    def __init__(self, base: Method, maker: str) -> None:
        super().__init__(base, f"@marks={maker}")
        self.maker = maker
        self.table_notes = (f"reads the marks of {maker}, as stated by the user.",)


def _hash(base_hash: str, suffix: str) -> str:
    return hashlib.sha256(f"{base_hash}{suffix}".encode()).hexdigest()
