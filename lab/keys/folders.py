"""Verifies every photo in a folder."""

from pathlib import Path
from typing import Any, Literal

from captures.corners import Corners
from captures.errors import CapturesError
from captures.file_names import printable
from captures.photo import read_file
from lab.data.covers import list_pictures
from lab.errors import LabError
from lab.keys.result import answer, describe_briefly, describe_grounds
from lab.keys.verify import verify_photo
from lab.keys.weights import method_for
from lab.progress import progress_bar
from nimark.key_file import read_key_file


def verify_folder(
    folder: Path,
    key: Path,
    corners: Corners | Literal["whole"] | None,
    method_name: str | None,
    lab: Path,
) -> dict[str, Any]:
    """Return what `verify --json` prints. A photo that cannot be read is named in `problems`."""
    file = read_key_file(key)
    method = method_for(file, key, method_name, lab)
    if not (paths := list_pictures(folder)):
        raise LabError(f"{folder} holds no photo. Name a photo, or a folder of them.")
    photos, problems = [], []
    with progress_bar("Verifying") as progress:
        for done, path in enumerate(paths, 1):
            try:
                attempt = verify_photo(read_file(path), str(path), file.keys, method, corners)
            except CapturesError as error:
                problems.append(str(error))
            else:
                name = printable(path.relative_to(folder).as_posix())
                photos.append({"photo": name} | answer(attempt, method, len(file.keys), corners))
            progress(done, len(paths))
    return {"match": any(each["match"] for each in photos), "photos": photos, "problems": problems}


def describe_folder(found: dict[str, Any]) -> list[str]:
    photos = found["photos"]
    lines = [f"{each['photo']}: {describe_briefly(each)}" for each in photos]
    matches = [each for each in photos if each["match"]]
    unread = f" {len(found['problems']):,} more could not be read." if found["problems"] else ""
    lines.append(f"{len(matches):,} of {len(photos):,} photos match.{unread}")
    # A key without fine detail has more false accepts, so its numbers are the ones to show.
    unchecked = [each for each in matches if each["detail"] == "unchecked"]
    return lines + (describe_grounds((unchecked or matches or photos)[0]) if photos else [])
