"""Wraps the embedding networks of `nimark.embedding` as methods."""

from pathlib import Path
from typing import TYPE_CHECKING

import nimark.embedding
from lab.methods.keyless import Keyless
from lab.methods.protocol import Bits, Pictures
from lab.methods.torch_adapter import call_on_arrays, channels_first
from nimark.embedding.facts import NETWORKS
from nimark.embedding.header import EmbeddingHeader

if TYPE_CHECKING:
    from nimark.embedding.model import EmbeddingModel


class NetworkMethod(Keyless):
    """Its weights are read when a picture first needs them."""

    def __init__(self, name: str, path: Path, header: EmbeddingHeader, device: str) -> None:
        self._path, self._device = path, device
        self._network: EmbeddingModel | None = None
        self.name, self.hash, self.marks_hash = name, header.hash, header.encoder_hash
        self.message_bits = NETWORKS[header.architecture].message_bits
        self.threshold, self.simulated = header.info.threshold, header.info.simulated
        self.seen_covers = header.info.seen_covers
        self.table_notes = _notes(header)

    def load(self) -> "EmbeddingModel":
        if self._network is None:
            self._network = nimark.embedding.load(self._path, self._device)
        return self._network

    def runs_on_cpu(self) -> bool:
        return self.load().device.type == "cpu"

    def embed(self, cover: Pictures, message: Bits) -> Pictures:
        arrays = channels_first(cover[None]).copy(), message[None].copy()
        return call_on_arrays(self.load().embed, *arrays).squeeze(0).transpose(1, 2, 0).copy()

    def features(self, photos: Pictures) -> Bits:
        return call_on_arrays(self.load().decode, channels_first(photos))


def _notes(header: EmbeddingHeader) -> tuple[str, ...]:
    facts, recipe = NETWORKS[header.architecture], header.recipe
    if recipe:
        noise = ", ".join(Path(layer.replace("\\", "/")).stem for layer in recipe.noise)
        width = "" if recipe.width == 1 else f" at {recipe.width:g} of its width"
        origin = (
            f"a retraining of the {facts.title} network{width} with nimark-lab (noise: {noise}), "
            f"not the authors' weights. {recipe.note}"
        )
    else:
        source = header.info.provenance
        origin = (
            f"the {facts.title} network with the weights of {source.get('file')} (SHA-256 "
            f"{source.get('file_sha256')!s:.8}). The covers that trained it are not known."
        )
    side_px = facts.side_px
    return (
        origin.strip(),
        f"the mark is made on a {side_px}×{side_px} copy of the cover, resized bilinearly, and "
        "added to the cover at its own size, where PSNR and SSIM are measured.",
    )
