"""A recipe: the shape of a model and how it is trained, as data."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_serializer,
    model_validator,
)

from nimark.errors import NimarkError

RECIPES = Path(__file__).parent / "recipes"
SHIPPED_RECIPES = ("paper", "wide", "full-size", "ablation")
FIRST_GENERATED_SEED = 1_000_000

Side = Literal[64, 128, 256, 512]
NoiseNames = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: (value,) if isinstance(value, str) else value)
]
"""One noise layer's name, or several."""


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True
    )


class RecipePart(Frozen):
    """Settings whose dump leaves out a field that is newer than format 1 and at its default.

    Hashes and weights files are made from the dump. So a new field changes no old hash, and older
    releases open a file that does not use it. Never change `format_1`, or a newer field's default.
    """

    format_1: ClassVar[tuple[str, ...]]

    @model_serializer(mode="wrap")
    def _drop_new_defaults(self, dump: Any) -> Any:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in dump(self).items()
            if name in self.format_1
            or getattr(self, name) != fields[name].get_default(call_default_factory=True)
        }


class KeyShape(RecipePart):
    """The encoder and the decoder."""

    format_1 = "candidates", "fusion", "order", "directions", "contrast_sigma_px", "contrast_floor"

    candidates: Literal[1, 2, 4, 8] = 1
    fusion: Literal["xor", "cat-conv"] = "xor"
    order: int = Field(16, ge=4, le=32)
    directions: int = Field(128, ge=8, le=1024)
    contrast_sigma_px: float = Field(4, ge=0.5, le=32)
    contrast_floor: float = Field(0.7, ge=0, le=100)

    @model_validator(mode="after")
    def _check_directions(self) -> Self:
        if self.directions > 2 * self.order**2:
            raise ValueError(
                f"order {self.order} allows {2 * self.order**2} directions, not "
                f"{self.directions}. Raise the order or lower the directions."
            )
        return self


class RestorerShape(RecipePart):
    format_1 = "size_px", "channels"

    size_px: Side = 64
    channels: tuple[Annotated[int, Field(ge=2, le=512)], ...] = Field(
        (16, 32, 48), min_length=1, max_length=5
    )


class Schedule(RecipePart):
    """AdamW with a linear warm-up and a cosine decay."""

    format_1: ClassVar[tuple[str, ...]] = "epochs", "learning_rate", "warm_up", "weight_decay"

    epochs: float = Field(1, ge=0, le=100_000)
    learning_rate: float = Field(0.002, gt=0, le=1)
    warm_up: float = Field(0.05, ge=0, lt=1)
    weight_decay: float = Field(0.02, ge=0, le=1)


class Stage1(Schedule):
    format_1 = *Schedule.format_1, "start", "estimator"

    learning_rate: float = Field(0.02, gt=0, le=1)
    start: Literal["fit", "random"] = "fit"
    estimator: Literal["sg-xor", "ste"] = "sg-xor"


class Stage2(Schedule):
    format_1 = *Schedule.format_1, "pixel_weight", "structure_weight", "feature_weight"

    pixel_weight: float = Field(10, ge=0)
    structure_weight: float = Field(1, ge=0)
    feature_weight: float = Field(0, ge=0)


class Recipe(RecipePart):
    format_1 = (
        "seed", "strategy", "noise", "noise_px", "generated_covers", "augment", "batch",
        "accumulate", "key", "restorer", "stage1", "stage2",
    )  # fmt: skip

    seed: int = Field(0, ge=0, lt=2**32)
    strategy: Literal["two-stage", "stage-1-only", "joint"] = "two-stage"
    noise: NoiseNames = Field(("paper",), min_length=1)
    noise_px: Side = 64
    generated_covers: int = Field(0, ge=0, le=100_000)
    augment: bool = True
    batch: int = Field(16, ge=1, le=1024)
    accumulate: int = Field(1, ge=1, le=1024)
    key: KeyShape = KeyShape()
    restorer: RestorerShape = RestorerShape()
    stage1: Stage1 = Stage1()
    stage2: Stage2 = Stage2()

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.accumulate > self.batch:
            raise ValueError(f"a batch of {self.batch} has no {self.accumulate} parts.")
        if self.noise_px < self.restorer.size_px:
            raise ValueError(f"raise noise_px to the restorer's {self.restorer.size_px}.")
        return self

    @property
    def cover_px(self) -> int:
        """The side at which training holds its covers: room for crops, where memory allows."""
        return max(128, self.noise_px)

    @property
    def generated_seeds(self) -> range:
        return range(FIRST_GENERATED_SEED, FIRST_GENERATED_SEED + self.generated_covers)


def shipped_recipe(name: str) -> Recipe:
    if name not in SHIPPED_RECIPES:
        raise NimarkError(f"No recipe is named {name!r}. Choose {', '.join(SHIPPED_RECIPES)}.")
    return Recipe.model_validate(tomllib.loads((RECIPES / f"{name}.toml").read_text("utf-8")))
