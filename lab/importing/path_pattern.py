"""Reading the levels of factors from a photo's path, as in {camera}/{display}/pan{pan_deg}/*."""

import re
import unicodedata

from captures.corners import parse_number
from captures.factors import FACTORS
from lab.errors import LabError
from rigs.settings import did_you_mean

_NUMBER = r"[+\-−]?[0-9]+(?:[.,][0-9]+)?"
_FACTORS = {factor.column: factor for factor in FACTORS.values()}
_FIELDS = {name: "[^/]+?" if f.unit is None else _NUMBER for name, f in _FACTORS.items()}
# Lazy, so that a wildcard before a number leaves it its sign and all its digits.
_WILDCARDS = {"**/": "(?:[^/]+/)*?", "**": ".*?", "*": "[^/]*?", "?": "[^/]"}
_MAX_WILDCARDS = 6


class PathPattern:
    """Matches a whole path below the photos' folder, its first folders, or all but its suffix."""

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
        """Return the levels by column, or None if the path does not fit or a level is invalid."""
        found = self._regex.fullmatch(unicodedata.normalize("NFC", path))
        if found is None:
            return None
        labels: dict[str, str | float] = {}
        for name, text in found.groupdict().items():
            if _FACTORS[name].unit is None:
                labels[name] = text
                continue
            number = parse_number(text)
            if number is None or not _FACTORS[name].allows(number):
                return None
            labels[name] = number + 0.0  # -0 is 0.
        return labels
