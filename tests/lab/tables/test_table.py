import csv
import io
import shutil
import subprocess

import numpy as np
import pytest

from captures.catalog import Catalog
from tests.lab.cli_runner import cli, query
from tests.lab.tables.blocks import import_run, method

BLOCKS = method("Blocks")
ODD = "R&D_50% 小米 | #1"
POSES = ["0,0,30", "-30,0,30", "30,0,30", "0,15,30", "0,0,50", "30,0,50"]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = tmp_path_factory.mktemp("tables") / "lab"
    import_run(lab, "poses", [f"lcd,phone,{pose},no" for pose in POSES])
    import_run(lab, "more", [f"lcd,{ODD},0,0,30,no", "=oled,phone,0,0,30,no"], covers=3)
    import_run(lab, "virtual", ["lcd,phone,0,0,30,yes"])
    import_run(lab, "clicked", ["lcd,phone,0,0,30,no"], corners="2 2 126 2 126 126 2 126")
    import_run(lab, "bare", [",,,,,"], covers=12)
    return lab


@pytest.fixture
def own_lab(lab, tmp_path):
    return shutil.copytree(lab, tmp_path / "lab")


def table(lab, *args):
    done = cli("table", *args, "--lab", lab)
    assert done.status == 0, done.err
    return done


def cells(lab, *args):
    return table(lab, *args, "--json").json["cells"]


def words(lab, *args):
    return " ".join(table(lab, *args).out.split())


def test_a_sweep_has_the_columns_of_the_papers_table(lab):
    overview = table(lab, "poses", *BLOCKS, "--json").json["tables"][0]
    assert overview["heads"][1::2] == [
        ["Standard", "0°, 30 cm", "BER"],
        ["Left", "30°", "BER"],
        ["Right", "30°", "BER"],
        ["Above", "15°", "BER"],
        ["Distance", "50 cm", "BER"],
        ["Other poses", "pan 30°, tilt 0°, 50 cm", "BER"],
    ]
    means = query(
        lab,
        "SELECT avg(ber) AS ber FROM result_list WHERE run = 'poses' AND method = 'blocks' "
        "GROUP BY pan_deg, tilt_deg, distance_cm ORDER BY min(shot)",
    )
    assert overview["rows"][0][1::2] == pytest.approx([row["ber"] for row in means])
    assert len({row["ber"] for row in means}) > 3


