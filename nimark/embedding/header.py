"""What the weights file of an embedding network records. Reading it does not import torch."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from nimark.embedding.facts import NETWORKS, SHIPPED_NETWORKS, NetworkName
from nimark.embedding.recipe import EmbeddingRecipe
from nimark.errors import NimarkError
from nimark.header import WEIGHTS, unreadable_header
from nimark.info import Info


class EmbeddingHeader(BaseModel):
    architecture: NetworkName
    onnx: bool = False
    hash: str
    encoder_hash: str
    recipe: EmbeddingRecipe | None
    """None for weights that were trained elsewhere."""
    info: Info


def embedding_path(name_or_path: str) -> Path:
    if name_or_path in SHIPPED_NETWORKS:
        return WEIGHTS / f"{name_or_path}.safetensors"
    return Path(name_or_path)


def is_embedding(header: dict[str, Any]) -> bool:
    return str(header.get("architecture")) in NETWORKS


def parse_embedding_header(header: dict[str, Any], path: Path) -> EmbeddingHeader:
    if not is_embedding(header):
        raise NimarkError(f"{path}: not an embedding network. Open it with nimark.load.")
    try:
        return EmbeddingHeader.model_validate(header)
    except ValidationError as error:
        raise unreadable_header(path, error) from error
