"""The `adb` program, and a phone's photo folders as seen through it."""

import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rigs.cameras.files import is_photo
from rigs.errors import DeviceError, DeviceTimeout, SettingsError

INSTALL = "Install Android's platform tools (apt install adb; brew install android-platform-tools)."


@dataclass(frozen=True)
class Phone:
    serial: str
    state: str
    model: str

    def trouble(self) -> str | None:
        """What to do about a phone that is listed but cannot be used."""
        cures = {
            "device": None,
            "unauthorized": "is unauthorized. Unlock it and allow USB debugging.",
            "offline": "is offline. Plug it in again, or run `adb reconnect`.",
            "no": "may not be used by this user. Add the udev rules for Android, and replug it.",
        }
        return cures.get(self.state, f"is in the state {self.state!r}. Start it normally.")


@dataclass(frozen=True)
class Adb:
    name: str
    program: str
    timeout_s: float
    serial: str | None = None

    def phones(self) -> list[Phone]:
        found = []
        for line in self.run("devices", "-l").stdout.splitlines():
            words = line.split()
            if len(words) > 1 and not line.startswith(("List of", "*", "adb ")):
                model = next((w[6:] for w in words if w.startswith("model:")), "")
                found.append(Phone(words[0], words[1], model.replace("_", " ")))
        return found

    def shell(self, *command: str, may_fail: bool = False) -> str:
        # The phone's shell parses the line again. `exec-out` would hide the exit status.
        done = self.run("shell", shlex.join(command))
        said = (done.stderr or done.stdout).strip()
        link_failed = done.stderr.startswith(("adb:", "error:")) or done.returncode == 255
        if done.returncode and (link_failed or not may_fail):
            cure = "Check the cable, and unlock the phone."
            if "INJECT_EVENTS" in said:
                cure = 'Turn on "USB debugging (Security settings)" in the developer options.'
            raise DeviceError(f"{self.name}: `{command[0]}` failed ({said[:200]}). {cure}")
        return done.stdout

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        choice = ["-s", self.serial] if self.serial else []
        try:
            return subprocess.run(
                [self.program, *choice, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=self.timeout_s,
            )
        except subprocess.TimeoutExpired:
            raise DeviceTimeout(
                f"{self.name}: adb did not answer within {self.timeout_s:g} s. Replug the phone."
            ) from None
        except (OSError, ValueError) as error:
            raise SettingsError(f"{self.name}: cannot run {self.program!r}. {INSTALL}") from error


@dataclass(frozen=True)
class PhoneFolders:
    """Lists names only: no photo is opened unless it is asked for."""

    adb: Adb
    folders: Sequence[str]

    def photos(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for folder in self.folders:
            # The camera app makes its folder with its first photo.
            names = self.adb.shell("ls", "-1", f"{folder}/", may_fail=True).splitlines()
            found |= {f"{folder}/{name}": None for name in names if is_photo(name)}
        return found

    def size(self, path: str) -> int:
        size = self.adb.shell("stat", "-c", "%s", path, may_fail=True).strip()
        return int(size) if size.isdecimal() else 0

    def read(self, path: str) -> bytes | None:
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder) / "photo"
            self.adb.run("pull", path, str(copy))
            return copy.read_bytes() if copy.is_file() else None
