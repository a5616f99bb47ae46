"""The covers that a plan or a command names: a folder's pictures, or generated ones."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from captures.photo import Cropper, encode_png, read_file
from lab.errors import LabError
from lab.folders.exposures import list_exposures, raw_twins
from lab.plan import BUILTIN, MAX_BUILTIN_COVERS, MAX_SHOTS, PlanFile

_DEFAULT_BUILTIN_COUNT = 20
# Training takes its generated covers from the seeds above these.
_BUILTIN_SEEDS = 1_000_000


@dataclass(frozen=True)
class CoverFile:
    name: str
    read: Callable[[], bytes]


def list_pictures(folder: Path) -> list[Path]:
    """List the pictures in a folder and below it, in natural order, and log what is skipped.

    A RAW file beside its JPEG is the same picture, and is left out.
    """
    return list_exposures(folder, raw_twins)


def plan_covers(file: PlanFile) -> list[CoverFile]:
    """List the plan's pictures, each followed by its crops."""
    plan, pictures = file.plan, _pictures(file)
    if (count := len(pictures) * (1 + plan.crops)) > MAX_SHOTS:
        raise LabError(
            f"{file.source}: crops = {plan.crops} makes {count:,} covers, which is over the limit "
            f"of {MAX_SHOTS:,} shots. Lower it."
        )
    cropper = lru_cache(1)(lambda picture: Cropper(picture.read(), picture.name))

    def crop(picture: CoverFile, number: int) -> bytes:
        return cropper(picture).crop(plan.seed, number)

    covers = []
    for picture in pictures:
        covers.append(picture)
        stem = Path(picture.name).with_suffix("")
        for number in range(1, 1 + plan.crops):
            covers.append(CoverFile(f"{stem}-crop-{number}.png", partial(crop, picture, number)))
    return covers


def _pictures(file: PlanFile) -> list[CoverFile]:
    plan = file.plan
    if plan.covers == BUILTIN:
        first = plan.seed * MAX_BUILTIN_COVERS % _BUILTIN_SEEDS
        seeds = range(first, first + (plan.count or _DEFAULT_BUILTIN_COUNT))
        return [CoverFile(f"builtin-{seed}.png", partial(_builtin, seed)) for seed in seeds]
    folder = file.folder / Path(plan.covers.replace("\\", "/")).expanduser()
    if not folder.is_dir():
        raise LabError(
            f"{file.source}: covers = {plan.covers!r}, but {folder} is not a folder. "
            'Name a folder of pictures, relative to the plan, or "builtin".'
        )
    paths = list_pictures(folder)
    if not paths:
        raise LabError(f"{file.source}: covers: {folder} holds no pictures. Put some there.")
    if len(paths) < (plan.count or 0):
        raise LabError(
            f"{file.source}: count = {plan.count}, but {folder} holds {len(paths)} pictures. "
            "Lower the count, or add covers."
        )
    return [CoverFile(str(path), partial(read_file, path)) for path in paths[: plan.count]]


def _builtin(seed: int) -> bytes:
    from rigs.virtual.covers import builtin_cover

    return encode_png(builtin_cover(seed))
