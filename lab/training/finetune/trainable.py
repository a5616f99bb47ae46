"""The part of a method that fine-tuning trains: NiMark's restorer, or an embedding's decoder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic

import torch
from torch import Tensor

from captures.catalog import Catalog, cover_pixels
from captures.rectify import square
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods import Method, load_method
from lab.methods.networks import NetworkMethod, as_network_method
from lab.methods.photometry import Corrections, corrections_of
from lab.methods.protocol import ModelMethod
from lab.methods.torch_adapter import as_method
from lab.methods.variants import base_of, split_variant, with_variant
from lab.training.finetune.setups import name_setups
from lab.training.pairs import as_batch
from nimark.embedding.model import TorchEmbedding
from nimark.model import Model
from nimark.pictures import stretch
from nimark.training.finetune.causes import Cause, error_causes
from nimark.training.finetune.decoder_tuning import DecoderTuning, decoder_row
from nimark.training.finetune.pairs import PairFile
from nimark.training.finetune.restorer_tuning import (
    NO_SETUP,
    RestorerTuning,
    restorer_row,
    restorer_shape,
    unpack_restorer_rows,
)
from nimark.training.finetune.tuning import Tunable, Tuning
from rigs.protocols import Pixels

_CACHED_COVER_PIXELS = 4096 * 64 * 64  # 200 MB


class Trainable(ABC, Generic[Tunable]):
    """Call `prepare` before the methods that follow it."""

    # For the CPU and for a GPU: the steps for each photo, the fewest steps, and the most.
    _cpu_steps: tuple[int, int, int]
    _gpu_steps: tuple[int, int, int]

    def __init__(self, method: Method, model: Tunable) -> None:
        self.method = method
        self.model: Tunable = model

    def default_steps(self, photos: int) -> int:
        each, fewest, most = self._cpu_steps if self.model.device.type == "cpu" else self._gpu_steps
        return min(max(each * photos, fewest), most)

    def corrections_to_try(self, catalog: Catalog, pairs: Sequence[Pair]) -> list[Corrections]:
        """Return the method's own corrections, and then the lab's newer ones if it has any."""
        return [corrections_of(self.method)]

    def prepare(self, training: Sequence[Pair], steps: int, seed: int) -> None:
        """Size the training to its pairs and its steps."""

    @abstractmethod
    def row(self, catalog: Catalog, pair: Pair, photo: Pixels) -> Tensor: ...

    @abstractmethod
    def tuning(self) -> Tuning[Tunable]: ...

    @abstractmethod
    def as_method(self, name: str, model: Tunable) -> Method: ...

    def causes(self, model: Tunable, validation: PairFile) -> dict[str, Cause]:
        return {}


class TrainableRestorer(Trainable[Model]):
    _cpu_steps, _gpu_steps = (5, 1500, 50_000), (15, 1500, 200_000)

    def __init__(self, method: Method, model: Model) -> None:
        super().__init__(method, model)
        self._cover = lru_cache(_CACHED_COVER_PIXELS // model.side_px**2)(self._read_cover)

    def corrections_to_try(self, catalog: Catalog, pairs: Sequence[Pair]) -> list[Corrections]:
        own = corrections_of(self.method)
        renewed = own.renewed(catalog, pairs)
        return [own] if renewed.records() == own.records() else [own, renewed]

    def prepare(self, training: Sequence[Pair], steps: int, seed: int) -> None:
        self._photos, self._seed = len(training), seed
        names = name_setups(pair.levels for pair in training)
        setups = sorted(names.values())
        self._shape = restorer_shape(self.model, setups, len(training), steps, self.model.device)
        numbers = {name: number for number, name in enumerate(self._shape.setups)}
        self._setups = {levels: numbers.get(name, NO_SETUP) for levels, name in names.items()}
        unnamed = sum(pair.levels.camera is None for pair in training)
        self._mixed_devices = unnamed > len(training) / 2

    def row(self, catalog: Catalog, pair: Pair, photo: Pixels) -> Tensor:
        pictures = as_batch(photo), self._cover(catalog, pair.cover_id)
        return restorer_row(*pictures, self._setups.get(pair.levels, NO_SETUP), self.model.side_px)

    def tuning(self) -> Tuning[Model]:
        options = self._shape, self._photos, self._seed
        return RestorerTuning(self.model, *options, mixed_devices=self._mixed_devices)

    def as_method(self, name: str, model: Model) -> Method:
        return as_method(name, model)

    def causes(self, model: Model, validation: PairFile) -> dict[str, Cause]:
        batches = validation.in_order(RestorerTuning.batch, model.device)
        parts = (unpack_restorer_rows(rows, model.side_px) for rows in batches)
        return error_causes(model, ((maps, covers) for maps, covers, _ in parts))

    def _read_cover(self, catalog: Catalog, cover_id: int) -> Tensor:
        return stretch(as_batch(square(cover_pixels(catalog, cover_id))), self.model.side_px)


class TrainableDecoder(Trainable[TorchEmbedding]):
    _cpu_steps, _gpu_steps = (1, 200, 1000), (5, 1500, 50_000)

    def row(self, catalog: Catalog, pair: Pair, photo: Pixels) -> Tensor:
        marking = pair.marking(catalog)
        if not marking or len(marking.bits) != self.model.message_bits:
            raise LabError(
                f"shot {pair.shot_id} lacks its message. Run `nimark-lab catalog check`."
            )
        message = torch.tensor([int(bit) for bit in marking.bits])
        pictures = as_batch(photo), as_batch(pair.shown(catalog))
        return decoder_row(*pictures, message, self.model.facts.side_px)

    def tuning(self) -> Tuning[TorchEmbedding]:
        return DecoderTuning(self.model)

    def as_method(self, name: str, model: TorchEmbedding) -> Method:
        return with_variant(as_network_method(name, model), split_variant(self.method.name)[1])


def load_trainable(lab: Path, name: str, device: str) -> Trainable[Any]:
    method = load_method(name, lab, device)
    if isinstance(method, ModelMethod):
        return TrainableRestorer(method, method.model)
    network = base_of(method)
    if isinstance(network, NetworkMethod) and isinstance(model := network.load(), TorchEmbedding):
        return TrainableDecoder(method, model)
    raise LabError(
        f"{name!r} has no restorer or decoder to fine-tune. Give a NiMark model such as paper, or "
        "an embedding network such as pimog that is not an ONNX file."
    )
