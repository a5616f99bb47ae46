"""From a folder of photos and a folder of covers to a manifest's rows."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from captures.copies import is_copy
from captures.errors import CapturesError
from captures.locate import refuse_mirrored
from captures.manifest import Row
from captures.photo import Exif, PhotoReader, read_file, read_photo, read_reduced
from lab.errors import LabError
from lab.folders.exposures import (
    Link,
    group_exposures,
    list_exposures,
    log_left_out,
    named_alike,
    raw_twins,
)
from lab.folders.photo_facts import PhotoFacts
from lab.importing.match_covers import PHOTO_PX, Cover, Guess, Matcher
from lab.importing.path_pattern import PathPattern
from lab.prefetch import thread_count
from lab.progress import progress_bar

MAX_COVERS = 5_000

Result = TypeVar("Result")


@dataclass(frozen=True)
class Doubt:
    line: int
    photo: str
    reason: str
    candidates: list[str]


@dataclass
class Drafted:
    """Every exposure has a row. Leaving out the hard ones would flatter the results."""

    rows: list[Row] = field(default_factory=list)
    doubtful: list[Doubt] = field(default_factory=list)


def draft_manifest(
    folder: Path, covers_folder: Path, pattern: PathPattern | None, *, cropped: bool
) -> Drafted:
    covers = _pictures(covers_folder, raw_twins, unless_in=folder)
    photos = _pictures(folder, named_alike, unless_in=covers_folder)
    if len(covers) > MAX_COVERS:
        raise LabError(f"{covers_folder} has over {MAX_COVERS:,} covers, the limit. Split it.")
    names = [photo.relative_to(folder).as_posix() for photo in photos]
    if pattern and not any(map(pattern.labels, names)):
        raise LabError(f"--pattern fits no path under {folder}. Write it for one like {names[0]}.")

    @cache
    def are_copies(first: int, second: int) -> bool:
        return is_copy(read_photo(covers[first]).pixels, read_photo(covers[second]).pixels)

    matcher = Matcher(_each("Reading covers", _read_cover, covers), are_copies)

    def look_at(photo: Path) -> tuple[Guess, Exif]:
        try:
            data = read_file(photo)
            read = read_reduced(data, PHOTO_PX, photo.name)
            if (guess := matcher.guess(read.pixels)).doubt:
                refuse_mirrored(PhotoReader(data, photo.name))
        except CapturesError as error:
            return Guess([], str(error).removesuffix(".")), {}
        return guess, read.exif

    drafted = Drafted()
    seen = dict(zip(photos, _each("Matching photos", look_at, photos), strict=True))
    labels_of = {
        photo: pattern.labels(name) if pattern else {}
        for photo, name in zip(photos, names, strict=True)
    }
    by_cover = defaultdict(list)
    for photo, (guess, _) in seen.items():
        if guess.covers:
            by_cover[guess.covers[0]].append(PhotoFacts.of(photo, labels_of[photo]))
    exposures = [exposure for alike in by_cover.values() for exposure in group_exposures(alike)]
    log_left_out(folder, exposures)
    copies = {other.path for _, *others in exposures for other in others}
    for line, photo in enumerate((photo for photo in photos if photo not in copies), 2):
        (guess, exif), labels = seen[photo], labels_of[photo]
        cells: dict[str, Any] = {"camera": _camera(exif), **(labels or {})}
        # `import` refuses a row without a cover by its line, so a guess is never taken for a fact.
        cells["cover"] = None if guess.doubt else covers[guess.covers[0]]
        drafted.rows.append(Row(line, photo, corners="whole" if cropped else None, **cells))
        doubts = [guess.doubt, "its path does not fit --pattern" if labels is None else None]
        if reason := "; ".join(filter(None, doubts)):
            candidates = [str(covers[number]) for number in guess.covers if guess.doubt]
            drafted.doubtful.append(Doubt(line, str(photo), reason, candidates))
    return drafted


def _pictures(folder: Path, link: Link, unless_in: Path) -> list[Path]:
    """One folder may lie within the other."""
    if not folder.is_dir():
        raise LabError(f"{folder} is not a folder. Check the path.")
    if folder.resolve() == unless_in.resolve():
        raise LabError(f"{folder} is named for both photos and covers. Give each its own folder.")
    paths = list_exposures(folder, link, without=unless_in)
    if not paths:
        raise LabError(f"{folder} holds no pictures. Name another folder.")
    return paths


def _read_cover(path: Path) -> Cover:
    return Cover.of(read_reduced(read_file(path), PHOTO_PX, str(path)).pixels)


def _each(title: str, work: Callable[[Path], Result], paths: Sequence[Path]) -> list[Result]:
    results = []
    threads = ThreadPoolExecutor(thread_count())
    try:
        with progress_bar(title) as progress:
            for result in threads.map(work, paths):
                results.append(result)
                progress(len(results), len(paths))
    finally:
        threads.shutdown(cancel_futures=True)
    return results


def _camera(exif: Exif) -> str | None:
    make, model = str(exif.get("make", "")), str(exif.get("model", ""))
    # Canon repeats its name in the model, and Nikon the first word of it.
    repeated = model.casefold().startswith(make.casefold().partition(" ")[0])
    return (model if repeated else f"{make} {model}").strip() or None
