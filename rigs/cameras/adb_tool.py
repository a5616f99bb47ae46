"""The `adb` program, and a phone's photo folders as seen through it."""

import re
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rigs.cameras.files import is_photo
from rigs.errors import DeviceError, DeviceTimeout, SettingsError

INSTALL = "Install Android's platform tools (apt install adb; brew install android-platform-tools)."

# Android's tools often print an error and exit with 0. Before Android 7, adb gives 0 for every
# command, and mixes the errors into the output.
_JAVA_TOOLS = ("am", "input")
_JAVA_ERROR = (
    r"Error\b|Aborted|Killed|Usage:|cmd: |Security exception|.*Permission Denial|[\w.$]*Exception\b"
    r"|Warning: Activity not started because"
)
_ABSENT = "No such file or directory"
_CURES = {
    "INJECT_EVENTS": 'Turn on "USB debugging (Security settings)" in the developer options.',
    "unable to resolve Intent": "No such camera app is installed and enabled. Correct `app`, or "
    "leave it out: `adb shell pm list packages` lists the names.",
    "Permission denied": "Unlock the phone, and check `folders`.",
}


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
        done = self.run("devices", "-l")
        if done.returncode:
            raise DeviceError(
                f"{self.name}: `adb devices` failed ({done.stderr.strip()[-200:]}). "
                "Run `adb kill-server`, and try again."
            )
        for line in done.stdout.splitlines():
            words = line.split()
            if len(words) > 1 and not line.startswith(("List of", "*", "adb ")):
                model = next((w[6:] for w in words if w.startswith("model:")), "")
                found.append(Phone(words[0], words[1], model.replace("_", " ")))
        return found

    def shell(self, *command: str, missing_ok: bool = False) -> str:
        """Run a command on the phone, and raise if its status or its output shows a failure.

        With `missing_ok`, a file that does not exist gives no output.
        """
        # The phone's shell parses the line again. `exec-out` would hide the exit status.
        done = self.run("shell", shlex.join(command))
        errors = _error_lines(command[0], f"{done.stderr}\n{done.stdout}")
        if not errors and not done.returncode:
            return done.stdout
        said = " ".join(errors) or (done.stderr or done.stdout).strip()
        if missing_ok and errors and all(line.endswith(_ABSENT) for line in errors):
            return "\n".join(line for line in done.stdout.splitlines() if line not in errors)
        cures = (cure for words, cure in _CURES.items() if words in said)
        cure = next(cures, "Check the cable, and unlock the phone.")
        raise DeviceError(f"{self.name}: `{command[0]}` failed ({said[:200]}). {cure}")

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
            why = getattr(error, "strerror", error)
            raise SettingsError(
                f"{self.name}: cannot run {self.program} ({why}). {INSTALL}"
            ) from error


def _error_lines(tool: str, output: str) -> list[str]:
    pattern = rf"(\S*/)?(sh|{tool}): |/.*: ({_ABSENT}|Permission denied)$|(opendir|rm) failed[, ]"
    pattern += f"|{_JAVA_ERROR}" if tool in _JAVA_TOOLS else ""
    return [line for line in output.splitlines() if re.match(pattern, line) and not is_photo(line)]


@dataclass(frozen=True)
class PhoneFolders:
    """Lists names only: no photo is opened unless it is asked for."""

    adb: Adb
    folders: Sequence[str]

    def photos(self) -> dict[str, object]:
        found: dict[str, object] = {}
        for folder in self.folders:
            # The camera app makes its folder with its first photo.
            names = self.adb.shell("ls", "-1", f"{folder}/", missing_ok=True).splitlines()
            found |= {f"{folder}/{name}": None for name in names if name}
        return found

    def size(self, path: str) -> int:
        size = self.adb.shell("stat", "-c", "%s", path, missing_ok=True).strip()
        return int(size) if size.isdecimal() else 0

    def read(self, path: str) -> bytes | None:
        # On Windows, a virus scanner may still hold the copy.
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            copy = Path(folder) / "photo"
            self.adb.run("pull", path, str(copy))
            return copy.read_bytes() if copy.is_file() else None
