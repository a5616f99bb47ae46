"""Waiting for the photo that another program writes into a folder, here or on a phone."""

import time
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Protocol

from pydantic import Field

from rigs.cameras.files import MAX_FILE_BYTES, is_complete, is_photo, jpeg_first, size_of
from rigs.cameras.naming import exposure_of, is_housekeeping
from rigs.errors import DeviceError, DeviceTimeout
from rigs.protocols import PhotoFile
from rigs.settings import Settings

_POLL_S = 0.1


class WatcherSettings(Settings):
    files_per_shot: int = Field(default=1, ge=1, le=4)
    quiet_s: float = Field(default=0.5, ge=0, le=60)
    timeout_s: float = Field(default=30.0, gt=0, le=600)


class PhotoFolder(Protocol):
    """A folder in which photos appear. Paths are written with /."""

    def photos(self) -> Mapping[str, object]:
        """Return each file's path, with a value that changes when the file is written again."""

    def size(self, path: str) -> int:
        """Return the size in bytes, or 0 if the file is gone."""

    def read(self, path: str) -> bytes | None:
        """Return the file's bytes, or None if it cannot be read yet."""


class PhotoWatcher:
    """Call `start` before the shutter, then `wait` and `collect`. Older files are never read."""

    def __init__(
        self, name: str, folder: PhotoFolder, settings: WatcherSettings, hint: str
    ) -> None:
        self._name = name
        self._folder = folder
        self._settings = settings
        self._hint = hint
        self._before: Mapping[str, object] = {}
        self._exposure: str | None = None
        self._last_paths: list[str] = []
        self._collected: dict[str, set[str]] = {}

    def reset(self) -> None:
        self._exposure = None

    def start(self) -> None:
        self.reset()
        self._before = self._folder.photos()

    def wait(self, on_poll: Callable[[], None] = lambda: None) -> None:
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
            if any(self._folder.size(path) for path in paths):
                self._exposure = exposures.pop()
                return
            if time.monotonic() > deadline:
                problem = f"{paths[0]} stayed empty" if paths else "no new photo appeared"
                timeout_s, hint = self._settings.timeout_s, self._timeout_hint()
                raise DeviceTimeout(f"{self._name}: {problem} for {timeout_s:g} s. {hint}")
            on_poll()
            time.sleep(_POLL_S)

    def collect(self) -> list[PhotoFile]:
        """Return the files once they are complete, or at the deadline with `whole` set to False."""
        if self._exposure is None:
            raise DeviceError(f"{self._name}: there is no photo to fetch. Trigger first.")
        deadline = time.monotonic() + self._settings.timeout_s
        sizes: dict[str, int] = {}
        files: list[PhotoFile] = []
        changed = time.monotonic()
        while True:
            paths = [path for path in self._new_paths() if exposure_of(path) == self._exposure]
            latest = {path: self._folder.size(path) for path in paths}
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

    def _timeout_hint(self) -> str:
        added = sorted(self._folder.photos().keys() - self._before.keys())
        for path in added:
            if not (is_photo(path) or is_housekeeping(PurePosixPath(path).name)):
                return (
                    f"{path} appeared, but is no photo in a format that can be read. Set the "
                    f"camera to take JPEG photos. {self._hint}"
                )
        return self._hint

    def _new_paths(self) -> list[str]:
        now = {path: state for path, state in self._folder.photos().items() if is_photo(path)}
        added = [path for path in now if path not in self._before and not self._is_late(path)]
        if added:
            return sorted(added)
        # Some programs write every photo under one name, or remove and write it again.
        rewritten = [p for p in now if p in self._before or p in self._last_paths]
        return sorted(p for p in rewritten if p not in self._before or now[p] != self._before[p])

    def _is_late(self, path: str) -> bool:
        """Return whether this is a RAW, edit or copy of an earlier shot."""
        exposure, name = exposure_of(path), PurePosixPath(path).name
        if any(exposure == exposure_of(last) for last in self._last_paths):
            return True
        # The same name in another folder is a new photo: the camera's counter has restarted.
        return name not in self._collected.get(exposure, [name])

    def _read(self, sizes: Mapping[str, int]) -> list[PhotoFile]:
        files = []
        for path, size in sizes.items():
            if size > MAX_FILE_BYTES:
                raise DeviceError(f"{self._name}: {path} is over the limit of 250 MB.")
            if data := self._folder.read(path):
                # Copying a file that is still growing succeeds, with part of it.
                whole = len(data) == size == self._folder.size(path) and is_complete(path, data)
                details = {"path": path, "whole": whole, **size_of(data)}
                files.append(PhotoFile(PurePosixPath(path).name, data, details))
        return files
