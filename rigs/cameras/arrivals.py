"""Picking up the photo that another program writes into a folder, here or on a phone."""

import time
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Protocol

from pydantic import Field

from rigs.cameras.files import MAX_FILE_BYTES, is_photo, is_whole, jpeg_first, size_of
from rigs.cameras.naming import exposure_of, is_housekeeping
from rigs.errors import DeviceError, DeviceTimeout
from rigs.protocols import PhotoFile
from rigs.settings import Settings

_POLL_S = 0.1


class ArrivalSettings(Settings):
    files_per_shot: int = Field(default=1, ge=1, le=4)
    quiet_s: float = Field(default=0.5, ge=0, le=60)
    timeout_s: float = Field(default=30.0, gt=0, le=600)


class Shelf(Protocol):
    """The place where photos appear. Paths are written with /."""

    def photos(self) -> Mapping[str, object]:
        """Each file's path, with a value that changes when the file is written again."""

    def size(self, path: str) -> int:
        """Zero if the file is gone."""

    def read(self, path: str) -> bytes | None:
        """None if the file cannot be read yet."""


class Arrivals:
    """`mark` before the shutter, `wait` after it, then `collect`. Older files are never read."""

    def __init__(self, name: str, shelf: Shelf, settings: ArrivalSettings, cure: str) -> None:
        self._name = name
        self._shelf = shelf
        self._settings = settings
        self._cure = cure
        self._before: Mapping[str, object] = {}
        self._exposure: str | None = None
        self._last_paths: list[str] = []
        self._collected: dict[str, set[str]] = {}

    def forget(self) -> None:
        self._exposure = None

    def mark(self) -> None:
        self.forget()
        self._before = self._shelf.photos()

    def wait(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Return when a new photo has its first bytes, which proves that the exposure is over."""
        deadline = time.monotonic() + self._settings.timeout_s
        while True:
            paths = self._new_paths()
            exposures = {exposure_of(path) for path in paths}
            if len(exposures) > 1:
                raise DeviceError(
                    f"{self._name}: {len(exposures)} photos appeared for one shot, so all were "
                    "left alone. Turn off bursts and bracketing, and all else that saves there."
                )
            if any(self._shelf.size(path) for path in paths):
                self._exposure = exposures.pop()
                return
            if time.monotonic() > deadline:
                problem = f"{paths[0]} stayed empty" if paths else "no new photo appeared"
                raise DeviceTimeout(
                    f"{self._name}: {problem} for {self._settings.timeout_s:g} s. {self._advice()}"
                )
            meanwhile()
            time.sleep(_POLL_S)

    def collect(self) -> list[PhotoFile]:
        """The files once they are whole; at the deadline, whatever there is, marked as it is."""
        if self._exposure is None:
            raise DeviceError(f"{self._name}: there is no photo to fetch. Trigger first.")
        deadline = time.monotonic() + self._settings.timeout_s
        sizes: dict[str, int] = {}
        files: list[PhotoFile] = []
        changed = time.monotonic()
        while True:
            paths = [path for path in self._new_paths() if exposure_of(path) == self._exposure]
            latest = {path: self._shelf.size(path) for path in paths}
            now = time.monotonic()
            if latest != sizes:
                sizes, changed = latest, now
            enough = len(sizes) >= self._settings.files_per_shot
            if now > deadline or (enough and now - changed >= self._settings.quiet_s):
                files = self._read(sizes) or files
                whole = len(files) == len(sizes) and all(f.details["whole"] for f in files)
                if whole or now > deadline:
                    break
                changed = time.monotonic()
            time.sleep(_POLL_S)
        if not files:
            raise DeviceError(f"{self._name}: the new photo vanished, or cannot be read.")
        self._last_paths = list(sizes)
        self._collected[self._exposure] = {file.name for file in files}
        return jpeg_first(files)

    def _advice(self) -> str:
        added = sorted(self._shelf.photos().keys() - self._before.keys())
        for path in added:
            if not (is_photo(path) or is_housekeeping(PurePosixPath(path).name)):
                return (
                    f"{path} appeared, but is no photo in a format that can be read. Set the "
                    f"camera to take JPEG photos. {self._cure}"
                )
        return self._cure

    def _new_paths(self) -> list[str]:
        now = {path: state for path, state in self._shelf.photos().items() if is_photo(path)}
        added = [path for path in now if path not in self._before and not self._is_late(path)]
        if added:
            return sorted(added)
        # Some programs write every photo under one name, or remove and write it again.
        again = [p for p in now if p in self._before or p in self._last_paths]
        return sorted(p for p in again if p not in self._before or now[p] != self._before[p])

    def _is_late(self, path: str) -> bool:
        """An earlier shot's RAW, edit or copy must not pass for this shot."""
        exposure, name = exposure_of(path), PurePosixPath(path).name
        if any(exposure == exposure_of(last) for last in self._last_paths):
            return True
        # The very same name in another folder is a new photo: the camera's counter began again.
        return name not in self._collected.get(exposure, [name])

    def _read(self, sizes: Mapping[str, int]) -> list[PhotoFile]:
        files = []
        for path, size in sizes.items():
            if size > MAX_FILE_BYTES:
                raise DeviceError(f"{self._name}: {path} is over the limit of 250 MB.")
            if data := self._shelf.read(path):
                # Copying a file that is still growing succeeds, with part of it.
                whole = len(data) == size == self._shelf.size(path) and is_whole(path, data)
                details = {"path": path, "whole": whole, **size_of(data)}
                files.append(PhotoFile(PurePosixPath(path).name, data, details))
        return files
