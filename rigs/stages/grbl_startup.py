"""Checking the lines that a board runs by itself after a power-up, a reset or homing."""

import re

from rigs.errors import SettingsError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)"
_BLOCK = re.compile(rf"(?:[A-Z]{_NUMBER})*", re.ASCII)
_MOTION_MODES = {0, 1}
_SET_OFFSET = {10, 43.1, 92}
_MODES = {17, 18, 19, 20, 21, 40, 49, 61, 80, 90, 91, 91.1, 93, 94}
_COORDINATES = {28.1, 30.1, 54, 55, 56, 57, 58, 59, 59.1, 59.2, 59.3, 92.1}
_HARMLESS_G = {4, *_MOTION_MODES, *_SET_OFFSET, *_MODES, *_COORDINATES}
_HARMLESS_M = {5, 7, 8, 9}  # the spindle off, and the coolant pins, which may switch a lamp
_AXES = set("XYZABCUVW")


def is_harmless(line: str) -> bool:
    """Return whether a line only sets modes and offsets. An unknown word counts as a move."""
    # grblHAL joins several lines with |, and FluidNC with &.
    return all(map(_is_harmless_block, re.split(r"[|&]", line)))


def _is_harmless_block(block: str) -> bool:
    text = re.sub(r"\([^()]*\)|;.*|\s", "", block.upper())
    if not _BLOCK.fullmatch(text):
        return False
    words = [(letter, float(value)) for letter, value in re.findall(r"([A-Z])([^A-Z]+)", text)]
    g_codes, m_codes = ({value for letter, value in words if letter == kind} for kind in "GM")
    # Without a code that takes them as an offset, axis words move, even with no G0 or G1.
    axes = _AXES if g_codes & _SET_OFFSET and not g_codes & _MOTION_MODES else set()
    letters = {letter for letter, _ in words}
    return g_codes <= _HARMLESS_G and m_codes <= _HARMLESS_M and letters <= axes | set("GMFSTNLP")


def startup_error(label: str, line: str | None, name: str | None = None) -> SettingsError:
    """Build the error for a startup line. Its text or its name may be unknown."""
    what = f"has the startup line `{line}`, which may move the rig" if line else "moved by itself"
    if name is None:
        hint = "reset it, and clear its startup lines: `$N0=` and `$N1=`, or FluidNC's macros"
    elif name.startswith("$N"):
        hint = f"send `{name}=` in a serial terminal"
    else:
        hint = f"clear {name} in its config.yaml"
    return SettingsError(
        f"{label} {what}. A board runs such lines after a reset, which is how it is stopped, so "
        f"it is not used. Switch the motors' supply off, then {hint}."
    )
