"""Finding cameras and reading and writing their settings, through libgphoto2."""

import contextlib
import importlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tenacity import Retrying, retry_if_exception, retry_if_result, stop_after_attempt, wait_fixed

from rigs.errors import DeviceError, SettingsError
from rigs.settings import did_you_mean

Value = bool | int | float | str

_NO_FOCUS = "Autofocus fails on a flat picture. Focus by hand and switch the lens to MF."
_FULL = "The camera's card or memory is full. Change the card, or set delete = true."
_HINTS = {
    -53: "Another program holds the camera, most often the desktop's file manager. On Linux run "
    "`gio mount -s gphoto2`. On macOS quit Photos, Image Capture and Preview, and run "
    "`killall ptpcamerad` just before the command, as that service starts again by itself.",
    -110: f"The camera is busy, or found no focus. {_NO_FOCUS}",
    # The library gives -1 for every error of the camera that it has no code for.
    -1: "Look at the camera's screen, and check its card and its mode dial.",
    -3: _FULL,
    -115: _FULL,
    -6: "Set the camera's USB mode to PTP or PC Remote.",
}
_DEFAULT_HINT = "Check the cable and the battery, and turn off the camera's auto power-off."
_TEXT_HINTS = {"(no|out of) (auto-)?focus|focus failed": _NO_FOCUS, "(store|card) full": _FULL}
_MAX_MESSAGES, _MESSAGE_CHARS = 2, 300
_BUSY_TRIES, _BUSY_PAUSE_S = 3, 0.7
# Sony and Canon bodies report a new value only some time after they have accepted it.
_READ_BACK_TRIES, _READ_BACK_PAUSE_S = 16, 0.2


def library() -> Any:
    try:
        return importlib.import_module("gphoto2")
    except ImportError as error:
        raise SettingsError(
            "the gphoto2 driver needs its library. Run: pip install gphoto2 (there is none for "
            'Windows: use driver = "folder" there).'
        ) from error


@contextlib.contextmanager
def translate_errors(what: str) -> Iterator[None]:
    """Turn a library error into a `DeviceError` with the library's log messages and a hint."""
    gp = library()
    logged: list[tuple[str, str]] = []
    with contextlib.ExitStack() as stack:
        if add_listener := getattr(gp, "gp_log_add_func", None):
            # The library calls it for as long as its handle is kept.
            handles = [add_listener(gp.GP_LOG_ERROR, lambda _, *entry: logged.append(entry[:2]))]
            stack.callback(handles.clear)
        try:
            yield
        except gp.GPhoto2Error as error:
            raise DeviceError(f"{what}: {_explanation(error, logged)}") from error


def _explanation(error: Any, logged: list[tuple[str, str]]) -> str:
    # Messages that are meant for users come through the context. The others name C functions.
    for_users = [text for origin, text in logged if origin == "gp_context_error"]
    texts = list(dict.fromkeys(for_users or [text for _, text in logged]))[-_MAX_MESSAGES:]
    detail = "; ".join(" ".join(text.split())[:_MESSAGE_CHARS].rstrip(".") for text in texts)
    by_words = (hint for words, hint in _TEXT_HINTS.items() if re.search(words, detail, re.I))
    hint = next(by_words, _HINTS.get(error.code, _DEFAULT_HINT))
    return f"{error}{f' ({detail})' if detail else ''}. {hint}"


def retry_if_busy(call: Callable[..., Any], *arguments: Any) -> Any:
    """Call the library, and try again while the camera says that it is busy."""
    busy = library().GP_ERROR_CAMERA_BUSY
    return Retrying(
        retry=retry_if_exception(lambda error: getattr(error, "code", None) == busy),
        stop=stop_after_attempt(_BUSY_TRIES),
        wait=wait_fixed(_BUSY_PAUSE_S),
        reraise=True,
    )(call, *arguments)


def detect() -> list[tuple[str, str]]:
    """Return each camera's model and port, without the drives that the library also lists."""
    found = library().Camera.autodetect()
    pairs = [(found.get_name(i), found.get_value(i)) for i in range(found.count())]
    return [(model, port) for model, port in pairs if not port.startswith("disk:")]


def connect(port: str) -> Any:
    gp = library()
    ports = gp.PortInfoList()
    ports.load()
    camera = gp.Camera()
    camera.set_port_info(ports[ports.lookup_path(port)])
    camera.init()
    return camera


