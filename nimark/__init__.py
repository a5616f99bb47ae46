"""The NiMark watermark: tensors in, bits out."""

from nimark.checkpoint import load, save
from nimark.devices import pick_device
from nimark.errors import NimarkError
from nimark.model import Model

__all__ = ["Model", "NimarkError", "load", "pick_device", "save"]
