"""Which marked pictures a plan shows. Methods that would show the same ones share their shots."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from captures.photo import read_cover
from lab.data.covers import CoverFile
from lab.data.marks import marked_picture
from lab.errors import LabError
from lab.methods import EmbeddingMethod, Method
from lab.methods.messages import message_seed
from lab.methods.protocol import ExternalMethod, marked_by
from lab.methods.variants import StatedReader
from rigs.settings import did_you_mean


def marks_to_show(
    methods: Iterable[Method], covers: Sequence[CoverFile], seed: int
) -> dict[str, EmbeddingMethod]:
    """Return the method that makes each set of marks, by `marked_by`."""
    shown: dict[str, EmbeddingMethod] = {}
    for method in (method for method in methods if isinstance(method, EmbeddingMethod)):
        own = marked_by(method) or method.hash
        if own not in shown and not any(
            _mark_alike(method, m, covers, seed) for m in shown.values()
        ):
            shown[own] = method
    return shown


def check_stated_readers(methods: Iterable[Method], shown: Mapping[str, Method]) -> None:
    """Refuse a decoder that would find no marks to read once the photos are taken."""
    makers = {
        maker.name: maker for maker in shown.values() if not isinstance(maker, ExternalMethod)
    }
    for reader in (method for method in methods if isinstance(method, StatedReader)):
        if not (maker := makers.get(reader.maker)):
            hint = did_you_mean(reader.maker, makers) if makers else "Add that method."
            raise LabError(f"{reader.name}: the plan shows no marks of {reader.maker!r}. {hint}")
        if maker.message_bits != reader.message_bits:
            raise LabError(
                f"{reader.name}: it reads {reader.message_bits} bits, and those marks have "
                f"{maker.message_bits}. Name other marks."
            )


def _mark_alike(
    one: EmbeddingMethod, other: EmbeddingMethod, covers: Sequence[CoverFile], seed: int
) -> bool:
    # A folder has its own messages.
    folders = isinstance(one, ExternalMethod) or isinstance(other, ExternalMethod)
    if folders or one.message_bits != other.message_bits:
        return False
    for cover in covers:
        data = cover.read()
        message = message_seed(seed, hashlib.sha256(data).hexdigest())
        what = read_cover(data, cover.name), cover.name, message
        if not np.array_equal(marked_picture(one, *what), marked_picture(other, *what)):
            return False
    return True
