"""Loads and saves embedding networks, in the same kind of file as NiMark's models."""

import os
from pathlib import Path

import torch
from torch import Tensor

from nimark.devices import pick_device
from nimark.embedding.header import EmbeddingHeader, embedding_path, parse_embedding_header
from nimark.embedding.model import EmbeddingModel, TorchEmbedding
from nimark.embedding.onnx_model import OnnxEmbedding
from nimark.errors import NimarkError
from nimark.header import DAMAGED
from nimark.tensor_files import read_tensors, write_tensors


def load_embedding(
    name_or_path: str | os.PathLike[str], device: str | torch.device = "cpu"
) -> EmbeddingModel:
    device, path = pick_device(device), embedding_path(os.fspath(name_or_path))
    tensors, stored = read_tensors(path, "model")
    header = parse_embedding_header(stored, path)
    model: EmbeddingModel
    try:
        if header.onnx:
            model, device = OnnxEmbedding(tensors["graph"], header.info), torch.device("cpu")
        else:
            with torch.device("meta"):
                model = TorchEmbedding(header.architecture, header.recipe, header.info)
            model.to_empty(device="cpu").load_state_dict(tensors)
        if (model.hash, model.encoder_hash) != (header.hash, header.encoder_hash):
            raise ValueError("the weights differ from their hash")
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise NimarkError(f"{path}: {DAMAGED}") from error
    return model.requires_grad_(False).eval().to(device)


def save_embedding(model: EmbeddingModel, path: Path) -> None:
    state = model.state_dict()
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise NimarkError(f"{path}: not written, as the weights hold NaN or infinite numbers.")
    tensors = {name: _half_if_exact(tensor) for name, tensor in state.items()}
    write_tensors(path, "model", tensors, header_of(model).model_dump(mode="json"))


def header_of(model: EmbeddingModel) -> EmbeddingHeader:
    return EmbeddingHeader(
        architecture=model.network,
        onnx=isinstance(model, OnnxEmbedding),
        hash=model.hash,
        encoder_hash=model.encoder_hash,
        recipe=model.recipe,
        info=model.info,
    )


def _half_if_exact(tensor: Tensor) -> Tensor:
    exact = tensor.is_floating_point() and torch.equal(tensor.half().float(), tensor)
    return tensor.half() if exact else tensor
