"""A method that is not available here, of which the catalog has results."""

import logging
from collections.abc import Sequence
from typing import NoReturn

from captures.catalog import Catalog, Run, StoredMethod, find_method, methods_with_results
from lab.errors import LabError, MethodNotFound
from lab.formatting import format_names
from lab.methods.photometry import corrections_of
from lab.methods.protocol import Method, RestoringMethod, table_notes

HASH_PREFIX = 8
"""The fewest characters of a hash that name a method."""

_log = logging.getLogger(__name__)


class CannotDecode(LabError):
    """A recorded method was asked for something that is not stored."""


class RecordedMethod:
    """It decodes nothing. Its stored results and wrong pairs can be printed."""

    def __init__(self, stored: StoredMethod) -> None:
        self.name, self.hash, self.message_bits = stored.name, stored.hash, stored.message_bits
        self.threshold, self.simulated = stored.threshold, stored.simulated
        self.seen_covers = stored.seen_covers or ()
        self.marks_hash = stored.hash if stored.embeds else None
        unknown = ["the covers that trained it were not recorded, so they may be included."]
        self.table_notes = (*stored.notes, *(unknown if stored.seen_covers is None else ()))

    def _refuse(self, *arrays: object) -> NoReturn:
        raise CannotDecode(f"{self.name!r} is not available here, so it cannot decode. Install it.")

    register = features = read = _refuse


def notes_to_store(method: Method) -> list[str]:
    """Return the method's notes, and those that tables otherwise get from a loaded NiMark model."""
    notes = list(table_notes(method))
    if isinstance(method, RestoringMethod) and method.key_planes > 1:
        notes.append(f"not the paper's model: its key is {method.key_planes}×32×32, not 1×32×32.")
    if corrections_of(method):
        notes.append("uses a photometric correction of the devices that were calibrated for it.")
    return notes


def is_named(method: StoredMethod, name: str) -> bool:
    return name in (method.name, method.hash) or (
        len(name) >= HASH_PREFIX and method.hash.startswith(name)
    )


def recorded_method(
    catalog: Catalog, runs: Sequence[Run], name: str, missing: MethodNotFound
) -> RecordedMethod:
    """Find the stored results for a name that does not load, or raise `missing`."""
    stored = methods_with_results(catalog, runs)
    hashes = [run.versions.get("methods", {}).get(name, "") for run in runs]
    # A file-based method's hash changes as its bits come back, so its name is tried too.
    names = {name, *(m.name for h in hashes if (m := find_method(catalog, h)))}
    named = [method for method in stored if method.name in names or is_named(method, name)]
    if not named:
        listed = format_names(list(dict.fromkeys(method.name for method in stored)))
        hint = f" These runs have stored results of: {listed}." if stored else ""
        raise MethodNotFound(f"{missing}{hint}") from missing
    chosen = next((method for method in named if method.hash in hashes), named[0])
    others = format_names([method.hash for method in named if method is not chosen])
    _log.warning(
        f"{name} is not available here, so these are the stored results of {chosen.name} "
        f"(hash {chosen.hash:.40}), and nothing is decoded with it."
        + (f" For another stored version, give its hash to --method: {others}." if others else "")
    )
    return RecordedMethod(chosen)
