"""Safetensors files with a JSON header. Reading only the header does not import torch."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from nimark.atomic import write_atomically
from nimark.errors import NimarkError

if TYPE_CHECKING:
    from torch import Tensor

MAX_BYTES = 2_000_000_000
FORMAT_VERSION = 1


def write_tensors(
    path: Path, kind: str, tensors: Mapping[str, "Tensor"], header: Mapping[str, Any]
) -> None:
    from safetensors.torch import save

    text = json.dumps({"kind": kind, "version": FORMAT_VERSION, **header}, allow_nan=False)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    try:
        write_atomically(path, save(plain, {"nimark": text}))
    except OSError as error:
        raise NimarkError(
            f"{path}: cannot be written: {error.strerror}. Check the folder and the free space."
        ) from error


def read_tensors(path: Path, kind: str) -> tuple[dict[str, "Tensor"], dict[str, Any]]:
    with _open(path, kind, "pt") as (file, header):
        # A copy frees the file, which Windows could not replace while it is mapped.
        return {name: file.get_tensor(name).clone() for name in file.keys()}, header  # noqa: SIM118


def read_header(path: Path, kind: str) -> dict[str, Any]:
    with _open(path, kind, "np") as (_, header):
        return header


@contextmanager
def _open(path: Path, kind: str, framework: str) -> Iterator[tuple[Any, dict[str, Any]]]:
    wrong_kind = (
        f"{path}: not a NiMark {kind} file, or a damaged one. Check the path, or copy it again."
    )
    try:
        if not path.is_file():
            raise NimarkError(f"{path}: no such file. Check the path.")
        if path.stat().st_size > MAX_BYTES:
            raise NimarkError(f"{path}: larger than the limit of 2 GB. Is it the right file?")
        with safe_open(path, framework) as file:
            header = json.loads((file.metadata() or {})["nimark"])
            if header["kind"] != kind:
                raise NimarkError(wrong_kind)
            if header["version"] > FORMAT_VERSION:
                raise NimarkError(f"{path}: written by a newer nimark-lab. Upgrade to open it.")
            yield file, header
    except OSError as error:
        raise NimarkError(f"{path}: cannot be read: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise NimarkError(wrong_kind) from error
