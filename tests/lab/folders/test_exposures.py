"""Listing folders, and one capture for each exposure on the routes that use a manifest."""

import itertools
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from captures.catalog import Catalog, rectifications
from captures.frame import lay_out, render_frame
from captures.manifest import read_manifest
from captures.rectify import rectify
from lab.data.covers import list_pictures
from lab.folders.exposures import list_exposures
from rigs import Pose
from rigs.virtual.covers import builtin_cover
from tests.captures.device_files import adobe_rgb, camera_jpeg, dng, shrunk, write_files
from tests.captures.pinhole import Pinhole, encode
from tests.lab.cli_runner import cli, query

COVER = builtin_cover(0, 256)
PHOTO = camera_jpeg(COVER)
RAW = dng(COVER)
PIXEL = "PXL_20300101_100000123"
COUNTING = """
SELECT name, attempts FROM shots
JOIN capture_files ON capture_files.capture_id = shots.capture_id AND position = 0 ORDER BY shots.id
"""


def names(paths, folder):
    return [path.relative_to(folder).as_posix() for path in paths]


def import_rows(folder, *rows, header="photo,cover,corners,camera"):
    (folder / "m.csv").write_text("\n".join([header, *rows]), "utf-8")
    (folder / "c.png").write_bytes(encode(COVER, "PNG"))
    return cli("import", folder / "m.csv", "--name", "m", "--lab", folder / "lab", "--json")


def counting(folder):
    return [tuple(row.values()) for row in query(folder / "lab", COUNTING)]


def test_system_files_are_skipped_without_a_warning_and_the_order_is_natural(tmp_path, caplog):
    folders = ["@eaDir/2.jpg", ".@__thumb", "#recycle", "$RECYCLE.BIN", "__MACOSX", ".stversions"]
    files = [f"{folder}/x.jpg" for folder in [*folders, "A Previews.lrdata", "b/@Recycle"]]
    files += ["._2.jpg", "Thumbs.db", "MVI_1.THM", "2.jpg_original", "SYNOPHOTO_THUMB_M.jpg"]
    kept = ["2.jpg", "2.png", "10.jpg", "@me/no suffix", "b/#1.gif"]
    write_files(tmp_path, dict.fromkeys(files + kept, PHOTO) | {"pairs.csv": b"photo,cover"})
    assert names(list_pictures(tmp_path), tmp_path) == kept
    assert not caplog.text


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("a.jxl", b"\xff\x0a..", "JPEG XL files (convert them to PNG): a.jxl"),
        ("a.ppm", b"P6 1 1 255 ...", "Netpbm files (convert them to PNG): a.ppm"),
        ("a.mov", b"\0\0\0\x14ftypqt  ", "videos: a.mov"),
        ("a.tga", b"\0\0\2", "no known picture format: a.tga"),
        ("a.jpg.crdownload", PHOTO[:900], "unfinished downloads: a.jpg.crdownload"),
        (".a.heic.icloud", b"bplist00", "(download them): .a.heic.icloud"),
        ("Thumbnails/a.jpg", PHOTO, "originals): Thumbnails"),
        ("RAW/B.DNG", RAW, "RAW/B.DNG (of b.jpg)"),
    ],
    ids=range(8),
)
def test_whatever_else_is_skipped_is_named(tmp_path, caplog, name, data, said):
    write_files(tmp_path, {name: data, "b.jpg": PHOTO})
    assert list_pictures(tmp_path) == [tmp_path / "b.jpg"]
    assert said in caplog.text


@pytest.mark.parametrize(
    ("original", "other"),
    [
        (f"{PIXEL}.RAW-01.MP.COVER.jpg", f"{PIXEL}.RAW-02.ORIGINAL.dng"),
        (f"DCIM/Camera/{PIXEL}.NIGHT.jpg", f"Pictures/{PIXEL}.dng"),
        ("Camera/20300101_100000.jpg", "Expert RAW/20300101_100000.dng"),
        ("IMG_0001.JPG", "IMG_E0001.JPG"),
        ("img_0001.jpg", "IMG_0001-edited.jpg"),
        ("MVIMG_0001.jpg", "IMG_0001.dng"),
        ("pan30/JPG/1.jpg", "pan30/RAW/1.dng"),
        ("DSC_1.NEF.jpg", "dsc_1.NEF"),
    ],
)
def test_the_files_of_one_exposure_are_listed_once(tmp_path, original, other):
    write_files(tmp_path, {original: PHOTO, other: PHOTO if "jpg" in other.lower() else RAW})
    assert names(list_exposures(tmp_path), tmp_path) == [original]


def test_similar_names_do_not_join_different_photos(tmp_path):
    files = {"a.jpg": PHOTO, "a.png": encode(builtin_cover(1, 256), "PNG")}
    files |= {"b.dng": dng(COVER, second=30), "b.jpg": PHOTO}
    files |= {"pan30/1.jpg": PHOTO, "pan45/1.jpg": PHOTO, "pan60/1.dng": RAW}
    assert names(list_exposures(write_files(tmp_path, files)), tmp_path) == list(files)


