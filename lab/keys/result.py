"""The results of `verify`. Their fields are the keys of `verify --json`."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from lab.keys.false_accepts import FalseAccepts, false_accepts
from lab.keys.matching import GivenCorners, KeyAttempt
from lab.keys.weak_images import TOO_SIMPLE
from lab.methods import Method

_DETAIL = {
    "agrees": "agrees",
    "differs": "differs: the layout is that of a registered image, but the content is not, or "
    "the photo does not show it clearly",
    "unchecked": "not checked: this key was made without it",
}
_OLD_KEY = (
    "This looks like a document. If it is one, this match proves little: its key is an old "
    "one without fine detail, and cannot tell apart pages or slides of one layout. To "
    "upgrade it, run `nimark-lab register IMAGE --key FILE --add` with the original image."
)


@dataclass(frozen=True)
class Verification:
    """True if the photo matches. Rates are in percent. Only a match has text, image and corners."""

    match: bool
    text: str | None
    image: str | None
    corners: list[list[float]] | None
    corners_from: Literal["searched", "whole", "given"]
    ber: float
    ber_exact: bool
    threshold: float
    margin: float | None
    blank: bool
    weak: bool
    detail: Literal["agrees", "differs", "unchecked"] | None
    warnings: list[str]
    keys: int
    false_accepts: FalseAccepts | None
    method: str
    method_hash: str
    simulated: bool

    @classmethod
    def from_attempt(
        cls, attempt: KeyAttempt, method: Method, keys: int, given: GivenCorners | None
    ) -> Self:
        match, message, key = attempt.match, attempt.message, attempt.key
        warnings = [_OLD_KEY] if attempt.unchecked_text else []
        if match and key.weak:
            warnings.insert(0, f"{key.image!r} {TOO_SIMPLE}, so this match proves little.")
        return cls(
            match=match,
            text=message.text if match else None,
            image=key.image if match else None,
            corners=np.round(attempt.corners, 1).tolist() if match else None,
            corners_from="searched" if given is None else "whole" if given == "whole" else "given",
            ber=100 * message.ber,
            ber_exact=message.exact,
            threshold=100 * attempt.threshold,
            margin=None if attempt.blank else 100 * (attempt.threshold - message.ber),
            blank=attempt.blank,
            weak=key.weak,
            detail=attempt.detail_state,
            warnings=warnings,
            keys=keys,
            false_accepts=false_accepts(method, searched=given is None, detail=bool(key.detail)),
            method=method.name,
            method_hash=method.hash,
            simulated=method.simulated,
        )

    def __bool__(self) -> bool:
        return self.match

    @property
    def exit_status(self) -> int:
        return 0 if self.match else 1

    @property
    def hint(self) -> str | None:
        """What to try after a search found nothing."""
        if self.corners_from != "searched" or self.blank or self.detail:
            return None
        return "If the picture is there, give its --corners: a search demands a closer fit."

    def __str__(self) -> str:
        rows = {}
        if self.match:
            no_text = "none" if self.ber_exact else "not readable: too many bits are wrong"
            # repr keeps a key's or a text's control characters away from the terminal.
            rows["image"] = repr(self.image)
            rows["text"] = no_text if self.text is None else repr(self.text)
            rows["corners"] = format_corners(self.corners)
        if self.margin is None:
            rows["reason"] = "the picture is blank, and a blank picture never matches"
        else:
            side = "within" if self.margin >= 0 else "beyond"
            how = "searched" if self.corners_from == "searched" else "corners given"
            rows["BER"] = f"{self.ber:.2f}%" + ("" if self.ber_exact else " (estimated)")
            limit = f"the threshold of {self.threshold:.2f}% ({how})"
            rows["margin"] = f"{abs(self.margin):.2f} points {side} {limit}"
        if self.detail:
            rows["fine detail"] = _DETAIL[self.detail]
        return _with_rows("Match" if self.match else "No match", rows | _method_rows(self))


@dataclass(frozen=True)
class PhotoVerification(Verification):
    """The result for one photo of a folder."""

    photo: str

    def __str__(self) -> str:
        if not self.match:
            reason = " (the fine detail differs)" if self.detail == "differs" else ""
            return f"{self.photo}: No match{reason}"
        text = "no text" if self.ber_exact else "text not readable"
        text = text if self.text is None else f"text {self.text!r}"
        return f"{self.photo}: Match with {self.image!r}, {text}, BER {self.ber:.2f}%"


@dataclass(frozen=True)
class FolderVerification:
    """True if any photo matches. `problems` names the photos that could not be read."""

    match: bool
    photos: list[PhotoVerification]
    problems: list[str]

    def __bool__(self) -> bool:
        return self.match

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 0 if self.match else 1

    def __str__(self) -> str:
        matches = [each for each in self.photos if each.match]
        unread = f" {len(self.problems):,} more could not be read." if self.problems else ""
        total = f"{len(matches):,} of {len(self.photos):,} photos match.{unread}"
        # A key without fine detail has more false accepts, so its numbers are the ones to show.
        shown = [each for each in matches if each.detail == "unchecked"] or matches or self.photos
        rows = _method_rows(shown[0]) if shown else {}
        return "\n".join([*map(str, self.photos), _with_rows(total, rows)])


def format_corners(corners: Any) -> str:
    return " ".join(f"{number:.1f}" for number in np.ravel(corners))


def _with_rows(title: str, rows: dict[str, str]) -> str:
    return "\n".join([title, *(f"  {label:14} {value}" for label, value in rows.items())])


def _method_rows(result: Verification) -> dict[str, str]:
    lines = ["not measured for these weights"]
    if measured := result.false_accepts:
        per_key = f"; that is for each key, and this file has {result.keys:,}"
        documents = measured.documents
        lines = [
            f"{measured.accepted:,} in {measured.wrong_pairs:,} wrong pairs, the closest at "
            f"{measured.closest_wrong:.1f}%",
            f"({measured.measured_on}{per_key if result.keys > 1 else ''})",
            f"{documents.accepted:,} in {documents.wrong_pairs:,} wrong pairs of one layout",
            f"({documents.measured_on})",
        ]
    simulated = ", trained on SIMULATED photos" if result.simulated else ""
    method = f"{result.method} ({result.method_hash[:12]}){simulated}"
    return {"false accepts": f"\n{'':17}".join(lines), "method": method}
