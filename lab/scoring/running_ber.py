"""The BER of a run that is still going, for the progress bar and the live page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from captures.catalog import Catalog, CornersFrom, ErrorSum, Run, error_sums
from lab.methods import Method
from lab.scoring.scores import seen_pictures


class RunningRate(NamedTuple):
    corners_from: CornersFrom
    simulated: bool
    """Whether the photos are. The method may be simulated too."""
    n: int
    ber: float


class RunningBer:
    """One method's BER over the stored results, without excluded captures and seen covers.

    It agrees with `decode`, and is much faster since it needs no wrong pairs.
    """

    def __init__(self, catalog: Catalog, method: Method) -> None:
        self._catalog, self.method = catalog, method
        self._seen = seen_pictures(catalog, method)

    def of_run(self, run: Run) -> list[RunningRate]:
        return self._rates(error_sums(self._catalog, run, self.method.hash))

    def of_shots(self, shot_ids: Sequence[int]) -> list[RunningRate]:
        return self._rates(error_sums(self._catalog, shot_ids, self.method.hash))

    def _rates(self, sums: Iterable[ErrorSum]) -> list[RunningRate]:
        photos: Counter[tuple[CornersFrom, bool]] = Counter()
        errors = photos.copy()
        for part in sums:
            if part.picture_id not in self._seen:
                photos[part.corners_from, part.simulated] += part.photos
                errors[part.corners_from, part.simulated] += part.errors
        bits = self.method.message_bits
        return [RunningRate(*key, n, 100 * errors[key] / (n * bits)) for key, n in photos.items()]
