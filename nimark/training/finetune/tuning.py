"""What the fine-tuning loop needs from each kind of model."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from torch import Tensor, nn

from nimark.embedding.model import TorchEmbedding
from nimark.model import Model
from nimark.recipe import Schedule

Tunable = TypeVar("Tunable", Model, TorchEmbedding)
DRAWS = 7


class Reading(NamedTuple):
    features: Tensor
    flips: Tensor
    """For each photo, the expected share of wrong bits. It ranks models even if their BER is 0."""


class Tuning(nn.Module, ABC, Generic[Tunable]):
    """A model, the part of it that learns, and its loss on the rows of a `PairFile`."""

    batch: int
    parts = 1
    """A batch is computed in this many parts, to save memory."""

    def __init__(self, model: Tunable, schedule: Schedule) -> None:
        super().__init__()
        self.model: Tunable = model
        self.schedule, self.step = schedule, 0

    @property
    @abstractmethod
    def learner(self) -> nn.Module: ...

    def rate_factors(self) -> dict[nn.Module, float]:
        return {}

    @abstractmethod
    def forward(self, rows: Tensor, draws: Tensor) -> Tensor:
        """Return a loss for each row. `draws` are uniform random numbers (N, DRAWS)."""

    @abstractmethod
    def register(self, rows: Tensor, messages: Tensor) -> tuple[Tensor, Tensor]:
        """Return the shown pictures' keys and messages. `messages` are random ones to use."""

    @abstractmethod
    def read_photos(self, model: Tunable, rows: Tensor) -> Reading: ...

    @abstractmethod
    def read_shown(self, model: Tunable, rows: Tensor) -> Tensor:
        """Return the features of the shown pictures, read as if they were photos."""

    @abstractmethod
    def bits(self, keys: Tensor, features: Tensor) -> Tensor:
        """Decode the features of one photo with each key, or of each photo with its own."""

    @abstractmethod
    def perfect_features(self, rows: Tensor) -> Tensor:
        """Return the features that would decode with no error."""
