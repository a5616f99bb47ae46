"""Finding a method by name."""

import importlib
import sys
from importlib.metadata import entry_points
from pathlib import Path

from lab.errors import LabError
from lab.methods.protocol import Method
from rigs.settings import did_you_mean

DEFAULT_METHOD = "paper"

_SHIPPED = ("paper", "wide")
_MOMENTS = ("rhfm", "efm", "pcet", "bfm", "fjfm", "gpcet", "fjfmr", "gpcetr", "grhfmr")
_BASELINES = (*_MOMENTS, *(f"{name}-fair" for name in _MOMENTS))


def model_path(lab: Path, name: str) -> Path:
    """Where a lab folder keeps the weights that it knows as `name`."""
    return lab / "models" / f"{name}.safetensors"


def method_names(lab: Path | None = None) -> list[str]:
    own = sorted(path.stem for path in (lab / "models").glob("*.safetensors")) if lab else []
    return [*_SHIPPED, *_BASELINES, *_plug_ins(), *own]


def load_method(name: str, lab: Path | None = None, device: str = "auto") -> Method:
    """A built-in name, a model of the lab, an entry point, a weights file or `module:object`."""
    plug_ins = _plug_ins()
    if name in plug_ins:
        return _load_plug_in(name, plug_ins[name])
    if name in _BASELINES:
        from lab.methods.tensors import load_baseline

        return load_baseline(name, device)
    if source := _weights(name, lab):
        from lab.methods.tensors import load_nimark

        return load_nimark(Path(source).name.removesuffix(".safetensors"), source, device)
    if ":" in name and not Path(name).drive:
        return _load_plug_in(name, name)
    hint = did_you_mean(name, method_names(lab))
    raise LabError(f"there is no method or weights file {name!r}. {hint}")


def _plug_ins() -> dict[str, str]:
    points = {point.name: point.value for point in entry_points(group="nimark_lab.methods")}
    reserved = (*_SHIPPED, *_BASELINES)
    others = {name: target for name, target in points.items() if name not in reserved}
    return others | {"pdq": "lab.methods.pdq:Pdq"}


def _weights(name: str, lab: Path | None) -> str | None:
    if name in _SHIPPED:
        return name
    if lab and model_path(lab, name).is_file():
        return str(model_path(lab, name))
    return name if Path(name).is_file() else None


def _load_plug_in(name: str, target: str) -> Method:
    module, _, attribute = target.partition(":")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # so that a file beside the user's plan can be named
    try:
        found = getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise LabError(
            f"the method {name!r} does not load ({error}). "
            "Install its package, or run the command in its module's folder."
        ) from error
    method = found() if callable(found) and not _is_instance(found) else found
    if not isinstance(method, Method):
        missing = [key for key in vars(Method) if key[0] != "_" and not hasattr(method, key)]
        raise LabError(f"{name!r} is not a method: it lacks {', '.join(missing)}.")
    return method


def _is_instance(found: object) -> bool:
    return isinstance(found, Method) and not isinstance(found, type)
