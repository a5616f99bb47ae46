"""StegaStamp from an ONNX file, which ONNX Runtime runs on the CPU."""

import hashlib
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from nimark.embedding.model import PREPROCESSING, EmbeddingModel
from nimark.errors import NimarkError
from nimark.info import Info


class OnnxEmbedding(EmbeddingModel):
    """`graph` has the file's bytes, so that it is stored like any other weights."""

    graph: Tensor

    def __init__(self, graph: Tensor, info: Info | None = None) -> None:
        super().__init__("stegastamp", info)
        self.register_buffer("graph", graph)

    @cached_property
    def encoder_hash(self) -> str:
        digest = hashlib.sha256(f"{PREPROCESSING} onnx".encode())
        digest.update(self.graph.numpy().data)
        return digest.hexdigest()

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.encoder_hash.encode()).hexdigest()

    def mark(self, covers: Tensor, messages: Tensor) -> Tensor:
        return self._run("stegastamp", covers, messages).permute(0, 3, 1, 2)

    def scores(self, photos: Tensor) -> Tensor:
        return self._run("decoded", photos, torch.zeros(len(photos), self.message_bits)) - 0.5

    def check(self) -> None:
        """Raise the first way in which the file differs from StegaStamp's."""
        session, side_px, bits = self._session, self.facts.side_px, self.message_bits
        picture, message = [side_px, side_px, 3], [bits]
        inputs = {each.name: each for each in session.get_inputs()}
        for name, shape in {"image": picture, "secret": message}.items():
            if name not in inputs:
                raise NimarkError(f"it has no input {name!r}, only {', '.join(inputs):.100}")
            found = inputs[name].shape[1:]
            if [
                n if isinstance(n, int) else s for n, s in zip(found, shape, strict=False)
            ] != shape:
                raise NimarkError(f"its input {name!r} has the shape {found}, not {shape}")
        outputs = [each.name for each in session.get_outputs()]
        for name, shape in {"stegastamp": picture, "decoded": message}.items():
            if name not in outputs:
                raise NimarkError(f"it has no output {name!r}, only {', '.join(outputs):.100}")
            result = self._run(name, torch.full((1, 3, side_px, side_px), 0.5), torch.ones(1, bits))
            if (found := list(result.shape[1:])) != shape:
                raise NimarkError(f"its output {name!r} has the shape {found}, not {shape}")

    @cached_property
    def _session(self) -> Any:
        runtime = import_runtime()
        options = runtime.SessionOptions()
        options.log_severity_level = 4  # Its errors are raised, and need no second report.
        try:
            data = self.graph.numpy().tobytes()
            return runtime.InferenceSession(data, options, ["CPUExecutionProvider"])
        except Exception as error:  # Its error classes have no common base.
            raise NimarkError(f"ONNX Runtime cannot read it ({error!s:.200})") from error

    def _run(self, output: str, pictures: Tensor, messages: Tensor) -> Tensor:
        image = pictures.permute(0, 2, 3, 1).contiguous()
        session, inputs = self._session, {"image": image.numpy(), "secret": messages.numpy()}
        try:
            return torch.from_numpy(session.run([output], inputs)[0]).float()
        except Exception as error:
            raise NimarkError(f"ONNX Runtime cannot run it ({error!s:.200})") from error


def import_runtime() -> Any:
    try:
        import onnxruntime
    except ImportError as error:
        raise NimarkError("An ONNX file needs a library: pip install onnxruntime") from error
    return onnxruntime
