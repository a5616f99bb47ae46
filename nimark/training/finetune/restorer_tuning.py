"""Training a NiMark model's photo restorer. Nothing that a key depends on changes."""

from collections.abc import Callable, Iterable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from nimark.model import Model
from nimark.pictures import stretch
from nimark.recipe import Schedule
from nimark.training.augment import MIN_CROP, random_transforms, transform
from nimark.training.finetune.pairs import pack, unpack
from nimark.training.finetune.tuning import Reading, Tuning
from nimark.training.losses import flip_rate
from nimark.tuned.inputs import CHANNELS, photo_maps
from nimark.tuned.model import TunedModel
from nimark.tuned.restorer import MAX_SETUPS, PhotoRestorerShape

NO_SETUP = -1
_LEARNING_RATE, _FEW_PHOTOS_RATE = 0.006, 0.003
_TABLE_RATE = 3.0
_FEW_PHOTOS = 500
# The width and the curves of a restorer, from this number of photos on.
_SIZES = {0: (16, 12), _FEW_PHOTOS: (24, 16), 5000: (32, 24), 20_000: (48, 32)}
# A GPU has time for a larger one.
_GPU_PHOTOS_FACTOR = 2
# The weight decay is this over the number of photos: it forgets in a fixed number of epochs.
_DECAY_PHOTOS = 100
_TYPICAL_FLIPS = 0.03
_PIXEL_WEIGHT = 0.2
_SETUP_WEIGHT = 0.3
_CROPPED_SHARE = 0.75


def restorer_shape(
    base: Model, setups: Iterable[str], photos: int, steps: int, device: torch.device
) -> PhotoRestorerShape:
    """Size a restorer. A base's own keeps its size and its setups, so that training continues."""
    if isinstance(base, TunedModel):
        shape = base.photo_restorer.shape
        names = tuple(dict.fromkeys([*shape.setups, *setups]))
        return shape.model_copy(update={"setups": names[:MAX_SETUPS]})
    # A large restorer needs many steps as well as many photos.
    usable = min(photos, steps // 2) * (1 if device.type == "cpu" else _GPU_PHOTOS_FACTOR)
    width, curves = _SIZES[max(count for count in _SIZES if count <= usable)]
    return PhotoRestorerShape(width=width, curves=curves, setups=tuple(dict.fromkeys(setups)))


def restorer_row(photo: Tensor, cover: Tensor, setup: int, side_px: int) -> Tensor:
    """Make a pair's row from two pictures (1, 3, H, W), and the number of the photo's setup."""
    return pack(photo_maps(photo, side_px), stretch(cover, side_px), torch.tensor(setup))


def unpack_restorer_rows(rows: Tensor, side_px: int) -> list[Tensor]:
    """Return the photos' maps, the covers and the setups."""
    return unpack(rows, (CHANNELS, side_px, side_px), (3, side_px, side_px), ())


class RestorerTuning(Tuning[Model]):
    """With `mixed_devices`, it also trains on crops and quarter turns.

    They would harm known devices, whose blur and tone mapping have one size and one direction.
    """

    batch = 16

    def __init__(
        self, base: Model, shape: PhotoRestorerShape, photos: int, seed: int, *, mixed_devices: bool
    ) -> None:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed % 2**63)
            model = TunedModel.starting_from(base, shape)
        decay = min(1, _DECAY_PHOTOS / photos)
        rate = _FEW_PHOTOS_RATE if photos < _FEW_PHOTOS else _LEARNING_RATE
        super().__init__(model, Schedule(learning_rate=rate, weight_decay=decay))
        self._mixed_devices, self.parts = mixed_devices, base.recipe.accumulate

    @property
    def learner(self) -> nn.Module:
        return self.model.get_submodule("photo_restorer")

    def rate_factors(self) -> dict[nn.Module, float]:
        return {self.learner.get_submodule("table"): _TABLE_RATE}

    def forward(self, rows: Tensor, draws: Tensor) -> Tensor:
        maps, covers, setups = self._unpack(rows)
        move = self._move(draws)
        restored, logits = self.learner(maps, move)
        covers = move(covers)
        flips = flip_rate(self._embed(restored), self._embed(covers))
        squared: Tensor = (restored - covers).square().mean((1, 2, 3))
        # The root and the logarithm keep a few very bad photos from dominating the gradient.
        loss = 2 * (flips / _TYPICAL_FLIPS).sqrt() + _PIXEL_WEIGHT * (squared + 1e-6).log()
        setup_loss = functional.cross_entropy(
            logits, setups.long(), ignore_index=NO_SETUP, reduction="none"
        )
        return loss + _SETUP_WEIGHT * setup_loss

    def register(self, rows: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        return self.model.register(self._unpack(rows)[1], messages), messages

    def read_photos(self, model: Model, rows: Tensor) -> Reading:
        maps, covers, _ = self._unpack(rows)
        extractor, pictures = model.encoder.extractor, model.for_extractor(maps)
        flips = flip_rate(extractor.embed(pictures), self._embed(covers))
        return Reading(extractor.signs(pictures), flips)

    def read_shown(self, model: Model, rows: Tensor) -> Tensor:
        return model.features(self._unpack(rows)[1])

    def perfect_features(self, rows: Tensor) -> Tensor:
        return self.model.encoder.extractor.signs(self.model.cover_restorer(self._unpack(rows)[1]))

    def bits(self, keys: Tensor, features: Tensor) -> Tensor:
        return self.model.read(keys, features)

    def _unpack(self, rows: Tensor) -> list[Tensor]:
        return unpack_restorer_rows(rows, self.model.side_px)

    def _embed(self, pictures: Tensor) -> Tensor:
        return self.model.encoder.extractor.embed(self.model.cover_restorer(pictures))

    def _move(self, draws: Tensor) -> Callable[[Tensor], Tensor]:
        if not self._mixed_devices:
            axes = ((), (2,), (3,), (2, 3))[self.step % 4]
            return lambda maps: maps.flip(axes) if axes else maps
        # The last draw's first digits choose the quarter turn, so its later ones are free.
        cropped = (1024 * draws[:, -1:]).frac() < _CROPPED_SHARE
        return partial(transform, matrices=random_transforms(draws, 1 - (1 - MIN_CROP) * cropped))