def test_text_fits_the_terminal_and_gives_what_ber_rests_on(lab, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert max(map(len, table(lab, "poses", *BLOCKS).out.splitlines())) <= 80
    text = words(lab, "poses", *BLOCKS)
    for part in ("n = 4", "retakes", "U-BER", "closest wrong", "12 pairs", "false rejects"):
        assert part in text
    assert "alignment given" in text
    assert "fewer than 10 wrong photos" in text
    assert "simulated" not in text.lower()


def test_an_import_without_labels_agrees_with_decode(lab):
    summary = cli("decode", "bare", *BLOCKS, "--json", "--lab", lab).json
    for kind in ("sweep", "cross-device", "methods"):
        (cell,) = cells(lab, "bare", *BLOCKS, "--kind", kind)
        for name in ("n", "ber", "u_ber", "closest_wrong", "false_accepts", "false_rejects"):
            assert cell[name] == summary[name]
        assert cell["ber_low"] < cell["ber"] < cell["ber_high"]
    assert "fewer than" not in words(lab, "bare", *BLOCKS)


def test_cross_device_keeps_to_the_standard_pose_and_shows_gaps(lab):
    args = "poses", "more", *BLOCKS, "--kind", "cross-device"
    found = {(c["display"], c["camera"]): (c["n"], c["flags"]) for c in cells(lab, *args)}
    assert found == {
        ("lcd", "phone"): (4, "covers"),
        ("lcd", ODD): (3, None),
        ("=oled", "phone"): (3, None),
        ("=oled", ODD): (0, None),
    }
    assert table(lab, *args, "--json").json["tables"][0]["rows"][1][-2:] == [None, None]
    assert "20 shots at other poses" in words(lab, *args)
    assert "(c) rests on other covers" in words(lab, *args)


def test_averaging_is_asked_for_and_said(lab):
    args = "poses", *BLOCKS, "--kind", "cross-device", "--pool", "pan,tilt"
    assert [cell["n"] for cell in cells(lab, *args)] == [16]
    assert "Pooled over pan: -30°, 0°, 30°" in words(lab, *args)
    assert "Pooled over run: poses, more" in words(
        lab, "poses", "more", *BLOCKS, "--pool", "camera"
    )
    assert len(table(lab, "more", *BLOCKS, "--json").json["tables"][0]["rows"]) == 2


def test_filters_choose_another_pose(lab):
    (cell,) = cells(lab, "poses", *BLOCKS, "--kind", "cross-device", "--pan", "-30")
    assert (cell["pan_deg"], cell["distance_cm"], cell["n"]) == (-30, 30, 4)


FACTORS = ["pan", "tilt", "distance", "display", "camera", "method", "run"]


@pytest.mark.parametrize("rows", FACTORS)
def test_any_two_factors_make_a_table(lab, rows):
    for columns in (factor for factor in FACTORS if factor != rows):
        args = "poses", "more", *BLOCKS, "--rows", rows, "--columns", columns
        printed = table(lab, *args, "--json").json
        overview = printed["tables"][0]
        assert overview["heads"][overview["label_columns"] - 1] == [rows]
        assert overview["heads"][-1][0] == columns.capitalize()
        assert sum(cell["n"] for cell in printed["cells"]) >= 10
    for option in ("--rows", "--columns"):
        assert cells(lab, "poses", *BLOCKS, option, rows)


def test_simulated_photos_and_sources_of_corners_are_never_pooled(lab):
    args = "poses", "virtual", "clicked", *BLOCKS, "--kind", "cross-device"
    found = [(c["simulated"], c["corners_from"], c["n"]) for c in cells(lab, *args)]
    assert found == [(False, "given", 4), (False, "whole", 4), (True, "whole", 4)]
    assert "Partly SIMULATED" in words(lab, *args)


@pytest.mark.parametrize("format", ["text", "markdown", "latex"])
def test_simulated_shows_on_each_table(lab, format):
    assert table(lab, "virtual", *BLOCKS, "--format", format).out.count("SIMULATED") == 2
    assert "trained on simulated" in words(lab, "poses", *method("Trained"), "--format", format)


def test_csv_has_a_line_for_each_cell(lab):
    printed = table(lab, "more", "virtual", *BLOCKS, "--format", "csv").out
    rows = [
        (r["display"], r["camera"], r["simulated"]) for r in csv.DictReader(io.StringIO(printed))
    ]
    assert rows == [("lcd", ODD, "false"), ("'=oled", "phone", "false"), ("lcd", "phone", "true")]


def test_methods_are_compared_on_the_same_captures(lab):
    args = "bare", *BLOCKS, *method("Blue"), "--kind", "methods"
    first, second = cells(lab, *args)
    shots = table(lab, *args, "--captures", "--json").json
    blocks, blue = np.array([shot["ber"] for shot in shots]).reshape(2, 12)
    assert (second["reference"], second["pairs"], first["difference"]) == ("blocks", 12, None)
    assert second["difference"] == pytest.approx((blue - blocks).mean())
    assert second["difference_low"] < second["difference"] < second["difference_high"]
    assert table(lab, *args, "--json").json["tables"][0]["rows"][0][:4] == ["blocks", 256, "∞", "1"]


def test_a_cover_that_one_method_has_seen_is_left_out_for_all(lab):
    args = "bare", *BLOCKS, *method("Blue"), *method("Trained")
    figures = [(c["n"], c["left_out"], c["wrong_pairs"]) for c in cells(lab, *args)]
    assert figures == [(11, 1, 110)] * 3
    assert "Left out: 1 " in words(lab, *args)
    assert [cell["n"] for cell in cells(lab, *args, "--include-seen")] == [12] * 3
    assert [cell["n"] for cell in cells(lab, "bare", *BLOCKS)] == [12]


def test_cells_that_came_by_another_route_are_flagged(own_lab):
    with Catalog(own_lab) as catalog:
        catalog.execute("UPDATE captures SET route = 'browser' WHERE shot_id = 5")
    flags = [cell["flags"] for cell in cells(own_lab, "poses", *BLOCKS)]
    assert flags == [None, "camera route", None, None, None, None]
    assert "browser" in words(own_lab, "poses", *BLOCKS)


def test_wide_is_not_passed_off_as_the_papers_model(lab):
    text = words(lab, "virtual", "--method", "wide", "--method", "paper")
    assert "wide is not the paper's model" in text
    assert "paper is a reduced reimplementation" in text


def test_a_frozen_table_outlasts_changes(own_lab):
    args = "poses", *BLOCKS
    views = [("--format", name) for name in ("text", "markdown", "latex", "csv", "json")]
    views += [("--captures",), ("--captures", "--json")]
    before = [table(own_lab, *args, *view).out for view in views]
    assert table(own_lab, *args, "--freeze", "Table 1").out == before[0]
    aside = cli("exclude", "poses", "--shot", 1, "--reason", "a fly", "--lab", own_lab)
    assert aside.status == 0
    assert [table(own_lab, "--frozen", "Table 1", *view).out for view in views] == before
    standard = cells(own_lab, *args)[0]
    assert (standard["n"], standard["excluded"]) == (3, 1)
    assert "excluded, and are in no rate: 1" in words(own_lab, *args)
    shot = table(own_lab, *args, "--captures", "--json").json[0]
    assert (shot["excluded"], shot["counted"]) == ("a fly", False)
    again = cli("table", *args, "--freeze", "Table 1", "--lab", own_lab)
    assert (again.status, again.out) == (2, "")


def test_latex_of_many_cells_compiles_and_stays_on_its_pages(lab, program, tmp_path):
    both = *BLOCKS, *method("Blue"), *method("Trained"), "--format", "latex"
    runs = "poses", "more", "virtual", "clicked", "bare"
    body = [table(lab, *runs, *both, "--kind", kind).out for kind in ("methods", "cross-device")]
    (tmp_path / "t.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        + "".join(body)
        + r"\end{document}",
        "utf-8",
    )
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "t.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "name at least one run"),
        (["pose"], "Did you mean 'poses'"),
        (["poses", "--rows", "camra"], "camera"),
        (["poses", "--rows", "pan", "--columns", "pan"], "both pan"),
        (["poses", "--pool", "pan"], "on an axis"),
        (["poses", "--pool", "method"], "never averaged"),
        (["poses", *BLOCKS, "--pan", "45"], "They have: -30°, 0°, 30°"),
        (["poses", "--captures", "--format", "latex"], "CSV or JSON"),
        (["--frozen", "nothing"], "no frozen table"),
        (["--frozen", "nothing", "--pan", "0"], "prints as it was"),
        (["--frozen", "nothing", "--kind", "methods"], "prints as it was"),
    ],
)
def test_bad_input_says_what_to_do(lab, args, said):
    done = cli("table", *args, "--lab", lab)
    assert (done.status, done.out) == (2, "")
    assert said in done.err
