"""Methods: NiMark models, baselines and plug-ins behind one protocol."""

from lab.methods.protocol import Bits, EmbeddingMethod, Method, Pictures
from lab.methods.registry import load_method

__all__ = ["Bits", "EmbeddingMethod", "Method", "Pictures", "load_method"]
