"""Tables and reports of real sweeps on the virtual bench."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from captures.catalog import Catalog
from captures.catalog.runs import get_run
from lab.report.measured_poses import measured_poses
from tests.lab.cli_runner import cli, query, write_plan
from tests.lab.tables.blocks import import_run, method
from tests.rigs.chromium import running_chromium

ODD = "<b>$x^$ 相机"
BENCH = f"""
notify = ["true", "not-for-sharing"]
[displays.screen]
driver = "virtual"
model = "tn"
[cameras.near]
driver = "virtual"
faults = {{ half_file = [1] }}
[cameras."{ODD}"]
driver = "virtual"
mount = "side"
[mounts.side]
right_cm = 3
[stage]
driver = "virtual"
"""
METHODS = '["tests.lab.tables.blocks:Blocks", "tests.lab.tables.blocks:Bars"]'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweeps")
    (folder / "bench.toml").write_text(BENCH, "utf-8")
    sweep = "pan_deg = [0, -30]\ntilt_deg = [0, 20]\ndistance_cm = [40]"
    plans = [
        write_plan(folder, name="two", methods=METHODS, sweep=sweep, checks="retakes = 0"),
        write_plan(
            folder,
            name="small",
            top=f'count = 2\ncameras = ["{ODD}"]',
            methods='["tests.lab.tables.blocks:Blocks"]',
            sweep="distance_cm = [40]\n[frame]\nsize = 8",
        ),
    ]
    for plan, status in zip(plans, (1, 0), strict=True):
        done = cli("run", plan, "--bench", folder / "bench.toml", "--lab", folder / "lab")
        assert done.status == status, done.err
    return folder / "lab"


def cells(lab, *args):
    return cli("table", *args, "--json", "--lab", lab).json["cells"]


def test_a_failed_shot_is_a_false_reject_and_a_mount_is_flagged(lab):
    near, side = cells(lab, "two", *method("Blocks"), "--kind", "cross-device")
    assert (near["n"], near["failed"]) == (1, 1)
    assert near["false_rejects"] >= 50
    assert (side["n"], side["pan_deg"], side["flags"]) == (2, 0, "mount offset")
    text = " ".join(cli("table", "two", "--lab", lab).out.split())
    assert f"lens of {ODD} at pan 4.3°" in text
    assert "1 failed" in text


def test_another_shown_size_is_flagged(lab):
    args = "two", "small", *method("Blocks"), "--rows", "run", "--columns", "pan", "--camera", ODD
    flagged = {c["run"] for c in cells(lab, *args) if "shown size" in (c["flags"] or "")}
    assert flagged == {"small"}


def test_an_embedding_method_is_paired_by_cover_and_pose(lab):
    found = cells(lab, "two", "--kind", "methods", "--camera", "near")
    blocks, bars = found[:3], found[3:]
    psnr_db = query(lab, "SELECT avg(psnr_db) AS mean FROM marks")[0]["mean"]
    assert [cell["pairs"] for cell in bars] == [1, 2, 2]
    assert bars[1]["difference"] == pytest.approx(bars[1]["ber"] - blocks[1]["ber"])
    assert (bars[1]["payload_bits"], bars[1]["psnr_db"]) == (8, pytest.approx(psnr_db))
    assert bars[1]["ssim"] < blocks[1]["ssim"] == 1


def test_a_frozen_table_outlasts_retakes(lab, tmp_path):
    lab = shutil.copytree(lab, tmp_path / "lab")
    before = cli("table", "small", "--freeze", "first", "--lab", lab).out
    assert cli("retake", "small", "--cover", "builtin-0.png", "--lab", lab).status == 0
    assert cli("table", "small", "--lab", lab).out != before
    assert cli("table", "--frozen", "first", "--lab", lab).out == before


def test_the_pose_is_estimated_without_a_calibration(lab):
    with Catalog(lab) as catalog:
        found = measured_poses(catalog, [get_run(catalog, "two")])
    poses = np.concatenate(list(found.values()))
    assert not any(source.calibrated for source in found)
    assert len(poses) == 23
    assert np.abs(poses[:, :3] - poses[:, 3:]).max() < 3


def test_the_report_stands_alone_in_a_browser(lab, program, tmp_path):
    done = cli("report", "two", "--lab", lab)
    page_file = Path(done.out.strip())
    assert page_file == lab / "reports" / "two" / "index.html"
    pdfs = {path.stem: path.read_bytes() for path in page_file.parent.glob("*.pdf")}
    assert {"ber-pan", "ber-tilt", "heat-map", "histogram", "pose"} <= set(pdfs)
    # A title with a degree sign is stored as UTF-16.
    assert all(b"SIMULATED" in pdf.replace(b"\0", b"") for pdf in pdfs.values())
    alone = Path(shutil.copy(page_file, tmp_path))
    assert "not-for-sharing" not in alone.read_text("utf-8")
    with running_chromium(program, tmp_path) as browser:
        page, requests, complaints = browser.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(alone.as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert not complaints
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("b").count() == 0
        assert ODD in page.inner_text("#devices")
        assert page.locator("#worst img[alt=rectified]").count() == 4
        assert page.locator("#rejected .exhibit").count() == 1
        assert "SIMULATED" in page.inner_text("header")
        page.set_viewport_size({"width": 390, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_report_on_a_bare_import_survives_lost_files(tmp_path):
    lab = tmp_path / "lab"
    import_run(lab, "bare", [",,,,,"], covers=1)
    shutil.rmtree(lab / "photos")
    done = cli("report", "bare", "--method", "paper", "--json", "--lab", lab)
    page = Path(done.json["report"]).read_text("utf-8")
    for part in ("alignment given", "does not open", 'alt="restored"', "No pose was measured"):
        assert part in page
    assert "SIMULATED" not in page
