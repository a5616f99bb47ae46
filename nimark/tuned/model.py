"""A NiMark model whose photos first pass through a photo restorer."""

from collections.abc import Callable
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional

from nimark.info import Info
from nimark.model import Model, Reduce, weights_hash
from nimark.pictures import as_float, check_pictures
from nimark.recipe import Recipe
from nimark.texture import FINE_PX
from nimark.tuned.inputs import photo_maps
from nimark.tuned.restorer import PhotoRestorer, PhotoRestorerShape

# The version of the photo restorer's arithmetic. It is part of the hash.
_PREPROCESSING = "photo restorer 1"
# How far a patch may be darker than black or lighter than white, and how much further it is when
# the photo gets its largest share.
_ALLOWED_OVERSHOOT, _FULL_OVERSHOOT, _MAX_FALLBACK = 0.05, 0.1, 0.7
_GAIN_WINDOW_PX = 5
# Below this variance, a patch is too flat to tell by how much its contrast was changed.
_FLAT_VARIANCE = 1e-4


class TunedModel(Model):
    """A restored photo takes the frozen path that covers take, so a perfect one has no errors."""

    architecture = "moments-photo-restorer"

    def __init__(self, recipe: Recipe, info: Info | None = None, **shape: Any) -> None:
        super().__init__(recipe, info)
        del self.restorer
        self.photo_restorer = PhotoRestorer(PhotoRestorerShape(**shape), self.side_px)

    @classmethod
    def starting_from(cls, base: Model, shape: PhotoRestorerShape) -> Self:
        """Copy the base's key side, and its photo restorer if that has `shape`'s first setups."""
        model = cls(base.recipe, base.info, **shape.model_dump())
        own = model.state_dict()
        for name, weights in base.state_dict().items():
            if name in own:  # A tensor with a row for each setup may have gained rows.
                own[name][: len(weights)] = weights
        return model.requires_grad_(False).eval()

    @property
    def photo_px(self) -> int:
        return FINE_PX

    @property
    def shape(self) -> dict[str, Any]:
        return self.photo_restorer.shape.model_dump(mode="json")

    @property
    def hash(self) -> str:
        return weights_hash(f"{self.key_hash} {_PREPROCESSING}", self.photo_restorer)

    def for_extractor(self, maps: Tensor, mixed_precision: bool = False) -> Tensor:
        pictures: Tensor = self.cover_restorer(self._restored(maps), mixed_precision)
        return pictures

    @torch.no_grad()
    def restore(self, photos: Tensor) -> Tensor:
        """Restore photos small, and put their fine detail back at the corrected contrast."""
        check_pictures(photos, "photos")

        def gain_and_offset(maps: Tensor) -> Tensor:
            before, after = maps[:, :3], self._restored(maps)
            variance = _covariance(before, before) + _FLAT_VARIANCE
            gain = _local_mean(_covariance(before, after) / variance).clamp(0, 2)
            return torch.cat([gain, after - gain * before], 1)

        small = self._in_batches(photo_maps, gain_and_offset, photos, "photos")
        gain, offset = functional.interpolate(small, photos.shape[2:], mode="bicubic").chunk(2, 1)
        return offset.addcmul(gain, as_float(photos)).clamp_(0, 1)

    def _reduce_and_restore(self) -> tuple[Reduce, Callable[..., Tensor]]:
        return photo_maps, self.for_extractor

    def _restored(self, maps: Tensor) -> Tensor:
        """Restore photos, but fall back towards any whose result is no possible picture.

        At a setup that did not train it, the restorer may subtract glare that is not there.
        """
        pictures: Tensor = self.photo_restorer(maps).pictures
        patches = functional.avg_pool2d(pictures.mean(1, keepdim=True), self.side_px // 16)
        low = (patches.amin((2, 3), keepdim=True) + _ALLOWED_OVERSHOOT).clamp(max=0)
        high = (patches.amax((2, 3), keepdim=True) - _ALLOWED_OVERSHOOT).clamp(min=1)
        doubt = ((high - low - 1) / _FULL_OVERSHOOT).clamp(max=1)
        return ((pictures - low) / (high - low)).lerp(maps[:, :3], _MAX_FALLBACK * doubt)


def _local_mean(maps: Tensor) -> Tensor:
    window = _GAIN_WINDOW_PX
    return functional.avg_pool2d(maps, window, 1, window // 2, count_include_pad=False)


def _covariance(one: Tensor, other: Tensor) -> Tensor:
    return _local_mean(one * other) - _local_mean(one) * _local_mean(other)
