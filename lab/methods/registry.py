"""Finds a method by its name or path."""

import os
from importlib.metadata import entry_points
from pathlib import Path

from lab.errors import LabError
from lab.methods.pdq import Pdq
from lab.methods.plug_in import load_plug_in, wrap_plug_in
from lab.methods.protocol import Method
from lab.methods.torch_adapter import load_baseline, load_nimark
from nimark import baselines
from nimark.header import SHIPPED_MODELS
from rigs.settings import did_you_mean

DEFAULT_METHOD = "paper"
_BUILT_IN = (*SHIPPED_MODELS, *baselines.NAMES, "pdq")

MethodChoice = str | Path | Method


def model_path(lab: Path, name: str) -> Path:
    """Return the weights file of the lab's model `name`."""
    return lab / "models" / f"{name}.safetensors"


def lab_models(lab: Path) -> list[str]:
    """List the lab's models, without the `._NAME` files that macOS leaves on other disks."""
    return sorted(path.stem for path in (lab / "models").glob("[!.]*.safetensors"))


def method_names(lab: Path | None = None) -> list[str]:
    own = lab_models(lab) if lab else []
    return [*_BUILT_IN, *_plug_ins(), *own]


def load_method(
    name: str, lab: str | Path | None = None, device: str = "auto", *, deferred: bool = False
) -> Method:
    """Load a method by its name or path.

    `name` is a built-in method, an entry point, a model of the lab folder `lab`, a weights file,
    a folder with messages.csv, or `module:object`. With `deferred`, a model's weights are read
    only once a picture needs them.
    """
    lab = None if lab is None else Path(lab)
    if name == "pdq":
        return Pdq()
    plug_ins = _plug_ins()
    if name in plug_ins:
        return load_plug_in(name, plug_ins[name])
    if name in baselines.NAMES:
        return load_baseline(name, device)
    if source := _weights(name, lab):
        short = Path(source).name.removesuffix(".safetensors")
        return load_nimark(short, source, device, deferred=deferred)
    if name and os.path.isfile(Path(name, "messages.csv")):  # noqa: PTH113
        from lab.methods.folder import FolderMethod

        return FolderMethod(Path(name))
    if ":" in name and not Path(name).drive:
        return load_plug_in(name, name)
    hint = did_you_mean(name, method_names(lab))
    if name and os.path.isdir(name):  # noqa: PTH112
        hint = "A folder is a method only if it holds messages.csv; see docs/extending.md."
    raise LabError(f"there is no method or weights file {name!r}. {hint}")


def resolve_method(method: MethodChoice, lab: Path, device: str) -> Method:
    """Load a method by its name or path, with `deferred`. Wrap a user's object as a plug-in."""
    if isinstance(method, str | Path):
        return load_method(str(method), lab, device, deferred=True)
    if type(method).__module__.startswith(f"{__package__}."):  # It came from `load_method`.
        return method
    return wrap_plug_in(getattr(method, "__name__", type(method).__name__), method)


def _plug_ins() -> dict[str, str]:
    points = {point.name: point.value for point in entry_points(group="nimark_lab.methods")}
    return {name: target for name, target in points.items() if name not in _BUILT_IN}


def _weights(name: str, lab: Path | None) -> str | None:
    if name in SHIPPED_MODELS:
        return name
    # Path.is_file raises for a name that is too long.
    if lab and os.path.isfile(model_path(lab, name)):  # noqa: PTH113
        return str(model_path(lab, name))
    return name if os.path.isfile(name) else None  # noqa: PTH113
