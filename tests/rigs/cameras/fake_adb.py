"""A stand-in for the adb program, with a folder as the phone and a real shell on it.

As the real one does, it joins the arguments for the phone's shell to parse again, passes on the
exit status, and pulls a file that is still growing without complaint.
"""

import os
from pathlib import Path

_ADB = r"""#!/bin/sh
cd "$(dirname "$0")/.." || exit 9
echo "$*" >> log
if [ "$1" = devices ]; then
    printf '* daemon started successfully\nList of devices attached\n'; cat devices; exit
fi
grep -q "^$2  *device " devices || { echo "adb: device '$2' not found" >&2; exit 1; }
action=$3; shift 3
case $action in
shell) LC_ALL=C PATH="$PWD/system:$PATH" exec sh -c "$(echo "$*" | sed 's|/sdcard|sdcard|g')" ;;
pull) cp ".$1" "$2" && if [ -e after_pull ]; then sh after_pull; rm after_pull; fi ;;
esac
"""
_SYSTEM = {
    "getprop": "case $1 in ro.product.model) echo Fake 1;; *) echo;; esac",
    "am": "echo Starting: Intent; echo Status: ok; echo Activity: org.camera/.Main",
    "dumpsys": 'echo "  mCurrentFocus=Window{1f u0 $(cat window)}"',
    # As on Android; macOS's own takes other options.
    "stat": 'ls "$3" > /dev/null 2>&1 && echo $(($(wc -c < "$3"))) && exit\n'
    'echo "stat: $3: No such file or directory" >&2; exit 1',
    "input": 'case "$*" in *WAKEUP) ;; *) sh shutter;; esac',
}
_SHUTTER = "cp photo sdcard/DCIM/Camera/IMG_$(($(wc -l < log))).jpg"


class FakePhone:
    """`script("shutter", ...)` says what a key press does; the file `photo` is the scene."""

    def __init__(self, root: Path, photo: bytes, monkeypatch):
        self.root = root
        self.camera = root / "sdcard/DCIM/Camera"
        self.camera.mkdir(parents=True)
        (root / "photo").write_bytes(photo)
        self.script("bin/adb", _ADB)
        for name, text in _SYSTEM.items():
            self.script(f"system/{name}", f"#!/bin/sh\n{text}\n")
        self.script("shutter", _SHUTTER)
        self.script("window", "org.camera/org.camera.Main")
        self.plug("A1 device")
        monkeypatch.setenv("PATH", f"{root / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def script(self, name, text):
        path = self.root / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def plug(self, *phones):
        (self.root / "devices").write_text("".join(f"{p} usb:1-1 model:Fake_1\n" for p in phones))

    def calls(self):
        return (self.root / "log").read_text().splitlines()
