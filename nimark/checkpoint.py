"""Loads and saves models as safetensors files, which hold their recipe and need no pickle."""

import os
import pkgutil
from pathlib import Path

import torch
from torch import Tensor

from nimark.devices import pick_device
from nimark.errors import NimarkError
from nimark.header import ARCHITECTURES, DAMAGED, ModelHeader, parse_model_header, weights_path
from nimark.model import Model
from nimark.tensor_files import read_tensors, write_tensors


def load(name_or_path: str | os.PathLike[str], device: str | torch.device = "cpu") -> Model:
    """Open `paper`, `wide`, or a file that `save` wrote. Its weights need no gradient."""
    device, path = pick_device(device), weights_path(name_or_path)
    tensors, stored = read_tensors(path, "model")
    header = parse_model_header(stored, path)
    build: type[Model] = pkgutil.resolve_name(ARCHITECTURES[header.architecture])
    try:
        # Building layers draws random numbers, which must not disturb the caller's sequence.
        with torch.random.fork_rng(devices=[]):
            model = build(header.recipe, header.info, **header.shape)
        model.load_state_dict(tensors)
        if model.hash != header.hash:
            raise ValueError("the weights differ from their hash")
    except (TypeError, ValueError, RuntimeError) as error:
        raise NimarkError(f"{path}: {DAMAGED}") from error
    return model.requires_grad_(False).eval().to(device)


def save(model: Model, path: str | os.PathLike[str]) -> None:
    """Write the weights, the recipe and `model.info`. A crash leaves the old file or the new."""
    state = model.state_dict()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise NimarkError(f"{path}: not written, as the weights hold NaN. Lower the learning rate.")
    header = ModelHeader(
        architecture=model.architecture,
        hash=model.hash,
        recipe=model.recipe,
        info=model.info,
        shape=model.shape,
    )
    tensors = {name: _compact(tensor) for name, tensor in state.items()}
    unused = set() if model.shape else {"shape"}
    write_tensors(Path(path), "model", tensors, header.model_dump(mode="json", exclude=unused))


def _compact(tensor: Tensor) -> Tensor:
    """Convert to int8 if that loses no bit, the sign of zero included."""
    small = tensor.to(torch.int8)
    exact = torch.equal(small.float().view(torch.int32), tensor.view(torch.int32))
    return small if exact else tensor
