"""A method whose code runs elsewhere, and which exchanges files with the bench in a folder."""

import hashlib
import json
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from captures import store
from captures.errors import CapturesError
from captures.manifest import SEPARATORS, parse_bits, read_text, records, split_lines
from captures.photo import encode_png, read_cover, read_file
from captures.rectify import square
from lab.errors import LabError
from lab.methods.messages import bits_from_text
from lab.methods.protocol import Bits, Pictures
from rigs.settings import Settings, read_toml, validate

MESSAGES = "messages.csv"
DECODED = "decoded.csv"


class _Toml(Settings):
    name: str | None = Field(default=None, min_length=1)
    threshold: float | None = Field(default=None, ge=0, lt=1)
    simulated: bool = False


class FolderMethod:
    """Covers and photos are recognised by their pixels, so a file name can never mispair them.

    The folder's messages are not the bench's seeded ones. A key is the XOR of the two, so that
    `read` differs from the bench's message exactly where the decoded bits differ from the folder's.
    """

    seen_covers = ()

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        toml = folder / "method.toml"
        settings = validate(_Toml, read_toml(toml), str(toml)) if toml.exists() else _Toml()
        self.name = settings.name or folder.resolve().name
        self.threshold, self.simulated = settings.threshold, settings.simulated
        self.message_bits = 0
        self._marks = self._read_marks()
        self._decoded = self._read_decoded()
        marks = sorted(
            [cover, _digest(read_file(marked)), bits]
            for cover, (marked, bits) in self._marks.items()
        )
        self.marks_hash = _digest(json.dumps(marks).encode())
        self.hash = _digest(json.dumps([self.marks_hash, sorted(self._decoded.items())]).encode())

    def embed(self, cover: NDArray[np.uint8], message: NDArray[np.uint8]) -> NDArray[np.uint8]:
        path, _ = self._mark(square(cover))
        marked = read_cover(path)
        if marked.shape != cover.shape:
            raise LabError(
                f"{path} is {marked.shape[1]}×{marked.shape[0]}, and its cover "
                f"{cover.shape[1]}×{cover.shape[0]}. Use covers of the size that the method marks."
            )
        return marked

    def own_message(self, cover: NDArray[np.uint8]) -> str:
        return self._mark(square(cover))[1]

    def register(self, covers: Pictures, messages: Bits) -> Bits:
        return messages ^ np.stack([bits_from_text(self._mark(cover)[1]) for cover in covers])

    def features(self, photos: Pictures) -> Bits:
        names = [_name_of(photo) for photo in photos]
        if not all(name in self._decoded for name in names):
            raise LabError(
                f"the method {self.name!r} is a folder, and reads only the photos of a run that "
                f"{self.folder / DECODED} has bits for. Use it in a plan, then with `decode`."
            )
        return np.stack([bits_from_text(self._decoded[name]) for name in names])

    def read(self, keys: NDArray[Any], features: NDArray[Any]) -> Bits:
        return np.asarray(keys ^ features, np.uint8)

    def export(self, photo: Pictures, *, unmarked: bool) -> bool:
        name = _name_of(photo)
        if not (
            path := self.folder / ("unmarked" if unmarked else "photos") / f"{name}.png"
        ).exists():
            store.write_atomically(path, encode_png(photo))
        return name in self._decoded

    def _mark(self, cover: Pictures) -> tuple[Path, str]:
        if (name := _name_of(cover)) not in self._marks:
            raise LabError(
                f"{self.folder / MESSAGES} has no row for a cover that is in use. List every "
                "cover of the plan there, by the very file that the plan shows."
            )
        return self._marks[name]

    def _read_marks(self) -> dict[str, tuple[Path, str]]:
        marks: dict[str, tuple[Path, str]] = {}
        for place, cells in _rows(self.folder / MESSAGES, ("cover", "marked", "message")):
            cover, marked = (self.folder / cell.replace("\\", "/") for cell in cells[:2])
            name = _name_of(square(read_cover(cover, f"{place}: {cover}")))
            if not marked.is_file():
                raise LabError(f"{place}: {marked} is not a file. Give paths from the folder.")
            mark = marked, self._bits(place, cells[2])
            if marks.setdefault(name, mark) != mark:
                raise LabError(f"{place}: an earlier row has the same cover. Keep one of them.")
        if not marks:
            raise LabError(f"{self.folder / MESSAGES} has no rows. Add one for each cover.")
        return marks

    def _read_decoded(self) -> dict[str, str]:
        path = self.folder / DECODED
        decoded: dict[str, str] = {}
        for place, (photo, cell) in _rows(path, ("photo", "bits")) if path.exists() else ():
            name = Path(photo.replace("\\", "/")).stem
            if not re.fullmatch("[0-9a-f]{32}", name):
                raise LabError(f"{place}: {photo[:60]!r} is no name from photos/. Keep the names.")
            if cell and decoded.setdefault(name, bits := self._bits(place, cell)) != bits:
                raise LabError(f"{place}: an earlier row has other bits for this photo. Keep one.")
        return decoded

    def _bits(self, place: str, cell: str) -> str:
        try:
            bits = parse_bits(cell)
        except CapturesError as error:
            raise LabError(f"{place}: {error}") from error
        self.message_bits = self.message_bits or len(bits)
        if len(bits) != self.message_bits:
            raise LabError(
                f"{place}: {len(bits)} bits, where the first message has {self.message_bits}. "
                "Give every bit, leading zeros too, before any error correction."
            )
        return bits


def _rows(path: Path, columns: tuple[str, ...]) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's file and line, for errors, and its cells in the order of `columns`."""
    text, warnings = read_text(path)
    for warning in warnings:
        logging.getLogger(__name__).warning(warning)
    lines = split_lines(text)
    for separator in SEPARATORS:
        rows = (row for row in records(lines, separator, 0) if row[1] is None or any(row[1]))
        titles = [title.casefold() for title in next(rows, (0, None))[1] or []]
        if set(columns) <= set(titles):
            break
    else:
        raise LabError(f"{path} has no header. Make its first line: {','.join(columns)}")
    for line, cells in rows:
        place = f"{path}, line {line}"
        if cells is None or any(cells[len(titles) :]):
            raise LabError(f"{place}: a stray quotation mark or {separator!r}. Remove or quote it.")
        by_title = dict(zip(titles, cells, strict=False))
        yield place, [by_title.get(column, "") for column in columns]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _name_of(picture: Pictures) -> str:
    return _digest(picture.tobytes())[:32]
