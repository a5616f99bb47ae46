"""Grouping photos into the setups for which a restorer learns a fixed correction."""

import json
from collections import Counter
from collections.abc import Iterable

from captures.factors import Levels
from nimark.tuned.restorer import MAX_SETUPS

_MIN_PHOTOS = 8
_OTHERS = "others"


def name_setups(photos: Iterable[Levels]) -> dict[Levels, str]:
    """Name each photo's setup: all its levels, or only its devices if few photos share the rest."""
    counts = Counter(photos)
    fine = {levels: _name(levels) for levels in counts}
    coarse = {levels: _name(Levels(levels.display, levels.camera)) for levels in counts}
    names = dict.fromkeys(counts, _OTHERS)
    for choice in (coarse, fine):
        sizes: Counter[str] = Counter()
        for levels, count in counts.items():
            sizes[choice[levels]] += count
        room = MAX_SETUPS - len({_OTHERS, *names.values()})
        kept = {name for name, count in sizes.most_common(room) if count >= _MIN_PHOTOS}
        names |= {levels: name for levels, name in choice.items() if name in kept}
    return names


def _name(levels: Levels) -> str:
    known = {name: level for name, level in levels.by_name().items() if level is not None}
    return json.dumps(known, sort_keys=True)
