"""Finds and loads the method that a key file was made with."""

import gc
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from lab.errors import LabError
from lab.methods import Method
from lab.methods.protocol import ModelMethod
from lab.methods.registry import MethodChoice, lab_models, method_names, resolve_method
from nimark.errors import NimarkError
from nimark.header import SHIPPED_MODELS
from nimark.key_file import KeyFile

if TYPE_CHECKING:
    from nimark import Model


def load_on_cpu(method: MethodChoice, lab: Path) -> Method:
    if "torch" not in sys.modules and gc.isenabled():
        # The garbage collector would scan torch's many new objects again and again.
        gc.disable()
        try:
            import torch  # noqa: F401
        finally:
            gc.freeze()
            gc.unfreeze()  # This leaves them in the oldest generation, which is rarely scanned.
            gc.enable()
    return resolve_method(method, lab, "cpu")


def wide_model_of(method: Method) -> "Model | None":
    return method.model if isinstance(method, ModelMethod) and method.key_planes > 1 else None


def key_hash(method: Method) -> str:
    """Return the hash that a key file stores. Fine-tuning keeps it, so old keys stay valid."""
    return method.model.key_hash if isinstance(method, ModelMethod) else method.hash


def method_for(file: KeyFile, path: Path, chosen: MethodChoice | None, lab: Path) -> Method:
    """Load the chosen method, or else the first one with the file's key hash."""
    made_with = f"{path} was made with {file.method!r} (key hash {file.key_hash[:12]!r})"
    if chosen is not None:
        method = load_on_cpu(chosen, lab)
        if key_hash(method) != file.key_hash:
            raise LabError(
                f"{made_with}, and {method.name!r} has the key hash {key_hash(method)[:12]!r}. "
                "Name that method or a model fine-tuned from it, or leave --method out."
            )
        return method
    # A key file may come from anyone, so it can never name a module to import or a path to open.
    if file.method in method_names(lab):
        method = load_on_cpu(file.method, lab)
        if key_hash(method) == file.key_hash:
            return method
    for other in (*SHIPPED_MODELS, *lab_models(lab)):
        with suppress(NimarkError):  # One damaged model must not hide the others.
            if key_hash(method := load_on_cpu(other, lab)) == file.key_hash:
                return method
    raise LabError(
        f"{made_with}, and no such weights are shipped or in {lab / 'models'}. "
        "Name their lab with --lab, or their file or plug-in with --method."
    )
