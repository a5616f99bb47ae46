"""Safetensors files with a JSON header of ours, written whole or not at all."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from nimark.atomic import write_atomically
from nimark.errors import NimarkError

MAX_BYTES = 2_000_000_000
FORMAT_VERSION = 1


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, Tensor], header: Mapping[str, Any]
) -> None:
    text = json.dumps({"kind": kind, "version": FORMAT_VERSION, **header}, allow_nan=False)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    data = safetensors.torch.save(plain, {"nimark": text})
    try:
        write_atomically(path, data)
    except OSError as error:
        raise NimarkError(
            f"{path}: cannot be written: {error.strerror}. Check the folder and the free space."
        ) from error


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    foreign = (
        f"{path}: not a NiMark {kind} file, or a damaged one. Check the path, or copy it again."
    )
    try:
        if not path.is_file():
            raise NimarkError(f"{path}: no such file. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise NimarkError(f"{path}: larger than the limit of 2 GB. Is it the right file?")
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["nimark"])
            if header["kind"] != kind:
                raise NimarkError(foreign)
            if header["version"] > FORMAT_VERSION:
                raise NimarkError(f"{path}: written by a newer nimark-lab. Upgrade to open it.")
            names = file.keys()
            # A copy frees the file, which Windows could not replace while it is mapped.
            return {name: file.get_tensor(name).clone() for name in names}, header
    except OSError as error:
        raise NimarkError(f"{path}: cannot be read: {error.strerror or error}.") from error
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise NimarkError(foreign) from error
