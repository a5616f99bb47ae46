"""Loads and checks users' methods. When one fails, the error names it."""

import importlib
import numbers
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from captures.manifest import MAX_MESSAGE_BITS
from lab.errors import LabError, MethodNotFound
from lab.methods.protocol import Bits, Method, Pictures

_FINGERPRINT = re.compile(r"[0-9a-f]{66}")
_MEMBERS = [member for member in vars(Method) if not member.startswith("_")]
_RULES: dict[str, tuple[Callable[[Any], object], str]] = {
    "name": (lambda value: isinstance(value, str) and value, "a text"),
    "hash": (lambda value: isinstance(value, str) and value, "a text"),
    "message_bits": (
        lambda value: isinstance(value, numbers.Integral) and 0 < int(value) <= MAX_MESSAGE_BITS,
        f"a whole number from 1 to {MAX_MESSAGE_BITS:,}",
    ),
    "threshold": (
        lambda value: value is None or (isinstance(value, numbers.Real) and 0 <= float(value) < 1),
        "None or a fraction from 0 to 1, not a percentage",
    ),
    "simulated": (lambda value: isinstance(value, bool), "True or False"),
    "seen_covers": (
        lambda value: (
            isinstance(value, list | tuple)
            and all(isinstance(item, str) and _FINGERPRINT.fullmatch(item) for item in value)
        ),
        "a list of what captures.fingerprint.fingerprint returns, or ()",
    ),
}


class PlugIn:
    def __init__(self, method: Method) -> None:
        self._method = method
        self.name, self.hash = method.name, method.hash
        self.message_bits = int(method.message_bits)
        self.threshold = None if method.threshold is None else float(method.threshold)
        self.simulated, self.seen_covers = method.simulated, method.seen_covers
        note = getattr(method, "table_note", None)
        self.table_notes = (note,) if note and isinstance(note, str) else ()
        self._shapes: dict[str, tuple[int, ...]] = {}

    def register(self, covers: Pictures, messages: Bits) -> NDArray[Any]:
        # The messages are scored against afterwards, so the plug-in must not be able to alter them.
        return self._batch("register", covers, messages.copy())

    def features(self, photos: Pictures) -> NDArray[Any]:
        return self._batch("features", photos)

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return self._call("read", keys.copy(), features.copy())

    def _call(self, function: str, *arrays: NDArray[Any]) -> NDArray[Any]:
        with _as_lab_error(f"the method {self.name!r} failed in `{function}`"):
            return np.asarray(getattr(self._method, function)(*arrays))

    def _batch(self, function: str, *arrays: NDArray[Any]) -> NDArray[Any]:
        result = self._call(function, *arrays)
        wanted = (len(arrays[0]), *self._shapes.setdefault(function, result.shape[1:]))
        if result.shape != wanted or result.dtype.kind not in "buifc":
            raise LabError(
                f"the method {self.name!r} must give numbers of one shape for each of "
                f"{len(arrays[0])} pictures, and gave {result.dtype} with shape {result.shape}. "
                f"Correct its `{function}`."
            )
        return result


class EmbeddingPlugIn(PlugIn):
    def embed(self, cover: NDArray[np.uint8], message: NDArray[np.uint8]) -> NDArray[np.uint8]:
        return self._call("embed", cover, message.copy())


def load_plug_in(name: str, target: str) -> Method:
    """Import `target`, which is `module:object`, and wrap it."""
    with _as_lab_error(f"the method {name!r} does not load"):
        return wrap_plug_in(name, _import_object(name, target))


def wrap_plug_in(name: str, method: Any) -> Method:
    """Check and wrap a method, or a class or function that makes one. `name` is for errors."""
    with _as_lab_error(f"the method {name!r} does not load"):
        if isinstance(method, type) or (callable(method) and not hasattr(method, "read")):
            method = method()
        if missing := [member for member in _MEMBERS if not hasattr(method, member)]:
            raise LabError(
                f"{name!r} is not a method: it lacks {', '.join(missing)}. See docs/extending.md."
            )
        for member, (holds, wanted) in _RULES.items():
            if not holds(value := getattr(method, member)):
                raise LabError(f"the method {name!r} has {member} = {value!r:.60}. Give {wanted}.")
        return EmbeddingPlugIn(method) if hasattr(method, "embed") else PlugIn(method)


def _import_object(name: str, target: str) -> Any:
    module, _, attribute = (part.strip() for part in target.partition("[")[0].partition(":"))
    if not all(word.isidentifier() for word in f"{module}.{attribute}".split(".")):
        raise LabError(f"{name!r} is neither a file nor `module:object`, as in ripple:Ripple.")
    if (here := str(Path.cwd())) not in sys.path:
        sys.path.append(here)  # so that a file in the user's folder can be named
    try:
        found = importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MethodNotFound(
            f"the method {name!r} does not load ({error}). "
            "Install that package, or run the command in the module's folder."
        ) from error
    if not hasattr(found, attribute.partition(".")[0]):
        raise LabError(f"the method {name!r} does not load: {found.__file__} has no {attribute!r}.")
    return reduce(getattr, attribute.split("."), found)


@contextmanager
def _as_lab_error(what: str) -> Iterator[None]:
    """Turn a plug-in's exception into a LabError that names its file and line."""
    try:
        yield
    except (LabError, MemoryError):
        raise
    except (Exception, SystemExit) as error:  # Research scripts parse arguments on import.
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames[1:] if not _is_loader_code(frame.filename)]
        place = f" at {own[0].filename}, line {own[0].lineno}" if own else ""
        raise LabError(
            f"{what}{place}: {type(error).__name__}: {error}. Correct the plug-in."
        ) from error


def _is_loader_code(filename: str) -> bool:
    return filename in (__file__, importlib.__file__) or filename.startswith("<frozen")
