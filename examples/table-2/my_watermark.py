"""A small torch watermark, and the wrapper that makes it a method. It is no published method.

Put your own encoder and decoder in place of these, and load their weights in `Mine.__init__`.
"""

import hashlib

import numpy as np
import torch
from torch import nn
from torch.nn import functional

BITS, SIDE_PX = 32, 64


def patterns():
    """Return one pattern of -1 and 1 for each bit. They stand in for trained weights."""
    signs = np.random.RandomState(0).choice([-1, 1], (BITS, SIDE_PX**2))
    return torch.tensor(signs, dtype=torch.float32)


class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("patterns", patterns() * 0.02 / BITS**0.5)

    def forward(self, covers, messages):
        mark = ((2 * messages - 1) @ self.patterns).view(-1, 1, SIDE_PX, SIDE_PX)
        return covers + functional.interpolate(mark, covers.shape[2:], mode="bilinear")


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("patterns", patterns())

    def forward(self, photos):
        grey = functional.adaptive_avg_pool2d(photos.mean(1, keepdim=True), SIDE_PX)
        return self.prepare(grey).flatten(1) @ self.patterns.T

    def prepare(self, grey):
        return grey - grey.mean((2, 3), keepdim=True)


class BetterDecoder(Decoder):
    def prepare(self, grey):
        """Remove the picture's coarse shapes, and limit its edges."""
        smooth = functional.avg_pool2d(grey, 3, 1, 1, count_include_pad=False)
        return (grey - smooth).clamp(-0.02, 0.02)


class Mine:
    name = "mine"
    message_bits = BITS
    threshold = 2 / BITS  # A random message comes this close once in 8 million.
    simulated = False
    seen_covers = ()
    table_note = "the mark is made at 64×64, enlarged bilinearly, and added to the cover."

    def __init__(self, decoder=None):
        self.encoder, self.decoder = Encoder().eval(), (decoder or Decoder()).eval()
        # Results are stored under the hash, so it must change with the code and the weights.
        digest = hashlib.sha256(f"version 1 {type(self.decoder).__name__}".encode())
        for tensor in (*self.encoder.state_dict().values(), *self.decoder.state_dict().values()):
            digest.update(tensor.numpy().tobytes())
        self.hash = digest.hexdigest()

    @torch.no_grad()
    def embed(self, cover, message):
        marked = self.encoder(as_tensor(cover[None]), torch.tensor(message[None]).float())
        return (255 * marked[0].clamp(0, 1)).round().byte().permute(1, 2, 0).numpy()

    def register(self, covers, messages):
        return np.empty((len(covers), 0))  # The message is in the pixels, so there is no key.

    @torch.no_grad()
    def features(self, photos):
        return (self.decoder(as_tensor(photos)) > 0).byte().numpy()

    def read(self, keys, features):
        return features


class Better(Mine):
    """The same encoder, so the same marks, with another decoder."""

    name = "better"

    def __init__(self):
        super().__init__(BetterDecoder())


def as_tensor(pictures):
    return torch.tensor(pictures).permute(0, 3, 1, 2) / 255
