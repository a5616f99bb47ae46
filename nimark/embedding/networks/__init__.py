"""The encoders and decoders. Their layers have the names that the authors' weights files use.

An encoder maps pictures (N, 3, S, S) and messages (N, bits) to marked pictures, unclipped. A
decoder maps pictures to one number for each bit. Both use the network's own range and channels.
"""

from torch import nn

from nimark.embedding.networks import pimog, s2r, srwss, stegastamp


def build_networks(network: str, width: float) -> tuple[nn.Module, nn.Module]:
    """Return a new encoder and decoder. `width` scales the numbers of channels."""
    module = {"pimog": pimog, "srwss": srwss, "s2r": s2r, "stegastamp": stegastamp}[network]
    pair: tuple[nn.Module, nn.Module] = module.build(width)
    return pair
