"""Calibrating a bench's cameras."""

from typing import Annotated

import typer

from lab.cli.bench import CamerasOption, DisplaysOption
from lab.cli.options import DEFAULT_LAB, BenchOption, JsonOption, LabOption, print_json


def calibrate(
    bench: BenchOption,
    display: DisplaysOption = None,
    camera: CamerasOption = None,
    by_hand: Annotated[
        bool, typer.Option("--by-hand", help="Leave the stage alone; you place the camera.")
    ] = False,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Measure each camera's lens and each pair's settle time and colours. The stage moves."""
    from captures.catalog import Catalog
    from lab.bench.station import open_station
    from lab.bringup.calibrating import calibrate_bench
    from lab.bringup.tour import chosen
    from lab.errors import LabError
    from rigs.bench import load_bench

    loaded, outcomes = load_bench(bench), []
    names = chosen(loaded, "display", display), chosen(loaded, "camera", camera)
    if not all(names):
        raise LabError(f"{bench} needs a display and a camera. `nimark-lab devices` lists them.")
    catalog = Catalog(lab)
    catalog.require_writable()
    with catalog, open_station(loaded) as station:
        for outcome in calibrate_bench(catalog, station, *names, by_hand=by_hand):
            outcomes.append(outcome)
            if not json:
                print(outcome, flush=True)
    ok = all(outcome.ok for outcome in outcomes)
    if json:
        print_json({"ok": ok, "calibrations": [vars(outcome) for outcome in outcomes]})
    raise typer.Exit(0 if ok else 1)
