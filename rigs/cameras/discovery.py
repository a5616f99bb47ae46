"""The cameras that this computer can use, as lines for a bench file. None of them is fired."""

import importlib.util
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rigs.errors import RigError
from rigs.probe import probe, toml_text

Found = list[tuple[str, str]]

_V4L = Path("/dev/v4l")
_PHONE = (
    "Any phone with a browser, on this network",
    '[cameras.phone]\ndriver = "phone"\nlisten = "lan"\n',
)


def discover() -> list[tuple[str, str]]:
    """A description and bench-file lines for each camera. A hint comes without lines."""
    searches = {"gphoto2 cameras": _gphoto, "Webcams": _webcams, "Android phones": _androids}
    with ThreadPoolExecutor() as pool:
        found = pool.map(_guarded, searches, searches.values())
        return [*(entry for entries in found for entry in entries), _PHONE]


def _guarded(title: str, search: Callable[[], Found]) -> Found:
    try:
        return search()
    except (RigError, OSError) as error:
        return [(f"{title}: {str(error).removeprefix(f'{title}: ')}", "")]


def _lines(name: str, driver: str, key: str, value: str) -> str:
    choice = f"{key} = {toml_text(value)}\n" if value else ""
    return f'[cameras.{name}]\ndriver = "{driver}"\n{choice}'


def _gphoto() -> Found:
    if importlib.util.find_spec("gphoto2") is None:
        cure = 'use driver = "folder"' if sys.platform == "win32" else "run: pip install gphoto2"
        return [(f"gphoto2 cameras: the library is missing; {cure}", "")]
    found = []
    for number, camera in enumerate(probe("rigs.cameras.gphoto_link", "report"), 1):
        if "trouble" in camera:
            found.append((f"{camera['model']} on {camera['trouble']}", ""))
        else:
            lines = _lines(f"camera{number}", "gphoto2", "serial", camera["serial"])
            found.append((f"{camera['model']}, serial number {camera['serial']}", lines))
    return found


def _webcams() -> Found:
    system: str = sys.platform
    if system != "linux":
        return [
            (
                "The first webcam, if there is one; further ones are source = 1, 2, ...",
                '[cameras.webcam]\ndriver = "webcam"\nsource = 0\n',
            )
        ]
    # Twins without serial numbers share one by-id name; the other is known only by its socket.
    names: dict[Path, Path] = {}
    for folder in ("by-id", "by-path"):
        for link in sorted((_V4L / folder).glob("*-video-index0")):
            names.setdefault(link.resolve(), link)
    return [
        (
            f"Webcam {link.name.removesuffix('-video-index0')} (now {device})",
            _lines(f"webcam{number}", "webcam", "source", str(link)),
        )
        for number, (device, link) in enumerate(names.items(), 1)
    ]


def _androids() -> Found:
    from rigs.cameras.adb_tool import Adb

    found = []
    for number, phone in enumerate(Adb("Android phones", "adb", 10.0).phones(), 1):
        title = " ".join(filter(None, ["Android phone", phone.model, phone.serial]))
        lines = _lines(f"android{number}", "adb", "serial", phone.serial)
        found.append((f"{title} {phone.trouble() or ''}".strip(), lines))
    return found