def disconnect(camera: Any) -> None:
    with contextlib.suppress(library().GPhoto2Error):
        camera.exit()


def _setting_widgets(widget: Any) -> Iterator[Any]:
    gp = library()
    if widget.get_type() in (gp.GP_WIDGET_WINDOW, gp.GP_WIDGET_SECTION):
        for child in widget.get_children():
            yield from _setting_widgets(child)
    elif widget.get_type() != gp.GP_WIDGET_BUTTON:
        yield widget


def read_settings(camera: Any, names: tuple[str, ...]) -> dict[str, Value]:
    """Return those of the named settings that this camera has. Makers name them differently."""
    tree = retry_if_busy(camera.get_config)
    return {w.get_name(): w.get_value() for w in _setting_widgets(tree) if w.get_name() in names}


def serial_of(camera: Any) -> str:
    values = read_settings(camera, ("eosserialnumber", "serialnumber"))
    return str(values.get("serialnumber") or values.get("eosserialnumber") or "").strip()


def apply_settings(name: str, camera: Any, wanted: Mapping[str, Value]) -> None:
    """Apply the settings in order, since the exposure mode decides what the others may be."""
    for key, value in wanted.items():
        tree = retry_if_busy(camera.get_config)
        widgets = {widget.get_name(): widget for widget in _setting_widgets(tree)}
        if key not in widgets:
            names = [known for known in widgets if not known[0].isdigit()]
            raise SettingsError(f"{name} has no setting {key!r}. {did_you_mean(key, names)}")
        widget = widgets[key]
        accepted = _convert_value(f"{name}: {key} = {value!r}", widget, value)
        if _same(widget.get_value(), accepted):
            continue
        if widget.get_readonly():
            raise SettingsError(f"{name}: {key} is read-only now. Turn the mode dial to M.")
        widget.set_value(accepted)
        camera.set_config(tree)
        now = _read_back(camera, key, accepted)
        if not _same(now, accepted):
            raise DeviceError(f"{name}: {key} stays {now!r}, not {accepted!r}. Is the dial on M?")


def _read_back(camera: Any, key: str, wanted: Value) -> object:
    """Return a setting's value once it is the wanted one, or else after some seconds."""

    def read(*_: object) -> object:
        return read_settings(camera, (key,)).get(key)

    return Retrying(
        retry=retry_if_result(lambda now: not _same(now, wanted)),
        stop=stop_after_attempt(_READ_BACK_TRIES),
        wait=wait_fixed(_READ_BACK_PAUSE_S),
        retry_error_callback=read,
    )(read)


def _same(one: object, other: Value) -> bool:
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-5)
    return one == other


def _convert_value(what: str, widget: Any, value: Value) -> Value:
    """Check and convert a value. The library accepts an invalid one, and crashes on reading it."""
    gp, kind = library(), widget.get_type()
    text = f"{value:g}" if isinstance(value, float) else str(value)
    if kind in (gp.GP_WIDGET_RADIO, gp.GP_WIDGET_MENU):
        choices: list[str] = list(widget.get_choices())
        spellings = [text.lower(), f"f/{text}", {"True": "on", "False": "off"}.get(text)]
        for choice in choices:
            if choice.lower() in spellings:
                return choice
        raise SettingsError(f"{what} is not offered. Choose from: {', '.join(choices)}.")
    if kind == gp.GP_WIDGET_TEXT:
        return text
    if kind == gp.GP_WIDGET_RANGE:
        low, high, _ = widget.get_range()
        if isinstance(value, str) or not low <= value <= high:
            raise SettingsError(f"{what} should be a number from {low:g} to {high:g}.")
        return float(value)
    if not isinstance(value, int) or not 0 <= value < 2**31:
        raise SettingsError(f"{what} should be true, false or a whole number.")
    return int(value)


def report() -> list[dict[str, str]]:
    """Return each camera's model, and its serial number or problem. Run in a child process."""
    found = []
    for model, port in detect():
        try:
            with translate_errors(port):
                camera = connect(port)
                try:
                    found.append({"model": model, "serial": serial_of(camera)})
                finally:
                    disconnect(camera)
        except DeviceError as error:
            found.append({"model": model, "problem": str(error)})
    return found
