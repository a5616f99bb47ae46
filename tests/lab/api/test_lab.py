"""`Lab` does what the commands do, and gives the same numbers."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from captures import CapturesError
from lab import Lab, LabError, Plan, register
from rigs import Stopped
from tests.lab.cli_runner import cli, write_bench, write_pairs, write_plan
from tests.lab.tables.blocks import Blocks

BY_HAND = '[displays.screen]\ndriver = "virtual"\n[cameras.phone]\ndriver = "virtual"\n'
DEVICES = {"displays": "sim-ips", "cameras": "sim-phone"}


def as_json(value):
    return json.loads(json.dumps(value))


def small_plan(**changes):
    return Plan(**{"name": "angles", "covers": "builtin", "count": 2, "methods": "pdq"} | changes)


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("NIMARK_LAB", raising=False)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with Lab(tmp_path_factory.mktemp("api") / "lab") as lab:
        plan = small_plan(count=3, sweep={"pan_deg": np.arange(0, 31, 30)}, **DEVICES)
        result = lab.run(plan, bench="virtual")
        assert (result.ok, result.planned, result.captured) == (True, 6, 6)
        yield lab


@pytest.fixture
def imported():
    manifest = write_pairs(
        Path("photos"), 4, "photo,cover,corners,camera", "{photo},{cover},whole,<b>{i}"
    )
    with Lab("lab") as lab:
        assert lab.import_photos(str(manifest), "old").added == 4
        yield lab


def test_a_summary_has_the_keys_and_the_text_of_the_command(swept):
    summary = swept.decode("angles")
    printed = cli("decode", "angles", "--lab", swept.folder, "--json").json
    assert as_json(summary.to_json()) == printed
    assert all(hasattr(summary, key) for key in printed)
    assert (summary.ber, summary.n, summary.simulated) == (printed["ber"], 6, True)
    assert f"{summary}\n" == cli("decode", "angles", "--lab", swept.folder).out


def test_a_table_has_the_cells_of_the_command(swept):
    table = swept.table("angles", kind="sweep")
    command = "table", "angles", "--lab", swept.folder
    assert as_json(table.cells) == cli(*command, "--json").json["cells"]
    assert as_json(table.captures) == cli(*command, "--json", "--captures").json
    assert f"{table.render('latex')}\n" == cli(*command, "--format", "latex").out


def test_pandas_takes_the_results_as_they_are(swept):
    table = swept.table(["angles"])
    swept.close()
    cells, shots = pd.DataFrame(table.cells), pd.DataFrame(table.captures)
    assert cells.pan_deg.tolist() == [0, 30]
    means = shots[shots.counted].groupby("pan_deg").ber.mean()
    assert means.tolist() == pytest.approx(cells.ber.tolist())
    summaries = pd.DataFrame([swept.decode("angles"), swept.decode("angles", Blocks())])
    assert summaries.method.tolist() == ["pdq", Blocks.name]
    assert summaries.u_ber.dtype == float
    assert pd.DataFrame(swept.runs()).captured.tolist() == [6]


@pytest.mark.parametrize("where", [{"pan": 30}, {"pan_deg": [30.0]}, {"pan": np.array([30])}])
def test_shots_are_chosen_by_a_factor_or_its_column(swept, where):
    assert [cell["pan_deg"] for cell in swept.table("angles", where=where).cells] == [30]
    assert swept.export("angles", out="pairs", where=where).pairs == 3


def test_a_table_takes_a_factor_by_its_column_too(swept):
    by_name = swept.table("angles", rows="pan", columns="method", pool=["tilt", "camera"])
    by_column = swept.table("angles", rows="pan_deg", columns="method", pool="tilt_deg, camera")
    assert by_column.render() == by_name.render() != swept.table("angles").render()


def test_a_plan_takes_paths_ranges_and_numpy_values():
    sweep = {"pan_deg": range(0, 31, 30), "tilt_deg": np.int64(5), "distance_cm": pd.Series([40])}
    plan = small_plan(covers=Path("covers"), count=np.int64(3), sweep=sweep)
    plain = {"pan_deg": [0, 30], "tilt_deg": [5], "distance_cm": [40]}
    assert plan == small_plan(covers="covers", count=3, sweep=plain)
    with pytest.raises(ValueError, match="cont"):
        small_plan(cont=3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda lab: lab.table("angels"), "Did you mean 'angles'"),
        (lambda lab: Lab(operator=print), "confirm"),
        (lambda lab: lab.table(), "at least one run"),
        (lambda lab: lab.table("angles", kind="swep"), "sweep"),
        (lambda lab: lab.table("angles", where={"pam": 30}), "pan"),
        (lambda lab: lab.table("angles", where={"pan": []}), "no value"),
        (lambda lab: lab.table("angles", where={"pan": "left"}), "left"),
        (lambda lab: lab.table("angles", where="pan == 30"), "Give a dict"),
        (lambda lab: register("a.png", "a.key", text=17), "Give a str"),
        (lambda lab: lab.table("angles").render("word"), "latex"),
        (lambda lab: lab.decode("angles", method=object()), "not a method"),
        (lambda lab: lab.exclude("angles", {"pan": 30}, reason=" "), "reason"),
        (lambda lab: lab.retake("angles", {}), "choose shots"),
        (lambda lab: lab.run(small_plan(), "virtual"), "already has a run"),
        (lambda lab: lab.run(small_plan(name="new")), "bench.toml"),
        (lambda lab: lab.finetune("angles", name="new", steps=0), "step"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(swept, call, words):
    with pytest.raises((LabError, CapturesError), match=words):
        call(swept)


def test_a_plan_in_code_gives_the_photos_of_the_same_plan_in_a_file(tmp_path):
    write_plan(tmp_path, name="angles", sweep="pan_deg = [20]")
    write_bench(tmp_path)
    photos = []
    for folder, plan in (("a", "angles.toml"), ("b", small_plan(sweep={"pan_deg": 20}))):
        with Lab(folder) as lab:
            assert lab.run(plan).ok
            photos.append([shot["photo_sha256"] for shot in lab.table("angles").captures])
    assert photos[0] == photos[1]
    assert len(set(photos[0])) == 2


def test_a_dry_run_creates_no_lab():
    covers = write_pairs(Path("covers"), 2).parent
    check = Lab().dry_run(small_plan(covers=covers, count=None, **DEVICES), "virtual")
    assert (check.ok, check.shots) == (True, 4)
    assert not Path("nimark-data").exists()


def test_a_lab_stays_where_it_is_when_the_working_folder_changes(imported, monkeypatch):
    imported.close()
    monkeypatch.chdir("photos")
    assert [row["run"] for row in imported.runs()] == ["old"]


def test_the_default_folder_is_that_of_the_commands(monkeypatch, tmp_path):
    assert Lab().folder == tmp_path / "nimark-data"
    assert Lab("~/lab").folder == Path.home() / "lab"
    monkeypatch.setenv("NIMARK_LAB", "elsewhere")
    assert Lab().folder == tmp_path / "elsewhere"


class Person:
    def __init__(self, agrees):
        self.agrees, self.told, self.asked = agrees, [], []

    def tell(self, message):
        self.told.append(message)

    def confirm(self, message):
        self.asked.append(message)
        if len(self.asked) > self.agrees:
            raise Stopped("Gone home.")


def test_an_operator_gets_the_prompts_and_can_stop_a_run(capfd):
    Path("bench.toml").write_text(BY_HAND, "utf-8")
    first, second = Person(agrees=1), Person(agrees=9)
    stopped = Lab(operator=first).run(small_plan(sweep={"distance_cm": [30, 40]}))
    assert (stopped.ok, stopped.captured, stopped.stopped) == (False, 2, "Gone home.")
    assert "40 cm" in first.asked[-1]
    resumed = Lab(operator=second).resume("angles")
    assert (resumed.ok, resumed.summaries[0].n) == (True, 4)
    assert "4 captured" in second.told[-1]
    assert "Enter" not in capfd.readouterr().err


def test_a_cancelled_dialog_box_stops_the_run():
    Path("bench.toml").write_text(BY_HAND, "utf-8")
    dialog = SimpleNamespace(tell=print, confirm=lambda message: False)
    result = Lab(operator=dialog).run(small_plan())
    assert (result.captured, result.pending, result.stopped) == (0, 2, "Stopped by the operator.")


def test_a_run_works_in_another_thread():
    with Lab() as lab, ThreadPoolExecutor(1) as thread:
        result = thread.submit(lab.run, small_plan(**DEVICES), "virtual").result()
        assert (result.ok, lab.decode("angles").n) == (True, 2)


def test_a_retake_replaces_only_the_chosen_captures():
    lab = Lab()
    lab.run(small_plan(**DEVICES), "virtual")
    before = [shot["capture"] for shot in lab.table("angles").captures]
    assert lab.retake("angles", {"capture": before[0]}).ok
    after = [shot["capture"] for shot in lab.table("angles").captures]
    assert [a == b for a, b in zip(before, after, strict=True)] == [False, True]


def test_an_exclusion_is_disclosed_and_a_frozen_table_does_not_change(imported):
    whole = imported.table("old", method="pdq", pool="camera", freeze="paper")
    assert imported.exclude("old", {"cover": "cover0.png"}, reason="a thumb") == 1
    summary = imported.decode("old", "pdq")
    assert (summary.n, summary.excluded) == (3, 1)
    assert summary.ber_with_excluded == whole.cells[0]["ber"]
    assert imported.frozen_table("paper").cells == whole.cells
    assert imported.include("old", {"cover": "cover0.png"}) == 1
    assert imported.decode("old", "pdq").n == 4


def test_a_summary_never_pools_sources_of_corners(imported):
    more = write_pairs(Path("more"), 2, row="{photo},{cover},9 9 119 9 119 90 9 90", first=4)
    imported.import_photos(more, "old")
    summary = imported.decode("old", "pdq")
    assert (summary.n, summary.ber, summary.u_ber, summary.false_rejects) == (6, None, None, None)
    cells = imported.table("old", method="pdq", pool="camera").cells
    rates = {source: part.ber for source, part in summary.by_corners.items()}
    assert rates == {cell["corners_from"]: cell["ber"] for cell in cells}
    assert rates["given"] > summary.to_json()["ber"] > rates["whole"]


def test_names_stay_text_in_the_html_of_a_table(imported):
    html = imported.table("old", method="pdq")._repr_html_()
    assert "&lt;b&gt;0" in html
    assert "<b>0" not in html


def test_a_report_and_an_export_are_written(imported):
    assert "U-BER" in imported.report("old", method=["pdq", Blocks()]).read_text("utf-8")
    exported = imported.export("old", out=Path("pairs"))
    with Lab("other") as other:
        other.import_photos(exported.manifest, "old")
        assert other.decode("old", "pdq").n == 4


def test_a_fine_tuned_model_is_a_method_of_the_lab():
    with Lab() as lab:
        lab.import_photos(write_pairs(Path("photos"), 8), "old")
        result = lab.finetune("old", name="tuned", steps=2)
        assert lab.decode("old", "tuned").method_hash == result.method_hash
    assert pd.DataFrame(result.groups).corners_from.tolist() == ["whole"]
