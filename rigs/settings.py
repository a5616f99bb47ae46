"""Reading and writing the TOML files that people edit, with errors that say how to fix them."""

import difflib
import logging
import re
import tomllib
import typing
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

import chardet
import tomli_w
from pydantic import BaseModel, ConfigDict, ValidationError

from rigs.errors import SettingsError
from rigs.redaction import HIDDEN, Secrets, redact_value

MAX_TOML_BYTES = 1_000_000
# Unicode, and the code pages that Windows editors call "ANSI". Others, such as UTF-7 and EBCDIC,
# would give some plain ASCII files another meaning. Windows-1252 is the only Latin code page:
# a few letters cannot tell it from the others, and released files rely on it.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp874", "cp932", "gb18030", "cp949", "big5hkscs"),
    *("cp1251", "cp1252", "cp1253", "cp1255", "cp1256"),
)

_log = logging.getLogger(__name__)

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """Base of every settings model: frozen, finite, and closed to unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them all."""
    names = sorted(choices)
    near = difflib.get_close_matches(word.lower(), names, n=1)
    near = near or [name for name in names if word and name.startswith(word.lower())]
    if near:
        return f"Did you mean {near[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none."


def toml_table(name: str, /, **values: str) -> str:
    """Format a TOML table without empty values. Unprintable characters become spaces."""
    printable = {
        key: "".join(char if char.isprintable() else " " for char in text)
        for key, text in values.items()
        if text
    }
    return f"[{name}]\n{tomli_w.dumps(printable)}"


def read_toml(path: Path) -> dict[str, Any]:
    """Read TOML as editors save it. An encoding that is not Unicode is named in a warning."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TOML_BYTES + 1)
    except OSError as error:
        raise SettingsError(f"{path}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_TOML_BYTES:
        raise SettingsError(f"{path}: larger than the limit of 1 MB. Is it the right file?")
    text = re.sub(r"\r\n?", "\n", _decode(data, path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path}: not valid TOML: {error}. {_hint(text, error)}") from error


def _decode(data: bytes, path: Path) -> str:
    found = chardet.detect(data, max_bytes=MAX_TOML_BYTES, include_encodings=_ENCODINGS)
    if (encoding := found["encoding"]) is None:
        raise SettingsError(f"{path}: not a text file. Save it as plain text, in UTF-8.")
    if not (data.isascii() or encoding.upper().startswith("UTF")):
        _log.warning(
            "%s is not Unicode, and was read as %s. That is a guess, so names and paths in it may "
            "be wrong. Save it as UTF-8.",
            path,
            encoding,
        )
    return data.decode(encoding, errors="replace")


def _hint(text: str, error: Exception) -> str:
    place = re.search(r"line (\d+)", str(error))
    line = text.split("\n")[int(place[1]) - 1 if place else -1]
    if "\\" in line:
        return "Write paths with / or put them in single quotes."
    if re.search("[\u201c\u201d\u2018\u2019]", line):
        return 'Replace the curly quotes with straight ones (").'
    if re.search("[\u00a0\u200b\u3000\uff01-\uff5e]", line):
        return "Type that line again: it has a no-break space or a full-width character."
    if line.startswith("```"):
        return "Remove the lines with ```."
    return 'Write key = value, with text in "quotes" and a point in decimal numbers.'


def validate(
    model: type[Model],
    data: Mapping[str, Any],
    source: object,
    place: Sequence[str] = (),
    *,
    may_hold_secrets: bool = False,
) -> Model:
    """Build the model, or raise one error that lists each fault with `source` and its key."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        found: Sequence[Mapping[str, Any]] = error.errors()[:20]
        if may_hold_secrets:
            found = [_without_secrets(fault, data) for fault in found]
        faults = dict.fromkeys(_explain(model, fault, place) for fault in found)
        # Not chained, since pydantic's own error quotes the values.
        raise SettingsError("\n".join(f"{source}: {fault}" for fault in faults)) from None


def _without_secrets(fault: Mapping[str, Any], data: Mapping[str, Any]) -> Mapping[str, Any]:
    """Hide a faulty value if it may be secret, also where a driver's own check quotes it."""
    secrets, value = Secrets(data), fault["input"]
    shown = value
    for key in fault["loc"]:
        shown = redact_value(str(key), shown)
    in_a_command = any(isinstance(key, int) for key in fault["loc"]) and secrets
    return {
        **fault,
        "input": HIDDEN if in_a_command or shown != value else value,
        "msg": secrets.from_text(fault["msg"]),
        "ctx": {"error": secrets.from_text(str(fault.get("ctx", {}).get("error")))},
    }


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
    hint = ", without quotes" if quoted else ""
    return f"{key} = {str(fault['input'])[:60]}: {wanted.replace('Tuple', 'the list')}{hint}."


def _keys_at(model: type[BaseModel], path: Sequence[object]) -> Iterable[str]:
    for part in path:
        if isinstance(part, str) and part in model.model_fields:
            model = _model_in(model.model_fields[part].annotation) or model
    return model.model_fields


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, typing.get_args(annotation))), None)
