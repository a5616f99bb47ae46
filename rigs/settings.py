"""TOML files that people type, checked against models, with errors that say where and how."""

import codecs
import difflib
import re
import tomllib
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from rigs.errors import SettingsError

MAX_TOML_BYTES = 1_000_000

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Base of every settings model: frozen, finite, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else lists them all."""
    names = sorted(choices)
    near = difflib.get_close_matches(word.lower(), names, n=1)
    near = near or [name for name in names if word and name.startswith(word.lower())]
    if near:
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def read_toml(path: Path) -> dict[str, Any]:
    """Read TOML as editors save it: UTF-8 with or without a BOM, UTF-16, or Windows-1252."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_TOML_BYTES:
        raise SettingsError(f"{path}: larger than the limit of 1 MB. Is it the right file?")
    text = re.sub(r"\r\n?", "\n", _decode(data))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}. {_cure(text, error)}") from error


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", errors="replace")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252", errors="replace")


def _cure(text: str, error: Exception) -> str:
    place = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if "\\" in line:
        return "Write paths with / or put them in single quotes."
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return 'Replace the curly quotes with straight ones (").'
    return 'Write key = value, with text in "quotes" and a point in decimal numbers.'


def validate(
    model: type[Model], data: Mapping[str, Any], source: object, place: Sequence[str] = ()
) -> Model:
    """Build the model, or raise one error that lists each fault with `source` and its key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        faults = dict.fromkeys(_explain(model, fault, place) for fault in error.errors()[:20])
        raise SettingsError("\n".join(f"{source}: {fault}" for fault in faults)) from error


def _explain(model: type[BaseModel], fault: Mapping[str, Any], place: Sequence[str]) -> str:
    path = [*place, *fault["loc"]]
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)[1:]
    if fault["type"] == "extra_forbidden":
        if len(fault["loc"]) > 1 and path[-1] in model.model_fields and not place:
            return f"{path[-1]!r} belongs at the top of the file. Move it above the first [table]."
        known = _keys_at(model, fault["loc"][:-1])
        return f"unknown key {key!r}. {did_you_mean(str(path[-1]), known)}"
    if fault["type"] == "missing":
        return f"{key!r} is missing. Add it."
    if fault["type"] == "value_error":
        return f"{key}: {fault['ctx']['error']}" if key else str(fault["ctx"]["error"])
    wanted = fault["msg"].replace("Input should", "it should").replace("tuple", "list")
    quoted = isinstance(fault["input"], str) and fault["type"].startswith(("int", "float", "bool"))
    cure = ", without quotes" if quoted else ""
    return f"{key} = {str(fault['input'])[:60]}: {wanted.replace('Tuple', 'the list')}{cure}."


def _keys_at(model: type[BaseModel], path: Sequence[object]) -> Iterable[str]:
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            model = _model_in(model.model_fields[part].annotation) or model
    return model.model_fields


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
