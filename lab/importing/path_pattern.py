"""Devices and poses out of a photo's path, as in {camera}/{display}/pan{pan_deg}/*."""

import re
import unicodedata

from captures.corners import parse_number
from lab.errors import LabError
from rigs.settings import did_you_mean

_NUMBER = r"[+\-−]?[0-9]+(?:[.,][0-9]+)?"
_FIELDS = {
    "camera": "[^/]+?",
    "display": "[^/]+?",
    "pan_deg": _NUMBER,
    "tilt_deg": _NUMBER,
    "distance_cm": _NUMBER,
}
# Lazy, so that a wildcard before a number leaves it its sign and all its digits.
_WILDCARDS = {"**/": "(?:[^/]+/)*?", "**": ".*?", "*": "[^/]*?", "?": "[^/]"}
_MAX_WILDCARDS = 6


class PathPattern:
    """It fits a whole path from the photos' folder, or leading folders, or all but the suffix."""

    def __init__(self, text: str) -> None:
        clean = unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./").strip("/")
        pieces = [piece for piece in re.split(r"(\{[^{}]*\}|\*\*/?|[*?])", clean) if piece]
        names = [piece[1:-1] for piece in pieces if re.fullmatch(r"\{[^{}]*\}", piece)]
        for name in names:
            if name not in _FIELDS:
                raise LabError(f"--pattern has no field {{{name}}}. {did_you_mean(name, _FIELDS)}")
            if names.count(name) > 1:
                raise LabError(f"--pattern has {{{name}}} twice. Write * for one of them.")
        if not names or clean.count("{") + clean.count("}") != 2 * len(names):
            raise LabError(
                f"--pattern {text!r} needs fields in braces, as in "
                '"{camera}/{display}/pan{pan_deg}_{distance_cm}cm/*".'
            )
        if sum("*" in piece for piece in pieces) > _MAX_WILDCARDS:
            raise LabError(f"--pattern has more than {_MAX_WILDCARDS} wildcards. Use fewer.")
        table = _WILDCARDS | {f"{{{name}}}": f"(?P<{name}>{_FIELDS[name]})" for name in names}
        body = "".join(table.get(piece) or re.escape(piece) for piece in pieces)
        self._regex = re.compile(body + r"(?:/.*|\.[a-z][^./]*)?", re.IGNORECASE | re.DOTALL)

    def labels(self, path: str) -> dict[str, str | float] | None:
        """None if the path does not fit, or gives a pose that cannot be."""
        found = self._regex.fullmatch(unicodedata.normalize("NFC", path))
        if found is None:
            return None
        labels: dict[str, str | float] = {}
        for name, text in found.groupdict().items():
            if _FIELDS[name] != _NUMBER:
                labels[name] = text
                continue
            number = parse_number(text)
            if number is None or (number <= 0 if name == "distance_cm" else abs(number) >= 90):
                return None
            labels[name] = number + 0.0
        return labels
