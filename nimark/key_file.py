"""Key files: JSON that names the weights and holds a key for each registered image."""

import base64
import hashlib
import json
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from nimark.atomic import write_atomically
from nimark.errors import NimarkError

VERSION = 2
"""Version 1 is the same without `detail`."""
MAX_IMAGES = 10_000
MAX_DETAIL_BYTES = 27_000
MAX_BYTES = 420_000_000

_FORMAT = "nimark-key"
_Packing = Literal["bits", "float64", "int64"]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class Detail(_Part):
    """An image's fine detail as a grey WebP picture in base64, with levels 128 + gain × detail."""

    gain: float = Field(ge=1e-3, le=1e3)
    webp: str = Field(max_length=MAX_DETAIL_BYTES * 4 // 3)


class Key(_Part):
    """One image's key. The text is not stored in it."""

    image: str
    image_sha256: str = Field(pattern="^[0-9a-f]{64}$")
    weak: bool
    """The image is so blank or simple that unrelated pictures can match."""
    salt: str = Field(pattern="^[0-9a-f]{32}$")
    shape: list[Annotated[int, Field(ge=0, le=MAX_BYTES)]] = Field(max_length=8)
    packing: _Packing
    data: str
    detail: Detail | None = None

    @classmethod
    def from_array(cls, array: NDArray[Any], **fields: Any) -> Self:
        packing: _Packing
        if array.dtype == np.uint8 and array.max(initial=0) <= 1:
            packing, data = "bits", np.packbits(array).tobytes()
        elif array.dtype.kind in "buif":
            packing = "float64" if array.dtype.kind == "f" else "int64"
            data = array.astype(np.dtype(packing).newbyteorder("<")).tobytes()
        else:
            raise NimarkError(f"A key file holds real numbers, not {array.dtype}. Convert the key.")
        text = base64.b64encode(data).decode()
        return cls(shape=list(array.shape), packing=packing, data=text, **fields)

    def array(self) -> NDArray[Any]:
        data, count = base64.b64decode(self.data, validate=True), math.prod(self.shape)
        if len(data) != ((count + 7) // 8 if self.packing == "bits" else 8 * count):
            raise ValueError("the key is not as long as its shape")
        if self.packing == "bits":
            return np.unpackbits(np.frombuffer(data, np.uint8), count=count).reshape(self.shape)
        numbers = np.frombuffer(data, np.dtype(self.packing).newbyteorder("<"))
        return numbers.astype(self.packing).reshape(self.shape)

    @model_validator(mode="after")
    def _check_length(self) -> Self:
        self.array()
        return self


class KeyFile(_Part):
    method: str
    """A label, and the first place to look. Only `key_hash` decides which weights are used."""
    key_hash: str
    keys: list[Key] = Field(min_length=1, max_length=MAX_IMAGES)

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        if len({tuple(key.shape) for key in self.keys}) > 1:
            raise ValueError("the keys differ in shape")
        return self


def write_key_file(path: Path, file: KeyFile, *, replace: bool = False) -> None:
    """Write the file atomically, readable by its owner only."""
    body = file.model_dump(exclude_none=True)
    content = {"format": _FORMAT, "version": VERSION, **body, "checksum": _checksum(body)}
    data = (json.dumps(content, indent=1) + "\n").encode()
    if len(data) > MAX_BYTES:
        raise NimarkError(f"{path} would be over {MAX_BYTES // 10**6} MB. Register fewer images.")
    try:
        write_atomically(path, data, private=True, replace=replace)
    except OSError as error:
        raise NimarkError(
            f"{path} cannot be written: {error.strerror}. Choose another name or folder."
        ) from error


def read_key_file(path: Path) -> KeyFile:
    try:
        if not path.is_file():
            raise NimarkError(f"{path} is not a file. Name the key file that `register` wrote.")
        if path.stat().st_size > MAX_BYTES:
            raise NimarkError(f"{path} is over {MAX_BYTES // 10**6} MB, so it is no key file.")
        return parse_key_file(path.read_bytes(), str(path))
    except OSError as error:
        raise NimarkError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def parse_key_file(data: bytes, name: str) -> KeyFile:
    """Parse and check a key file. Its line ends, indentation and Unicode encoding may differ."""
    try:
        content = json.loads(data)
    except (ValueError, RecursionError):
        content = None
    if not isinstance(content, dict) or content.pop("format", None) != _FORMAT:
        raise NimarkError(
            f"{name} is no key file, or only part of one. Name the file that `register` wrote."
        )
    version, checksum = content.pop("version", None), content.pop("checksum", None)
    if isinstance(version, int) and version > VERSION:
        raise NimarkError(f"{name} is from a newer nimark-lab. Upgrade to read it.")
    try:
        file = KeyFile.model_validate(content)
    except ValidationError:
        file = None
    if (
        file is None
        or version not in (1, VERSION)
        or checksum != _checksum(file.model_dump(exclude_none=True))
    ):
        raise NimarkError(f"{name} is damaged or was edited. Use your backup of it.")
    return file


def _checksum(body: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()[:16]
