"""The covers that a plan or a command names: a folder's pictures, or generated ones."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from captures.catalog.rectifications import encode_png
from captures.photo import read_file, sniff
from lab.errors import LabError
from lab.plan import BUILTIN, MAX_BUILTIN_COVERS, PlanFile

_DEFAULT_BUILTIN_COUNT = 20
# Training takes its generated covers from the seeds above these.
_BUILTIN_SEEDS = 1_000_000
_PICTURE_SUFFIXES = {".jpg", ".jpeg", ".png", ".webp", ".tif", ".tiff", ".heic", ".heif", ".dng"}


@dataclass(frozen=True)
class CoverFile:
    name: str
    read: Callable[[], bytes]


def list_pictures(folder: Path) -> list[Path]:
    """The pictures in a folder and below it, in natural order: 2.jpg comes before 10.jpg.

    A file counts by its content, or by its extension, so that a broken picture is refused by name
    later instead of being dropped silently.
    """

    def is_picture(path: Path) -> bool:
        hidden = any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        if hidden or not path.is_file():
            return False
        if path.suffix.lower() in _PICTURE_SUFFIXES:
            return True
        with path.open("rb") as file:
            return sniff(file.read(4096)) is not None

    def natural(path: Path) -> tuple[list[str | int], str]:
        parts = re.split(r"([0-9]+)", path.relative_to(folder).as_posix().casefold())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)], str(path)

    return sorted(filter(is_picture, folder.rglob("*")), key=natural)


def plan_covers(file: PlanFile) -> list[CoverFile]:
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
