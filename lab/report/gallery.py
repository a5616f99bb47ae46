"""The worst and the rejected captures, as photo, rectified, restored and cover."""

import heapq
import io
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw

from captures.catalog import Catalog
from captures.catalog.rectifications import rectified_picture
from captures.catalog.runs import Run
from captures.errors import CapturesError
from captures.photo import read_photo
from lab.methods import Method, Pictures
from lab.methods.photometry import corrections_of
from lab.methods.protocol import RestoringMethod
from lab.report.binding_plots import Stratum
from lab.tables.labels import pose_label
from lab.tables.output.table import shown

MOST_REJECTED = 12
_SIDE_PX = 320

_CAPTURE = """
SELECT captures.id, shot_id, runs.name AS run, display, camera, pan_deg, tilt_deg, distance_cm,
    captures.sha256, captures.simulated, reason, explanation, corners, quality,
    rectifications.id AS rectification_id, covers.name AS cover, covers.sha256 AS cover_sha256,
    covers.width_px AS cover_width_px, covers.height_px AS cover_height_px
FROM captures JOIN shots ON shots.id = shot_id JOIN runs ON runs.id = shots.run_id
JOIN covers ON covers.id = cover_id
LEFT JOIN rectifications ON rectifications.id = coalesce(
    (SELECT results.rectification_id FROM results WHERE results.id = :result), rectification_id
)
WHERE captures.id = :capture
"""
# The first of each reason, then the second of each, so that a rare reason is not crowded out.
_REJECTED = """
SELECT captures.id FROM captures JOIN shots ON shots.id = shot_id
WHERE verdict = 'rejected' AND run_id IN (SELECT value FROM json_each(?))
ORDER BY row_number() OVER (PARTITION BY reason ORDER BY captures.id), reason LIMIT ?
"""


@dataclass(frozen=True)
class Exhibit:
    """Each view is a JPEG, or a few words on why there is none."""

    headline: str
    lines: Sequence[str]
    simulated: bool
    views: dict[str, bytes | str]


def worst(catalog: Catalog, part: Stratum, count: int) -> list[Exhibit]:
    """The highest BERs, at most one for each cover, so that a hard cover does not fill the list."""
    cell = part.cell
    highest = {int(cell.pictures[at]): at for at in np.argsort(cell.bers, kind="stable")}
    exhibits = []
    for at in heapq.nlargest(count, highest.values(), key=lambda at: cell.bers[at]):
        ber, threshold = float(cell.bers[at]), cell.summary.threshold
        verdict = "" if threshold is None else ", matches" if ber <= threshold else ", no match"
        shot = cell.decoded[at]
        row = catalog.rows(_CAPTURE, {"capture": shot.capture_id, "result": shot.result_id})[0]
        headline = f"BER {shown(ber)}%{verdict}"
        exhibits.append(_exhibit(catalog, row, headline, cell.entrant.scores.method))
    return exhibits


def rejected(catalog: Catalog, runs: Sequence[Run], method: Method) -> list[Exhibit]:
    chosen = catalog.rows(_REJECTED, [json.dumps([run.id for run in runs]), MOST_REJECTED])
    rows = [catalog.rows(_CAPTURE, {"capture": row[0], "result": None})[0] for row in chosen]
    return [_exhibit(catalog, row, f"Rejected: {row['reason']}", method) for row in rows]


def _exhibit(catalog: Catalog, row: sqlite3.Row, headline: str, method: Method) -> Exhibit:
    quality = json.loads(row["quality"] or "{}")
    lines = [
        row["explanation"],
        f"{row['run']}, shot {row['shot_id']}, capture {row['id']}",
        row["cover"],
        " → ".join(filter(None, (row["display"], row["camera"]))),
        pose_label((row["pan_deg"], row["tilt_deg"], row["distance_cm"])),
    ]
    if quality:
        blur = "" if quality.get("blur_px") is None else f"blur {quality['blur_px']:.1f} px, "
        lines.append(f"{blur}{quality['clipped_dark'] + quality['clipped_bright']:.1%} clipped")
    rectified, restored = _straightened(catalog, row, method)
    views = {
        "photo": _stored(catalog, row["sha256"], json.loads(row["corners"] or "[]")),
        "rectified": rectified,
        "restored": restored,
        "cover": _stored(catalog, row["cover_sha256"], []),
    }
    return Exhibit(headline, list(filter(None, lines)), bool(row["simulated"]), views)


def _stored(catalog: Catalog, sha256: str, corners: Sequence[Sequence[float]]) -> bytes | str:
    try:
        data = catalog.read(sha256)
        photo = read_photo(data, reduce=4 if len(data) > 1_000_000 else 1)
    except CapturesError:
        return "does not open"
    image = Image.fromarray(photo.pixels)
    image.thumbnail((_SIDE_PX, _SIDE_PX))
    if corners:
        scale = image.width / photo.size_px[0]
        outline = [(x * scale, y * scale) for x, y in (*corners, corners[0])]
        ImageDraw.Draw(image).line(outline, "#00e676", 2)
    return _jpeg(image)


def _straightened(
    catalog: Catalog, row: sqlite3.Row, method: Method
) -> tuple[bytes | str, bytes | str]:
    if row["rectification_id"] is None:
        return "not located", "not located"
    try:
        picture = rectified_picture(catalog, row["rectification_id"])
    except CapturesError:
        return "does not open", "does not open"
    # Back at the cover's shape, so that the eye can compare them.
    shape = np.array([row["cover_width_px"], row["cover_height_px"]])
    width, height = np.ceil(shape * _SIDE_PX / shape.max()).astype(int).tolist()

    def view(pixels: Pictures) -> bytes:
        return _jpeg(Image.fromarray(pixels).resize((width, height)))

    if not isinstance(method, RestoringMethod):
        return view(picture), "this method has no restorer"
    corrected = corrections_of(method).apply(catalog, row["shot_id"], picture)
    return view(picture), view(method.restore(corrected))


def _jpeg(image: Image.Image) -> bytes:
    """Made from pixels alone, so no location tag of the photo gets into the page."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=82)
    return buffer.getvalue()
