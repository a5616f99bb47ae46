"""The catalog as a torch dataset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import Dataset

from captures.catalog import Catalog, get_run
from lab.data.pairs import Marking, list_pairs
from lab.data.selection import Where, parse_selection
from lab.errors import LabError
from rigs.settings import did_you_mean

_Markings = dict[tuple[str | None, str], Marking | None]


class CaptureDataset(Dataset[dict[str, Any]]):
    """Aligned pairs, read straight from a lab folder.

    An item has `photo` and `cover`, float (3, 512, 512) RGB in [0, 1]; the ids `capture` and
    `picture` (split by that one: copies of a cover share it); `display` and `camera` ("" if
    unknown); `pose`, float (3,) of pan, tilt and distance (NaN if unknown); `simulated`; and
    `conditions`, a dict with the same names in every item. A level is a float (NaN if unknown), or
    text ("" if unknown) if that condition has any words.

    `marked` is the marked picture that was shown, or else the cover. `method` names its maker, or
    is "". `message` has its `message_bits` bits as floats, and then NaN up to the longest one.

    `where` chooses shots, as in `{"lux": 100, "pan_deg": [0, 30]}`. `methods` and `messages` choose
    marks, and `marked` only photos with a mark, or only those without.
    """

    def __init__(
        self,
        lab: Path | str,
        runs: Sequence[str],
        *,
        displays: Sequence[str] = (),
        cameras: Sequence[str] = (),
        where: Where = None,
        methods: str | Sequence[str] = (),
        messages: str | Sequence[str | Sequence[int]] = (),
        marked: bool | None = None,
    ) -> None:
        self._folder = Path(lab).resolve()
        with Catalog(self._folder, create=False) as catalog:
            self._copy = catalog.copy  # of a read-only lab's database; made once for all items
            names = [runs] if isinstance(runs, str) else runs
            chosen = [get_run(catalog, name) for name in names]
            devices = {"display": displays, "camera": cameras}
            selection = parse_selection({key: some for key, some in devices.items() if some})
            further = parse_selection(where)
            if twice := selection.keys() & further.keys():
                raise LabError(f"the {min(twice)} is chosen twice. Give it only in `where`.")
            pairs = list_pairs(catalog, chosen, {**selection, **further})
            one_of_each = {(pair.marked_by, pair.message): pair for pair in pairs}
            markings = {key: pair.marking(catalog) for key, pair in one_of_each.items()}
        self._markings = _chosen_markings(markings, methods, messages, marked)
        self._pairs = [pair for pair in pairs if (pair.marked_by, pair.message) in self._markings]
        self._longest = max((len(one.bits) for one in self._markings.values() if one), default=0)
        levels = {level for pair in self._pairs for level in pair.levels.conditions.items()}
        self._conditions = sorted({name for name, _ in levels})
        self._with_words = {name for name, level in levels if isinstance(level, str)}

    def __len__(self) -> int:
        return len(self._pairs)

    def __getitem__(self, index: int) -> dict[str, Any]:
        pair = self._pairs[index]
        copy = self._copy if self._copy and self._copy.path.exists() else None
        # Opened for each item, since a connection must not cross into a loader's processes.
        with Catalog(self._folder, create=False, copy=copy) as catalog:
            pictures = {"photo": pair.photo(catalog), "cover": pair.cover(catalog)}
            pictures["marked"] = pair.shown(catalog) if pair.marked_by else pictures["cover"]
        marking = self._markings[pair.marked_by, pair.message]
        bits = [float(bit) for bit in marking.bits] if marking else []
        pose, conditions = pair.levels.pose, pair.levels.conditions
        return {
            **{key: torch.tensor(value).permute(2, 0, 1) / 255 for key, value in pictures.items()},
            "capture": pair.capture_id,
            "picture": pair.picture_id,
            "display": pair.levels.display or "",
            "camera": pair.levels.camera or "",
            "pose": torch.tensor([torch.nan if value is None else value for value in pose]),
            "simulated": pair.simulated,
            "method": marking.method if marking else "",
            "message": torch.tensor(bits + [torch.nan] * (self._longest - len(bits))),
            "message_bits": len(bits),
            # A loader can batch only items whose keys and types agree.
            "conditions": {
                name: str(conditions.get(name, ""))
                if name in self._with_words
                else float(conditions.get(name, torch.nan))
                for name in self._conditions
            },
        }


def _chosen_markings(
    markings: _Markings,
    methods: str | Sequence[str],
    messages: str | Sequence[str | Sequence[int]],
    marked: bool | None,
) -> _Markings:
    """Keep what meets all the choices. A value that no photo has is refused as a mistake."""
    names = [methods] if isinstance(methods, str) else list(methods)
    texts = [
        "".join(each.split() if isinstance(each, str) else (f"{float(bit):g}" for bit in each))
        for each in ([messages] if isinstance(messages, str) else messages)
    ]
    there = [marking for marking in markings.values() if marking]
    makers = sorted({marking.method for marking in there})
    for name in (name for name in names if name not in makers):
        hint = did_you_mean(name, makers) if makers else "These shots have no marks."
        raise LabError(f"no photo shows a mark of {name!r}. {hint}")
    for text in set(texts) - {marking.bits for marking in there}:
        raise LabError(f"no photo shows the message {text:.40}. Give all its bits, as 0 and 1.")
    return {
        key: one
        for key, one in markings.items()
        if marked in (None, one is not None)
        and (not names or (one and one.method in names))
        and (not texts or (one and one.bits in texts))
    }
