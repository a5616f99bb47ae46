"""Reading aligned pairs of photos and covers into tensors."""

import logging
from collections.abc import Callable, Generator, Sequence

import torch
from torch import Tensor

from captures.errors import CapturesError
from lab.data.pairs import Pair
from lab.methods.torch_adapter import one_torch_thread
from lab.prefetch import map_ahead
from lab.progress import track
from nimark.pictures import as_float
from rigs.protocols import Pixels

_log = logging.getLogger(__name__)


def as_batch(pixels: Pixels) -> Tensor:
    """Turn one picture (H, W, 3) into floats (1, 3, H, W)."""
    return as_float(torch.tensor(pixels).permute(2, 0, 1)[None].contiguous())


def read_pairs(
    pairs: Sequence[Pair], read: Callable[[Pair], Tensor]
) -> Generator[tuple[Pair, Tensor], None, None]:
    """Call `read` on every core, and yield its results in order. Log the pairs that do not open."""
    with one_torch_thread():
        for pair, outcome in zip(
            track("Reading photos", pairs), map_ahead(read, pairs), strict=True
        ):
            try:
                yield pair, outcome.result()
            except CapturesError as error:
                _log.warning(f"shot {pair.shot_id} is left out: {error}")
