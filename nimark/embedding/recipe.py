"""The recipe of an embedding network: its width, its noise, its loss and its schedule."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from nimark.embedding.facts import NETWORKS, NetworkName
from nimark.recipe import FIRST_GENERATED_SEED, Frozen, NoiseNames

EMBEDDING_RECIPES = (
    "pimog", "srwss", "s2r", "stegastamp", "ssds-style", "pimog-short", "srwss-short",
)  # fmt: skip

_Weight = Annotated[float, Field(ge=0, le=1e6)]
_Share = Annotated[float, Field(ge=0, le=1)]
Ramp = tuple[_Share, _Share]
"""The shares of the steps at which a term starts to grow from zero, and is at full strength."""


class LossWeights(Frozen):
    """docs/models.md defines each term."""

    message: _Weight = 1
    pixel: _Weight = 0
    gradient_mask: _Weight = 0
    edge_mask: _Weight = 0
    yuv: _Weight = 0
    critic: _Weight = 0
    below_psnr: _Weight = 0
    psnr_db: float = Field(36, ge=10, le=60)
    ramp: Ramp = (0, 0)
    border_ramp: Ramp = (1, 1)


class EmbeddingRecipe(Frozen):
    network: NetworkName
    width: float = Field(1, ge=1 / 32, le=2)
    note: str = Field("", max_length=300)
    seed: int = Field(0, ge=0, lt=2**32)
    noise: NoiseNames = Field(("screen",), min_length=1)
    noise_ramp: Ramp = (0, 0)
    generated_covers: int = Field(0, ge=0, le=100_000)
    augment: bool = False
    batch: int = Field(16, ge=1, le=1024)
    accumulate: int = Field(1, ge=1, le=1024)
    steps: int = Field(62_500, ge=1, le=100_000_000)
    learning_rate: float = Field(0.001, gt=0, le=1)
    warm_up: float = Field(0, ge=0, lt=1)
    final_rate: _Share = 1
    weight_decay: float = Field(0, ge=0, le=1)
    freeze_statistics: _Share = 1
    half_precision: bool = False
    loss: LossWeights = LossWeights(pixel=1)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.accumulate > self.batch:
            raise ValueError(f"accumulate is more than the batch of {self.batch}. Lower it.")
        if any(a > b for a, b in (self.noise_ramp, self.loss.ramp, self.loss.border_ramp)):
            raise ValueError("a ramp ends before it starts. Give [start, end], as in [0, 0.1].")
        return self

    @property
    def cover_px(self) -> int:
        """The side at which training holds its covers, with room for crops."""
        side_px = NETWORKS[self.network].side_px
        return side_px * 3 // 2 if self.augment else side_px

    @property
    def generated_seeds(self) -> range:
        return range(FIRST_GENERATED_SEED, FIRST_GENERATED_SEED + self.generated_covers)


def shipped_embedding_recipe(name: str) -> EmbeddingRecipe:
    text = (Path(__file__).parent / "recipes" / f"{name}.toml").read_text("utf-8")
    return EmbeddingRecipe.model_validate(tomllib.loads(text))


def ramp_share(ramp: Ramp, progress: float) -> float:
    """Return a term's strength from 0 to 1, after the share `progress` of the steps."""
    start, end = ramp
    return 1.0 if progress >= end else max(0.0, progress - start) / (end - start or 1)
