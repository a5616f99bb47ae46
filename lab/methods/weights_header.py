"""What a weights file says of itself, read without torch."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import safetensors
from pydantic import BaseModel, Field

SHIPPED = ("paper", "wide")


class _Info(BaseModel):
    threshold: float = Field(ge=0, le=1)
    simulated: bool
    seen_covers: tuple[str, ...]
    provenance: dict[str, Any]


class _Key(BaseModel):
    candidates: int


class _Recipe(BaseModel):
    key: _Key


class Header(BaseModel):
    kind: Literal["model"]
    version: Literal[1]
    hash: str
    recipe: _Recipe
    info: _Info


def read_header(source: str) -> Header | None:
    """None for anything unusual, which `nimark.load` then opens or explains."""
    path = Path(source)
    if source in SHIPPED and (package := find_spec("nimark")) and package.origin:
        path = Path(package.origin).parent / "weights" / f"{source}.safetensors"
    try:
        with safetensors.safe_open(path, "np") as file:
            return Header.model_validate_json((file.metadata() or {})["nimark"])
    except (OSError, safetensors.SafetensorError, KeyError, ValueError):
        return None
