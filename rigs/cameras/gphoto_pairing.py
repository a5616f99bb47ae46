"""Deciding which shot a camera's file belongs to, and how many files to wait for.

A camera set to RAW+JPEG may send the computer only one of them, under a setting that each maker
names differently. So the count is learnt from earlier shots, and a late file must be recognised.
"""

import hashlib
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rigs.cameras.naming import suffix_of

# EXIF's time is plain text near the start of a JPEG, a HEIF and nearly every RAW file.
_TIME = re.compile(rb"[12]\d{3}:\d\d:\d\d \d\d:\d\d:\d\d")
_HEAD_BYTES = 262_144
_REMEMBERED_SHOTS = 8
_MISSES_AFTER_SUCCESS = 3


@dataclass
class ShotFiles:
    """The files of one shot that have arrived. `name` and `time` are those of the first."""

    name: str
    time: bytes | None
    suffixes: set[str]
    incomplete: bool = False

    @classmethod
    def of(cls, name: str, data: bytes) -> "ShotFiles":
        time = _TIME.search(data, 0, _HEAD_BYTES)
        return cls(name, time[0] if time else None, {suffix_of(name)})

    def similarity(self, other: "ShotFiles") -> int:
        """Score the match by time and name. A camera may reuse a name, or number each file."""
        same_stem = PurePosixPath(self.name).stem == PurePosixPath(other.name).stem
        if self.time and other.time:
            return 1 + same_stem if self.time == other.time else -1
        return int(same_stem)


class Pairing:
    def __init__(self) -> None:
        self._recent: deque[ShotFiles] = deque(maxlen=_REMEMBERED_SHOTS)
        self._offered = self._most_seen = self._learnt = self._misses = 0

    def expected(self, offered: int) -> int:
        """Return how many files to wait for, if the image format makes `offered` files."""
        if offered != self._offered:
            self._offered, self._learnt = offered, offered
            self._most_seen = self._misses = 0
        return self._learnt

    def earlier_shot(self, file: ShotFiles, current: ShotFiles | None) -> ShotFiles | None:
        """Return the earlier shot that a file completes, if it matches better than the current."""

        def score(shot: ShotFiles) -> float:
            if file.suffixes <= shot.suffixes:
                return 0
            return file.similarity(shot) or 0.5 * shot.incomplete

        shot = max(self._recent, key=score, default=None)
        if shot is None or score(shot) <= max(file.similarity(current) if current else 0, 0):
            return None
        shot.suffixes |= file.suffixes
        shot.incomplete = False
        self._record_count(len(shot.suffixes))
        return shot

    def finish(self, shot: ShotFiles, files: int, *, timed_out: bool) -> None:
        """Record a shot with the number of its files that came."""
        shot.incomplete = files < max(self._offered, self._learnt) or timed_out
        self._recent.append(shot)
        if files >= self._learnt:
            self._record_count(files)
        elif timed_out:
            self._misses += 1
            if self._most_seen <= files or self._misses >= _MISSES_AFTER_SUCCESS:
                self._learnt, self._misses = files, 0

    def has_incomplete_shot(self) -> bool:
        return any(shot.incomplete for shot in self._recent)

    def _record_count(self, files: int) -> None:
        self._most_seen, self._misses = max(self._most_seen, files), 0
        self._learnt = max(self._learnt, files)


def save_late(folder: Path, name: str, data: bytes, shot: ShotFiles | None) -> str:
    """Save a file that no `fetch` can return, and return a message. It may be the only copy."""
    what = f"came too late to be stored with {shot.name}" if shot else "belongs to no shot"
    digest = hashlib.sha256(data).hexdigest()[:8]  # A camera may use one name again and again.
    path = folder / "late-photos" / f"{digest}-{PurePosixPath(name).name}"
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        where = f"was left on the camera, as {path} cannot be written ({error.strerror})"
    else:
        where = f"is saved as {path}"
    hint = " If that happens again, set files_per_shot and raise timeout_s." if shot else ""
    return f"{name} {what}, and {where}.{hint}"
