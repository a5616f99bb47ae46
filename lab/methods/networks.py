"""Wraps the embedding networks of `nimark.embedding` as methods."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lab.methods.keyless import Keyless
from lab.methods.protocol import Bits, Pictures
from lab.methods.torch_adapter import call_on_arrays, channels_first
from nimark.embedding.facts import NETWORKS
from nimark.embedding.header import EmbeddingHeader

if TYPE_CHECKING:
    import torch

    from nimark.embedding.model import EmbeddingModel


class NetworkMethod(Keyless):
    """Its weights are read when a picture first needs them."""

    def __init__(
        self, name: str, header: EmbeddingHeader, load: "Callable[[], EmbeddingModel]"
    ) -> None:
        self.load = cache(load)
        self.name, self.hash, self.marks_hash = name, header.hash, header.encoder_hash
        self.message_bits = NETWORKS[header.architecture].message_bits
        self.threshold, self.simulated = header.info.threshold, header.info.simulated
        self.seen_covers = header.info.seen_covers
        self.table_notes = _notes(header)
        self.earlier_names = [base["name"] for base in _bases(header)]

    def torch_device(self) -> "torch.device":
        return self.load().device

    def embed(self, cover: Pictures, message: Bits) -> Pictures:
        arrays = channels_first(cover[None]).copy(), message[None].copy()
        return call_on_arrays(self.load().embed, *arrays).squeeze(0).transpose(1, 2, 0).copy()

    def features(self, photos: Pictures) -> Bits:
        return call_on_arrays(self.load().decode, channels_first(photos))


def as_network_method(name: str, model: "EmbeddingModel") -> NetworkMethod:
    from nimark.embedding.checkpoint import header_of

    return NetworkMethod(name, header_of(model), lambda: model)


def _bases(header: EmbeddingHeader) -> list[dict[str, Any]]:
    """List the methods that this one was fine-tuned from, the first one last."""
    bases: list[dict[str, Any]] = []
    provenance: dict[str, Any] = header.info.provenance
    while base := provenance.get("base"):
        bases.append(base)
        provenance = base["provenance"]
    return bases


def _notes(header: EmbeddingHeader) -> tuple[str, ...]:
    facts, recipe, bases = NETWORKS[header.architecture], header.recipe, _bases(header)
    if recipe:
        noise = ", ".join(Path(layer.replace("\\", "/")).stem for layer in recipe.noise)
        width = "" if recipe.width == 1 else f" at {recipe.width:g} of its width"
        origin = (
            f"a retraining of the {facts.title} network{width} with nimark-lab (noise: {noise}), "
            f"not the authors' weights. {recipe.note}"
        )
    else:
        source = bases[-1]["provenance"] if bases else header.info.provenance
        origin = (
            f"the {facts.title} network with the weights of {source.get('file')} (SHA-256 "
            f"{source.get('file_sha256')!s:.8}). The covers that trained it are not known."
        )
    side_px = facts.side_px
    return (
        origin.strip(),
        *(["its decoder was fine-tuned on photos of its marks."] if bases else []),
        f"the mark is made on a {side_px}×{side_px} copy of the cover, resized bilinearly, and "
        "added to the cover at its own size, where PSNR and SSIM are measured.",
    )
