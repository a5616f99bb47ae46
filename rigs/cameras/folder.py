"""A camera whose maker's tethering software saves each photo into a folder."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from pydantic import field_validator

from rigs.cameras.naming import holds_previews, is_housekeeping
from rigs.cameras.watcher import PhotoWatcher, WatcherSettings
from rigs.drivers import Context
from rigs.errors import DeviceError, DeviceTimeout, SettingsError
from rigs.programs import find_program
from rigs.protocols import DeviceInfo, PhotoFile, raise_if_stopped

_MAX_ENTRIES = 100_000
_BY_HAND_S = 120.0


class _LocalFolder:
    """A folder with its subfolders, since tethering software often makes one for each day."""

    def __init__(self, name: str, root: Path) -> None:
        self._name = name
        self.root = root

    def photos(self) -> dict[str, object]:
        if not self.root.is_dir():
            raise DeviceError(f"{self._name}: the folder {self.root} is gone. Reconnect its drive.")
        found: dict[str, object] = {}
        entries = 0
        for parent, folders, names in os.walk(self.root):
            folders[:] = [n for n in folders if not (is_housekeeping(n) or holds_previews(n))]
            entries += len(folders) + len(names)
            if entries > _MAX_ENTRIES:
                raise SettingsError(
                    f"{self._name}: {self.root} holds over {_MAX_ENTRIES} files. Use an empty one."
                )
            subfolder = Path(parent).relative_to(self.root)
            for name in names:
                with contextlib.suppress(OSError):
                    status = Path(parent, name).stat()
                    found[(subfolder / name).as_posix()] = status.st_mtime_ns, status.st_size
        return found

    def size(self, path: str) -> int:
        try:
            return (self.root / path).stat().st_size
        except OSError:
            return 0

    def read(self, path: str) -> bytes | None:
        try:
            return (self.root / path).read_bytes()
        except OSError:  # Windows locks a file while it is written.
            return None


class FolderCamera:
    class Settings(WatcherSettings):
        folder: str
        trigger: tuple[str, ...] = ()

        @field_validator("trigger", mode="before")
        @classmethod
        def _check_is_list(cls, trigger: object) -> object:
            if isinstance(trigger, str):
                raise ValueError('write the command as a list, such as ["program", "--capture"].')
            return trigger

    def __init__(self, settings: Settings, context: Context) -> None:
        if not settings.trigger and "timeout_s" not in settings.model_fields_set:
            settings = settings.model_copy(update={"timeout_s": _BY_HAND_S})
        self._settings = settings
        self._context = context
        self._name = f"camera {context.name!r}"
        root = context.folder / os.path.expanduser(settings.folder)  # noqa: PTH111 (never raises)
        self._folder = _LocalFolder(self._name, root)
        hint = f"Check that the camera's software is running and saves into {root}."
        self._watcher = PhotoWatcher(self._name, self._folder, settings, hint)
        self._is_open = False

    def open(self) -> DeviceInfo:
        if not os.path.isdir(self._folder.root):  # noqa: PTH112 (never raises)
            raise SettingsError(
                f"{self._name}: there is no folder {self._folder.root}. Name the one that the "
                "camera's software saves into."
            )
        self._watcher.start()
        self._is_open = True
        shutter = "command" if self._settings.trigger else "by hand"
        return DeviceInfo("folder", details={"folder": self._settings.folder, "shutter": shutter})

    def trigger(self) -> None:
        if not self._is_open:
            raise DeviceError(f"{self._name} is not open.")
        self._watcher.start()
        if self._settings.trigger:
            self._run_trigger()
            self._watcher.wait()
        else:
            # No prompt: it might cover the frame, and the new file is the confirmation.
            self._context.operator.tell(f"Take a photo with {self._name} now.")
            self._watcher.wait(lambda: raise_if_stopped(self._context.operator))

    def fetch(self) -> list[PhotoFile]:
        return self._watcher.collect()

    def close(self) -> None:
        self._is_open = False
        self._watcher.reset()

    def _run_trigger(self) -> None:
        command, timeout_s = self._settings.trigger, self._settings.timeout_s
        # A file, since a pipe would stay open as long as any program that the command starts.
        with tempfile.TemporaryFile() as output:
            try:
                status = subprocess.run(
                    [find_program(command[0], self._context.folder), *command[1:]],
                    cwd=self._context.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    timeout=timeout_s,
                ).returncode
            except subprocess.TimeoutExpired:
                raise DeviceTimeout(
                    f"{self._name}: {command[0]} did not end within {timeout_s:g} s."
                ) from None
            except (OSError, ValueError) as error:
                raise SettingsError(
                    f"{self._name}: cannot run the trigger {command[0]!r} ({error}). Give the "
                    "program's full path, and each argument as its own item."
                ) from error
            if status:
                output.seek(max(0, output.seek(0, os.SEEK_END) - 300))
                text = output.read().decode(errors="replace").strip()
                raise DeviceError(f"{self._name}: {command[0]} ended with status {status}: {text}")
