"""Methods: NiMark models, baselines and plug-ins behind one protocol."""

from lab.methods.protocol import Bits, EmbeddingMethod, Method, Pictures

__all__ = ["Bits", "EmbeddingMethod", "Method", "Pictures"]
