"""The embedding watermarks of the paper's Table 2: StegaStamp, PIMoG, SRWSS and S2R."""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

    from nimark.embedding.model import EmbeddingModel

__all__ = ["load"]


def load(
    name_or_path: str | PathLike[str], device: "str | torch.device" = "cpu"
) -> "EmbeddingModel":
    """Open `pimog`, `srwss`, or a file that `train` or `add-model` wrote."""
    # Imported here, so that recipes and headers need no torch.
    from nimark.embedding.checkpoint import load_embedding

    return load_embedding(name_or_path, device)
