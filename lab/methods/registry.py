"""Finds a method by its name or path."""

import os
from importlib.metadata import entry_points
from pathlib import Path

import nimark.embedding
from lab.errors import MethodNotFound
from lab.methods.invisible import INVISIBLE_NAMES, InvisibleWatermark
from lab.methods.networks import NetworkMethod
from lab.methods.pdq import Pdq
from lab.methods.plug_in import load_plug_in, wrap_plug_in
from lab.methods.protocol import Method
from lab.methods.torch_adapter import load_baseline, load_nimark
from lab.methods.variants import split_variant, with_variant
from nimark import baselines
from nimark.embedding.facts import NETWORKS, SHIPPED_NETWORKS
from nimark.embedding.header import embedding_path, is_embedding, parse_embedding_header
from nimark.header import SHIPPED_MODELS
from nimark.tensor_files import read_header
from rigs.settings import did_you_mean

DEFAULT_METHOD = "paper"
_BUILT_IN = (*SHIPPED_MODELS, *baselines.NAMES, "pdq")
# A user's own method may have had one of these names first, and then it keeps the name.
ADDED_LATER = (*SHIPPED_NETWORKS, *INVISIBLE_NAMES)

MethodChoice = str | Path | Method


def model_path(lab: Path, name: str) -> Path:
    """Return the weights file of the lab's model `name`."""
    return lab / "models" / f"{name}.safetensors"


def lab_models(lab: Path) -> list[str]:
    """List the lab's models, without the `._NAME` files that macOS leaves on other disks."""
    return sorted(path.stem for path in (lab / "models").glob("[!.]*.safetensors"))


def method_names(lab: Path | None = None) -> list[str]:
    own = lab_models(lab) if lab else []
    return list(dict.fromkeys([*_BUILT_IN, *ADDED_LATER, *_plug_ins(), *own]))


def load_method(
    name: str, lab: str | Path | None = None, device: str = "auto", *, deferred: bool = False
) -> Method:
    """Load a method by its name or path.

    `name` is a built-in method, an entry point, a model of the lab folder `lab`, a weights file,
    a folder with messages.csv, or `module:object`. It may end in `@strength=0.5` or
    `@marks=NAME`. With `deferred`, a model's weights are read only once a picture needs them.
    """
    base, suffix = split_variant(name)
    return with_variant(_load(base, None if lab is None else Path(lab), device, deferred), suffix)


def _load(name: str, lab: Path | None, device: str, deferred: bool) -> Method:
    if name == "pdq":
        return Pdq()
    plug_ins = _plug_ins()
    if name in plug_ins:
        return load_plug_in(name, plug_ins[name])
    if name in baselines.NAMES:
        return load_baseline(name, device)
    if source := _weights(name, lab):
        return _load_weights(source, device, deferred)
    if name and os.path.isfile(Path(name, "messages.csv")):  # noqa: PTH113
        from lab.methods.folder import FolderMethod

        return FolderMethod(Path(name))
    if name in SHIPPED_NETWORKS:
        return _load_weights(str(embedding_path(name)), device, deferred)
    if name in INVISIBLE_NAMES:
        return InvisibleWatermark(name)
    if ":" in name and not Path(name).drive:
        return load_plug_in(name, name)
    hint = did_you_mean(name, method_names(lab))
    if name and os.path.isdir(name):  # noqa: PTH112
        hint = "A folder is a method only if it holds messages.csv; see docs/extending.md."
    elif name in NETWORKS:
        hint = (
            f"Its weights are not shipped. Add the published ones with `nimark-lab add-model FILE "
            f"--network {name} --name {name}`, or use `train --recipe {name}`; see "
            "docs/models.md."
        )
    raise MethodNotFound(f"there is no method or weights file {name!r}. {hint}")


def _load_weights(source: str, device: str, deferred: bool) -> Method:
    path = Path(source)
    name = path.name.removesuffix(".safetensors")
    if source in SHIPPED_MODELS or not is_embedding(header := read_header(path, "model")):
        return load_nimark(name, source, device, deferred=deferred)
    method = NetworkMethod(
        name, parse_embedding_header(header, path), lambda: nimark.embedding.load(path, device)
    )
    if not (deferred and device in ("auto", "cpu")):
        method.load()
    return method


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
