"""A model's threshold, validation results and origin, which are saved with its weights."""

from collections.abc import Iterable
from typing import Self

from pydantic import ConfigDict, Field, JsonValue

from nimark.recipe import Frozen


class Info(Frozen):
    """Rates are fractions. The first six fields come from the validation covers."""

    # A later version may record more, and its files should still open.
    model_config = ConfigDict(extra="ignore")

    threshold: float = Field(default=0, ge=0, le=1)
    wrong_pairs: int = Field(default=0, ge=0)
    false_accepts: int = Field(default=0, ge=0)
    closest_wrong: float | None = None
    mean_wrong: float | None = None
    clean_ber: float | None = None
    simulated: bool = False
    seen_covers: tuple[str, ...] = Field(default=(), repr=False)
    provenance: dict[str, JsonValue] = Field(default_factory=dict)

    def extended(
        self, seen_covers: Iterable[str], *, simulated: bool = False, **provenance: JsonValue
    ) -> Self:
        """Return a copy that also records these covers, and these entries of `provenance`."""
        changes = {
            "seen_covers": tuple(sorted({*self.seen_covers, *seen_covers})),
            "simulated": self.simulated or simulated,
            "provenance": self.provenance | provenance,
        }
        return self.model_copy(update=changes)