def test_a_raw_file_is_decoded_in_place_of_its_small_preview(tmp_path):
    write_files(tmp_path, {"a.jpg": shrunk(PHOTO, 64), "a.dng": RAW})
    assert list_exposures(tmp_path) == [tmp_path / "a.dng"]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    "order", [*itertools.permutations(["a.jpg", "a.dng", "chat.jpg"])], ids=str
)
def test_a_manifest_makes_one_shot_of_an_exposure_in_any_order(tmp_path, order, together):
    write_files(tmp_path, {"a.jpg": PHOTO, "a.dng": RAW, "chat.jpg": shrunk(PHOTO, 128)})
    rows = [f"{name},c.png,whole" for name in order]
    # Only the JPEG shows that the RAW file and the copy belong together.
    steps = [rows] if together or order[2] == "a.jpg" else [rows[:1], rows[1:2], rows[2:]]
    for step in [*steps, rows]:
        done = import_rows(tmp_path, *step)
        assert done.status == 0, done.err
    assert counting(tmp_path) == [("a.jpg", 1)]
    assert (done.json["unchanged"], len(done.json["warnings"])) == (1, 2)
    kept = "SELECT name FROM capture_files JOIN shots USING (capture_id) ORDER BY name"
    assert [row["name"] for row in query(tmp_path / "lab", kept)] == sorted(order)


def test_other_photos_of_the_cover_stay_shots_and_mixed_sizes_are_flagged(tmp_path):
    small = np.asarray(Image.fromarray(COVER).resize((128, 128)))
    files = {"a.jpg": PHOTO, "later.jpg": camera_jpeg(small, second=9)}
    files |= {"moved.jpg": encode(np.roll(small, 3, 1)), "labelled.jpg": encode(small)}
    write_files(tmp_path, files)
    cameras = ["x", "x", "x", "chat"]
    rows = [f"{n},c.png,0 0 99 0 99 99 0 99,{c}" for n, c in zip(files, cameras, strict=True)]
    (warning,) = import_rows(tmp_path, *rows).json["warnings"]
    assert counting(tmp_path) == [(name, 1) for name in files]
    assert "mixed sizes (1 of 256×256, 2 of 128×128)" in warning
    assert "later.jpg, moved.jpg" in warning


def test_a_mirrored_frame_is_never_taken_as_detected(tmp_path):
    frame = render_frame(COVER, lay_out((1280, 800), 345.0, (256, 256)), 7)
    pixels = Pinhole(Pose(0, 0, 35)).pixels(frame)[:, ::-1]
    write_files(tmp_path, {"a.jpg": encode(pixels), "b.jpg": encode(pixels, quality=80)})
    done = import_rows(tmp_path, "a.jpg,c.png,", "b.jpg,c.png,300 200 900 200 900 700 300 700")
    assert "a.jpg is mirrored" in done.json["unlocated"][0]
    assert "b.jpg is mirrored" in done.json["warnings"][0]
    shot = query(tmp_path / "lab", "SELECT state, corners_from FROM shots")[0]
    assert shot == {"state": "failed", "corners_from": "markers"}


def draft(folder):
    out = folder / "m.csv"
    return cli("manifest", folder / "p", "--covers", folder / "c", "--out", out, "--json")


def test_a_draft_has_one_row_for_each_exposure(tmp_path):
    files = {"c/0.png": encode(COVER, "PNG"), "p/z.jpg": PHOTO, "p/RAW/z.dng": RAW}
    files |= {"p/@eaDir/z.jpg/t.jpg": shrunk(PHOTO, 64), "p/chat/a.jpg": shrunk(PHOTO, 128)}
    done = draft(write_files(tmp_path, files))
    assert [row.photo.name for row in read_manifest(tmp_path / "m.csv").rows] == ["z.jpg"]
    assert "chat/a.jpg (of z.jpg)" in done.err


def test_slides_with_one_background_are_doubtful_in_a_draft(tmp_path):
    files = {}
    for word in ("yes", "no"):
        slide = Image.fromarray(COVER)
        ImageDraw.Draw(slide).text((100, 100), word, "white", stroke_width=1, stroke_fill="black")
        files[f"c/{word}.png"] = encode(slide, "PNG")
    done = draft(write_files(tmp_path, files | {"p/a.jpg": encode(slide)}))
    assert done.json["doubtful"][0]["reason"] == "several covers are like it"


def test_photos_stored_with_unconverted_colours_are_decoded_again(tmp_path, monkeypatch):
    write_files(tmp_path, {"adobe.jpg": adobe_rgb(COVER), "plain.jpg": PHOTO})
    with monkeypatch.context() as first_release:
        first_release.setattr(rectifications, "RECTIFIER_VERSION", 1)
        first_release.setitem(rectify.__kwdefaults__, "version", 1)
        import_rows(tmp_path, "adobe.jpg,c.png,whole,a", "plain.jpg,c.png,whole,b")
    with Catalog(tmp_path / "lab") as catalog:
        stored = rectifications.rectified_picture(catalog, 1)
        shutil.rmtree(tmp_path / "lab/rectified")
        assert np.array_equal(rectifications.rectified_picture(catalog, 1), stored)
    said = [cli("decode", "m", "--method", "pdq", "--lab", tmp_path / "lab").err for _ in range(2)]
    assert ["decoded again: adobe.jpg." in text for text in said] == [True, False]
    versions = (
        "SELECT version FROM rectifications JOIN captures ON rectification_id = rectifications.id"
    )
    rows = query(tmp_path / "lab", f"{versions} ORDER BY captures.id")
    assert [row["version"] for row in rows] == [2, 1]
