"""Models on disk: safetensors that carry their recipe, and load without pickle."""

import os
from pathlib import Path

import torch
from torch import Tensor

from nimark.devices import pick_device
from nimark.errors import NimarkError
from nimark.info import Info
from nimark.model import Model
from nimark.recipe import Recipe
from nimark.tensor_files import read_tensors, write_tensors

WEIGHTS = Path(__file__).parent / "weights"
SHIPPED_MODELS = ("paper", "wide")


def load(name_or_path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """Open `paper`, `wide`, or a file that `save` wrote. Its weights need no gradient."""
    place = pick_device(device)
    path = Path(name_or_path)
    if name_or_path in SHIPPED_MODELS:
        path = WEIGHTS / f"{name_or_path}.safetensors"
    elif not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise NimarkError(
            f"No model is named {str(name_or_path)!r}. Give paper, wide, or a weights file's path."
        )
    tensors, header = read_tensors(path, "model")
    try:
        # Building layers draws random numbers, which must not disturb the caller's sequence.
        with torch.random.fork_rng(devices=[]):
            model = Model(Recipe(**header["recipe"]), Info(**header["info"]))
        model.load_state_dict(tensors)
        if model.hash != header["hash"]:
            raise ValueError("the weights differ from their hash")
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise NimarkError(f"{path}: the model is damaged. Copy or train it again.") from error
    return model.requires_grad_(False).eval().to(place)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the weights, the recipe and `model.info`. A crash leaves the old file or the new."""
    state = model.state_dict()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise NimarkError(f"{path}: not written, as the weights hold NaN. Lower the learning rate.")
    header = {
        "hash": model.hash,
        "recipe": model.recipe.model_dump(mode="json"),
        "info": model.info.model_dump(mode="json"),
    }
    write_tensors(Path(path), "model", {name: _compact(t) for name, t in state.items()}, header)


def _compact(tensor: Tensor) -> Tensor:
    """One byte for each number where that loses no bit, the sign of zero included."""
    small = tensor.to(torch.int8)
    exact = torch.equal(small.float().view(torch.int32), tensor.view(torch.int32))
    return small if exact else tensor
