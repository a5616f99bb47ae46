import shutil

import numpy as np
import pytest
from PIL import Image

from captures.frame import lay_out, render_frame
from rigs import Pose
from rigs.virtual.covers import builtin_cover
from rigs.virtual.optics import photograph
from tests.lab.cli_runner import cli, count, query, write_pairs


@pytest.fixture
def lab(tmp_path):
    return tmp_path / "lab"


def import_(manifest, lab, name="old"):
    return cli("import", manifest, "--name", name, "--lab", lab, "--json")


def decode(lab, *extra, name="old", method="pdq"):
    return cli("decode", name, "--method", method, "--lab", lab, "--json", *extra).json


def test_importing_twice_adds_nothing_and_the_source_files_may_be_deleted(tmp_path, lab):
    manifest = write_pairs(tmp_path / "in", 3)
    assert import_(manifest, lab).json["added"] == 3
    again = import_(manifest, lab)
    assert (again.status, again.json["added"], again.json["unchanged"]) == (0, 0, 3)
    assert [count(lab, table) for table in ("shots", "captures", "files")] == [3, 3, 6]

    original = (tmp_path / "in" / "photo0.jpg").read_bytes()
    shutil.rmtree(tmp_path / "in")
    shutil.rmtree(lab / "rectified")
    summary = decode(lab)
    assert (summary["decoded"], summary["simulated"], summary["u_ber_k"]) == (3, False, 2)
    path = query(lab, "SELECT photo_path FROM capture_list ORDER BY capture")[0]["photo_path"]
    assert (lab / path).read_bytes() == original


def test_the_summary_names_only_what_happened(tmp_path, lab):
    manifest = write_pairs(tmp_path, 2)
    (tmp_path / "photo1.jpg").unlink()
    printed = [cli("import", manifest, "--name", "old", "--lab", lab).out for _ in range(2)]
    assert printed == [
        "Imported 1 photo into old. Could not import 1 row.\n",
        "Imported 0 photos into old. Left 1 photo unchanged. Could not import 1 row.\n",
    ]


def test_corrections_update_labels_and_make_old_results_stale(tmp_path, lab):
    header = "photo;cover;corners;Camera;pan_deg"
    import_(write_pairs(tmp_path, 2, header, "{photo};{cover};whole;typo;1,5"), lab)
    right = decode(lab)["ber"]

    turned = "128 128 0 128 0 0 128 0"
    row = "{photo};{cover};" + turned + ";x'); DROP TABLE shots; --;30"
    row = row.replace("x'); DROP TABLE shots; --", '"x\'); DROP TABLE shots; --"')
    assert import_(write_pairs(tmp_path, 2, header, row), lab).json["updated"] == 2
    assert query(lab, "SELECT DISTINCT camera, pan_deg FROM shot_list") == [
        {"camera": "x'); DROP TABLE shots; --", "pan_deg": 30}
    ]
    assert count(lab, "result_list") == 0
    summary = decode(lab)
    assert summary["ber"] > 30 > right
    assert list(summary["by_corners"]) == ["given"]
    assert count(lab, "captures") == count(lab, "result_list") == 2


def test_a_corrected_cover_is_decoded_afresh(tmp_path, lab):
    import_(write_pairs(tmp_path, 2, row="{photo},cover0.png,whole"), lab)
    assert decode(lab)["false_rejects"] == 50
    import_(write_pairs(tmp_path, 2), lab)
    assert decode(lab)["false_rejects"] == 0


def test_bad_rows_are_named_by_line_and_good_rows_are_kept(tmp_path, lab):
    manifest = write_pairs(tmp_path, 5)
    (tmp_path / "photo1.jpg").write_bytes((tmp_path / "photo1.jpg").read_bytes()[:900])
    (tmp_path / "cover2.png").unlink()
    text = manifest.read_text("utf-8")
    text = text.replace("cover3.png,whole", "cover3.png,0 0 900 0 900 900 0 900")
    manifest.write_text(text + "photo0.jpg,cover4.png,whole\n", "utf-8")
    done = import_(manifest, lab)
    assert (done.status, done.json["added"]) == (2, 2)
    for line, word in [(3, "truncated"), (4, "cover2.png"), (5, "outside"), (7, "line 2 again")]:
        assert any(f"line {line}:" in item and word in item for item in done.json["problems"])
    assert count(lab, "shots") == 2


