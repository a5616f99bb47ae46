"""RivaGAN and DwtDctSvd, which the package `invisible-watermark` provides with their weights."""

import hashlib
from collections.abc import Sequence
from importlib.metadata import version

import cv2
import numpy as np

from captures.rectify import PICTURE_PX
from lab.errors import LabError, MethodNotFound
from lab.methods.keyless import Keyless
from lab.methods.protocol import Bits, Pictures, SizePx
from nimark.embedding.facts import chance_threshold

INVISIBLE_NAMES = {"rivagan": "rivaGan", "dwtdctsvd": "dwtDctSvd"}
_LEAST_PIXELS = 256 * 256


class InvisibleWatermark(Keyless):
    """Both read a picture only at the size at which they marked it."""

    message_bits = 32
    threshold = chance_threshold(message_bits)
    simulated = False
    seen_covers = ()
    table_notes = (
        "from the package invisible-watermark, and not made for photos of screens. A cover's side "
        f"over {PICTURE_PX} px is reduced to that for marking, and the mark is enlarged again.",
    )

    def __init__(self, name: str) -> None:
        try:
            import imwatermark

            if name == "rivagan":
                imwatermark.WatermarkEncoder.loadModel()
        except ImportError as error:
            raise MethodNotFound(
                f"The method {name!r} needs libraries. Run `pip install onnxruntime PyWavelets`, "
                "then `pip install --no-deps invisible-watermark`. Without --no-deps, it would "
                "install a second OpenCV over this one."
            ) from error
        self.name, self._package, self._algorithm = name, imwatermark, INVISIBLE_NAMES[name]
        self.hash = hashlib.sha256(
            f"{name} 1 {version('invisible-watermark')}".encode()
        ).hexdigest()

    def embed(self, cover: Pictures, message: Bits) -> Pictures:
        size_px = cover.shape[1], cover.shape[0]
        small = self._at_working_size(cover, size_px)
        encoder = self._package.WatermarkEncoder()
        encoder.set_by_bits(message.tolist())
        marked = encoder.encode(small[..., ::-1].copy(), self._algorithm)[..., ::-1]
        change = marked.astype(np.float32) - small
        enlarged = cv2.resize(change, size_px, interpolation=cv2.INTER_LANCZOS4)
        return np.asarray((cover + enlarged).round().clip(0, 255), np.uint8)

    def features(self, photos: Pictures) -> Bits:
        return self.features_at(photos, [(photos.shape[2], photos.shape[1])] * len(photos))

    def features_at(self, photos: Pictures, sizes_px: Sequence[SizePx]) -> Bits:
        decoder = self._package.WatermarkDecoder("bits", self.message_bits)
        resized = map(self._at_working_size, photos, sizes_px)
        bits = [decoder.decode(photo[..., ::-1].copy(), self._algorithm) for photo in resized]
        return np.array(bits, np.uint8).reshape(len(photos), self.message_bits)

    def _at_working_size(self, picture: Pictures, cover_px: SizePx) -> Pictures:
        """A rectified photo has no more pixels than this, so a finer mark could not be read."""
        width, height = (min(side_px, PICTURE_PX) for side_px in cover_px)
        if width * height < _LEAST_PIXELS:
            raise LabError(
                f"{self.name} cannot use a cover of {cover_px[0]}×{cover_px[1]}. "
                "Use covers of 256×256 or more."
            )
        return np.asarray(cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA))
