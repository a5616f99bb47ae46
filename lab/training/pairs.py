"""Reading aligned pairs of photos and covers into tensors."""

import logging
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from captures.catalog import Catalog
from captures.errors import CapturesError
from lab.data.pairs import Pair
from lab.methods.photometry import Corrections
from lab.progress import track
from nimark.pictures import as_float
from nimark.training.finetune.pairs import PairTensors
from rigs.protocols import Pixels

_log = logging.getLogger(__name__)


def as_batch(pixels: Pixels) -> Tensor:
    """Turn one picture (H, W, 3) into floats (1, 3, H, W)."""
    return as_float(torch.tensor(pixels).permute(2, 0, 1)[None].contiguous())


def read_pairs(
    catalog: Catalog,
    pairs: Sequence[Pair],
    shrink: Callable[[Tensor], Tensor],
    corrections: Corrections,
) -> tuple[PairTensors, list[Pair]]:
    """Read each picture through `shrink`. Return the tensors, and the pairs that could be read."""
    example = shrink(torch.zeros(1, 3, 512, 512))[0]
    photos = example.new_empty(len(pairs), *example.shape)
    covers = example.new_empty(len({pair.cover_id for pair in pairs}), *example.shape)
    rows: dict[int, int] = {}  # Each cover's row in `covers`, by its id.
    read: list[Pair] = []
    for pair in track("Reading photos", pairs):
        try:
            photo = corrections.apply(catalog, pair.shot_id, pair.photo(catalog))
            if pair.cover_id not in rows:
                covers[len(rows)] = shrink(as_batch(pair.shown(catalog)))[0]
                rows[pair.cover_id] = len(rows)
        except CapturesError as error:
            _log.warning(f"shot {pair.shot_id} is left out: {error}")
            continue
        photos[len(read)] = shrink(as_batch(photo))[0]
        read.append(pair)
    cover_of = torch.tensor([rows[pair.cover_id] for pair in read])
    picture_of = {pair.cover_id: pair.picture_id for pair in read}
    pictures = torch.tensor([picture_of[cover_id] for cover_id in rows])
    return PairTensors(photos[: len(read)], covers[: len(rows)], cover_of, pictures), read
