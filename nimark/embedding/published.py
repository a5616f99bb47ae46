"""Reads the weights files that the networks' authors publish."""

import hashlib
import re
import warnings
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor

from nimark.embedding.facts import NETWORKS, NetworkName
from nimark.embedding.model import EmbeddingModel, TorchEmbedding
from nimark.embedding.onnx_model import OnnxEmbedding, import_runtime
from nimark.errors import NimarkError
from nimark.tensor_files import MAX_BYTES

_LFS_POINTER = b"version https://git-lfs"
# Layers that the authors' code creates and never uses, and its fixed wavelet filters.
_UNUSED = {
    "s2r": r"encoder\.(image_pre_layer|image_first_layer|after_concat_layer)\..*|.*_(col|row)",
    "stegastamp": r"conv2d_13/.*",
}
_TENSORFLOW_NAMES = {"fc1/kernel": "W_fc1", "fc1/bias": "b_fc1"}


def read_published(path: Path, network: NetworkName) -> EmbeddingModel:
    """Read a `.pth` file of any of the networks, or StegaStamp's `.onnx` file."""
    is_onnx = path.suffix.lower() == ".onnx"
    if is_onnx and network != "stegastamp":
        raise NimarkError(f"{path}: only stegastamp is read from ONNX. Give the .pth file.")
    data = _read(path)
    if is_onnx:
        import_runtime()
    try:
        model = _from_onnx(data) if is_onnx else from_tensors(network, _unpickle(path))
    except NimarkError as error:
        raise NimarkError(
            f"{path}: not the weights of {NETWORKS[network].title}: {error}. "
            "Check the file and --network; docs/models.md names the published files."
        ) from error
    sha256 = hashlib.sha256(data).hexdigest()
    name = path.name.encode(errors="replace").decode()
    model.info = model.info.extended((), file=name, file_sha256=sha256)
    return model


def from_tensors(network: NetworkName, tensors: Mapping[str, Tensor]) -> TorchEmbedding:
    """Build a network from tensors that have the authors' names and shapes, or raise a mismatch."""
    given = {name.removeprefix("module."): tensor for name, tensor in tensors.items()}
    with torch.device("meta"):
        model = TorchEmbedding(network)
    state = {}
    for key, wanted in model.state_dict().items():
        name, axes = _authors_name(network, key), _authors_axes(network, wanted.ndim)
        if (tensor := given.pop(name, None)) is None:
            raise NimarkError(f"it has no {name!r}")
        if (found := tuple(tensor.shape)) != (shape := tuple(wanted.permute(axes).shape)):
            raise NimarkError(f"its {name!r} has the shape {found}, not {shape}")
        if tensor.is_floating_point() != wanted.is_floating_point() or not tensor.isfinite().all():
            raise NimarkError(f"its {name!r} does not hold finite numbers of the right type")
        state[key] = tensor.permute([axes.index(axis) for axis in range(len(axes))])
    for name in given:
        if not re.fullmatch(_UNUSED.get(network, "(?!)"), name):
            raise NimarkError(f"it has {name!r:.100}, which this network lacks")
    model.to_empty(device="cpu").load_state_dict(state)
    return model.requires_grad_(False).eval()


def _authors_name(network: NetworkName, key: str) -> str:
    if network == "stegastamp":
        name = "/".join(key.replace(".weight", ".kernel").split(".")[1:])
        return _TENSORFLOW_NAMES.get(name, name)
    return key if network == "s2r" else key[0].upper() + key[1:]


def _authors_axes(network: NetworkName, count: int) -> list[int]:
    """Order torch's axes as the authors store them. TensorFlow puts inputs and outputs last."""
    axes = list(range(count))
    return axes[2:] + axes[1::-1] if network == "stegastamp" else axes


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_BYTES // 2:
            raise NimarkError(f"{path}: larger than the limit of 1 GB. Is it the right file?")
        data = path.read_bytes()
    except OSError as error:
        raise NimarkError(f"{path}: cannot be read: {error.strerror}. Check the path.") from error
    if data.startswith(_LFS_POINTER):
        raise NimarkError(
            f"{path}: this is a Git LFS pointer, not the weights. "
            "Run `git lfs pull` in that repository, or download the file from its web page."
        )
    return data


def _unpickle(path: Path) -> Mapping[str, Tensor]:
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
            stored = torch.load(file, "cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise any error.
        raise NimarkError("it is damaged, or no PyTorch file that holds only tensors") from error
    if not isinstance(stored, Mapping):
        raise NimarkError(f"it holds a {type(stored).__name__}, not a state dict")
    for name, value in stored.items():
        plain = isinstance(value, Tensor) and value.layout == torch.strided and value.is_cpu
        if not isinstance(name, str) or not plain:
            raise NimarkError(f"its entry {name!r:.100} is no plain tensor, as in a state dict")
    return stored


def _from_onnx(data: bytes) -> OnnxEmbedding:
    if not data:
        raise NimarkError("it is empty")
    model = OnnxEmbedding(torch.frombuffer(bytearray(data), dtype=torch.uint8))
    model.check()
    return model
