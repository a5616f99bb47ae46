"""What a weights file records about its model. Reading it does not import torch."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nimark.embedding.facts import NETWORKS
from nimark.errors import NimarkError
from nimark.info import Info
from nimark.recipe import Recipe
from nimark.tensor_files import read_header

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED_MODELS = ("paper", "wide")
ARCHITECTURES = {
    "moments": "nimark.model:Model",
    "moments-photo-restorer": "nimark.tuned.model:TunedModel",
}
"""The class of each architecture. It is built from a `Recipe`, an `Info` and its `shape`."""
DAMAGED = "the model is damaged. Copy or train it again."


class ModelHeader(BaseModel):
    architecture: str = "moments"  # The first release did not write it.
    hash: str
    recipe: Recipe
    info: Info
    shape: dict[str, Any] = {}


def weights_path(name_or_path: str | os.PathLike[str]) -> Path:
    if name_or_path in SHIPPED_MODELS:
        return WEIGHTS / f"{name_or_path}.safetensors"
    if not os.path.exists(name_or_path):  # noqa: PTH110 - Path.exists raises for a very long name
        raise NimarkError(
            f"No model is named {str(name_or_path)!r}. Give paper, wide, or a weights file's path."
        )
    return Path(name_or_path)


def read_model_header(name_or_path: str | os.PathLike[str]) -> ModelHeader:
    path = weights_path(name_or_path)
    return parse_model_header(read_header(path, "model"), path)


def parse_model_header(header: dict[str, Any], path: Path) -> ModelHeader:
    # The architecture comes first, since another one may have another kind of recipe.
    if (name := str(header.get("architecture", "moments"))) in NETWORKS:
        raise NimarkError(
            f"{path}: this network embeds into pixels, and is no NiMark model. Name a NiMark "
            "model here. In Python, nimark.embedding.load opens this one."
        )
    if name not in ARCHITECTURES:
        raise NimarkError(
            f"{path}: its architecture is {name!r:.60}, and this nimark-lab has only "
            f"{', '.join(ARCHITECTURES)}. Upgrade to open it."
        )
    try:
        return ModelHeader.model_validate(header)
    except ValidationError as error:
        raise unreadable_header(path, error) from error


def unreadable_header(path: Path, error: ValidationError) -> NimarkError:
    newer = all(each["type"] == "extra_forbidden" for each in error.errors())
    reason = "its recipe is from a newer nimark-lab. Upgrade to open it." if newer else DAMAGED
    return NimarkError(f"{path}: {reason}")
