"""Reading captures into tensors at the restorer's size, within a fixed amount of memory."""

from collections.abc import Callable, Sequence

import torch

from captures.catalog import Catalog
from captures.errors import CapturesError
from lab.data.pairs import Pair
from lab.errors import LabError
from lab.methods.photometry import Corrections
from lab.progress import progress_bar
from lab.training.finetune.split import pictures_of
from nimark.pictures import as_float
from nimark.texture import CHANNELS, with_texture
from nimark.training.finetune.pairs import Pairs
from rigs.protocols import Pixels

_MAX_PHOTOS = 5000
_MAX_BYTES = 1_000_000_000


def most_photos(side_px: int) -> int:
    """At worst each photo has a cover of its own, and both take two bytes a value."""
    return min(_MAX_PHOTOS, _MAX_BYTES // (2 * 2 * CHANNELS * side_px**2))


def as_batch(pixels: Pixels) -> torch.Tensor:
    return as_float(torch.tensor(pixels).permute(2, 0, 1)[None].contiguous())


def load_pairs(
    catalog: Catalog,
    pairs: Sequence[Pair],
    corrections: Corrections,
    side_px: int,
    warn: Callable[[str], None],
) -> tuple[Pairs, list[Pair]]:
    """The tensors, and the pairs in them: those that could be read."""
    photos = torch.empty(len(pairs), CHANNELS, side_px, side_px, dtype=torch.float16)
    covers = photos.new_empty(len({pair.cover_id for pair in pairs}), *photos.shape[1:])
    numbers: dict[int, int] = {}
    read: list[Pair] = []
    with progress_bar("Reading photos") as progress:
        for done, pair in enumerate(pairs, 1):
            try:
                photo = corrections.apply(catalog, pair.shot_id, pair.photo(catalog))
                if pair.cover_id not in numbers:
                    covers[len(numbers)] = with_texture(as_batch(pair.shown(catalog)), side_px)[0]
                    numbers[pair.cover_id] = len(numbers)
            except CapturesError as error:
                warn(f"shot {pair.shot_id} is left out: {error}")
                continue
            photos[len(read)] = with_texture(as_batch(photo), side_px)[0]
            read.append(pair)
            progress(done, len(pairs))
    if len(pictures_of(read)) < 2:
        raise LabError("too few of the photos can be read. Run `nimark-lab catalog check`.")
    cover_of = torch.tensor([numbers[pair.cover_id] for pair in read])
    picture_of = {pair.cover_id: pair.picture_id for pair in read}
    pictures = torch.tensor([picture_of[cover_id] for cover_id in numbers])
    return Pairs(photos[: len(read)], covers[: len(numbers)], cover_of, pictures), read
