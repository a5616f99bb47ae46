"""A camera that is any program which writes one JPEG to its standard output."""

import subprocess

from pydantic import Field

import rigs


class CommandCamera:
    class Settings(rigs.Settings):
        command: tuple[str, ...] = Field(min_length=1)
        timeout_s: float = Field(default=20.0, gt=0)

    def __init__(self, settings: Settings, context: rigs.Context) -> None:
        self._settings, self._context = settings, context
        self._is_open = False
        self._photo = b""

    def open(self) -> rigs.DeviceInfo:
        self._is_open = True
        return rigs.DeviceInfo(route="command", details={"command": self._settings.command})

    def trigger(self) -> None:
        name, self._photo = self._context.name, b""
        if not self._is_open:
            raise rigs.DeviceError(f"{name} is not open. Open it first.")
        program, *arguments = self._settings.command
        if "/" in program or "\\" in program:  # Windows does not look for it under `cwd`.
            program = str((self._context.folder / program).absolute())
        try:
            self._photo = subprocess.run(
                [program, *arguments],
                cwd=self._context.folder,
                stdout=subprocess.PIPE,
                timeout=self._settings.timeout_s,
                check=True,
            ).stdout
        except (OSError, subprocess.SubprocessError) as error:
            raise rigs.DeviceError(f"{name}: {error} Try the command in a terminal.") from error

    def fetch(self) -> list[rigs.PhotoFile]:
        if not self._photo:
            raise rigs.DeviceError(f"{self._context.name} wrote no photo. Check its command.")
        return [rigs.PhotoFile("photo.jpg", self._photo)]

    def close(self) -> None:
        self._is_open, self._photo = False, b""