def test_a_manifest_without_a_good_row_leaves_no_run(tmp_path, lab):
    manifest = write_pairs(tmp_path, 1)
    (tmp_path / "photo0.jpg").write_bytes(b"")
    assert import_(manifest, lab).status == 2
    assert count(lab, "runs") == 0


def test_a_photo_without_a_picture_is_kept_as_a_failed_shot(tmp_path, lab):
    manifest = write_pairs(tmp_path, 1, row="{photo},{cover},")
    Image.new("RGB", (400, 300), "grey").save(tmp_path / "photo0.jpg")
    done = import_(manifest, lab)
    assert (done.status, len(done.json["unlocated"])) == (1, 1)
    summary = decode(lab)
    assert (summary["failed"], summary["false_rejects"], summary["ber"]) == (1, 100, None)


def test_empty_corners_find_our_frame_in_another_labs_photo(tmp_path, lab):
    manifest = write_pairs(tmp_path, 1, row="{photo},{cover},")
    frame = render_frame(builtin_cover(0, 128), lay_out((1920, 1200), 345, (128, 128)), 77)
    (tmp_path / "photo0.jpg").write_bytes(photograph(frame, "ips", "phone", Pose(30, 0, 35), 1))
    assert import_(manifest, lab).status == 0
    shutil.rmtree(lab / "rectified")
    assert decode(lab)["by_corners"]["markers"]["false_rejects"] == 0
    assert query(lab, "SELECT shown_width_mm FROM capture_list") == [{"shown_width_mm": None}]


def test_a_simulated_photo_cannot_be_imported_as_real(tmp_path, lab):
    manifest = write_pairs(tmp_path, 1, "photo,cover,corners,simulated", "{photo},{cover},whole,no")
    screen = np.zeros((600, 960, 3), np.uint8)
    (tmp_path / "photo0.jpg").write_bytes(photograph(screen, "ips", "phone", Pose(0, 0, 30), 1))
    import_(manifest, lab)
    assert decode(lab)["simulated"] is True


def test_a_resized_copy_of_a_cover_is_not_a_wrong_image(tmp_path, lab):
    manifest = write_pairs(tmp_path, 3)
    copy = Image.fromarray(builtin_cover(0, 128)).resize((200, 150))
    copy.save(tmp_path / "cover2.png")
    copy.save(tmp_path / "photo2.jpg")
    import_(manifest, lab)
    summary = decode(lab)
    assert summary["wrong_pairs"] == 4
    assert summary["closest_wrong"] > 25


def test_clean_covers_come_back_exactly(tmp_path, lab):
    import_(write_pairs(tmp_path, 6, row="{cover},{cover},whole"), lab)
    assert decode(lab, method="paper")["ber"] == 0


def test_covers_that_trained_the_model_are_left_out_even_resized(tmp_path, lab, data):
    manifest = write_pairs(tmp_path, 3)
    trained = Image.open(min((data / "coco" / "train").iterdir())).resize((300, 200))
    trained.save(tmp_path / "cover0.png")
    trained.save(tmp_path / "photo0.jpg")
    import_(manifest, lab)
    summary = decode(lab, method="paper")
    assert (summary["decoded"], summary["n"], summary["left_out"]) == (3, 2, 1)
    assert decode(lab, "--include-seen", method="paper")["n"] == 3


@pytest.mark.parametrize(("folder", "n", "limit"), [("cropped/test", 64, 7), ("handheld", 20, 12)])
def test_real_photos_decode(lab, data, folder, n, limit):
    assert import_(data / folder / "pairs.csv", lab).status == 0
    summary = decode(lab, method="paper")
    assert summary["n"] == n
    assert summary["ber"] <= limit
    assert 48 <= summary["u_ber"] <= 52
    assert summary["false_accepts"] == 0


def test_a_damaged_photo_is_reported_and_the_rest_decoded(tmp_path, lab):
    manifest = write_pairs(tmp_path, 3)
    import_(manifest, lab)
    shutil.rmtree(lab / "rectified")
    path = query(lab, "SELECT photo_path FROM capture_list")[0]["photo_path"]
    (lab / path).write_bytes(b"rot")
    done = cli("decode", "old", "--method", "pdq", "--lab", lab, "--json")
    assert (done.status, done.json["decoded"]) == (1, 2)
    assert done.json["false_rejects"] == pytest.approx(100 / 3)
    check = cli("catalog", "check", "--lab", lab)
    assert check.status == 1
    assert f"{path} has changed" in check.out

    import_(manifest, lab)
    assert cli("catalog", "check", "--lab", lab).status == 0
