"""Which method a key belongs to, and finding it again."""

from contextlib import suppress
from pathlib import Path

from lab.errors import LabError
from lab.methods import Method, load_method
from lab.methods.registry import lab_models, method_names
from lab.methods.torch_adapter import TensorMethod
from nimark import Model, NimarkError
from nimark.checkpoint import SHIPPED_MODELS
from nimark.key_file import KeyFile


def model_of(method: Method) -> Model | None:
    found = method.model if isinstance(method, TensorMethod) else None
    return found if isinstance(found, Model) else None


def wide_model_of(method: Method) -> Model | None:
    model = model_of(method)
    return model if model is not None and model.key_shape[0] > 1 else None


def key_hash(method: Method) -> str:
    """Fine-tuning changes a model's hash but not this one, so old keys serve the new model."""
    model = model_of(method)
    return method.hash if model is None else model.key_hash


def method_for(file: KeyFile, path: Path, name: str | None, lab: Path) -> Method:
    """The named method, else the first that fits among the key's own, the shipped and the lab's."""
    made_with = f"{path} was made with {file.method!r} (key hash {file.key_hash[:12]!r})"
    if name is not None:
        method = load_method(name, lab, "cpu")
        if key_hash(method) != file.key_hash:
            raise LabError(
                f"{made_with}, and {name!r} has the key hash {key_hash(method)[:12]!r}. "
                "Name that method or a model fine-tuned from it, or leave --method out."
            )
        return method
    # A key file may come from anyone, so it can never name a module to import or a path to open.
    if file.method in method_names(lab):
        method = load_method(file.method, lab, "cpu")
        if key_hash(method) == file.key_hash:
            return method
    for other in (*SHIPPED_MODELS, *lab_models(lab)):
        with suppress(NimarkError):  # one damaged model must not hide the others
            if key_hash(method := load_method(other, lab, "cpu")) == file.key_hash:
                return method
    raise LabError(
        f"{made_with}, and no such weights are shipped or in {lab / 'models'}. "
        "Name their lab with --lab, or their file or plug-in with --method."
    )
