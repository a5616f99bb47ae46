"""Finding, checking and driving a bench's devices."""

from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, BenchOption, JsonOption, LabOption, print_json

DisplaysOption = Annotated[
    list[str] | None, typer.Option("--display", help="Only this display; may be repeated.")
]
CamerasOption = Annotated[
    list[str] | None, typer.Option("--camera", help="Only this camera; may be repeated.")
]


def devices(json: JsonOption = False) -> None:
    """List monitors, serial ports, cameras and phones, with lines to paste into a bench file."""
    from concurrent.futures import ThreadPoolExecutor

    from rigs import cameras, displays, stages

    kinds = {"displays": displays.discover, "stages": stages.discover, "cameras": cameras.discover}
    with ThreadPoolExecutor() as pool:
        found = dict(zip(kinds, pool.map(lambda search: search(), kinds.values()), strict=True))
    if json:
        print_json(
            {
                kind: [{"description": text, "toml": lines or None} for text, lines in entries]
                for kind, entries in found.items()
            }
        )
        return
    no_port = "No serial port was found. Without a [stage] table, you move the camera by hand."
    for kind, entries in found.items():
        print(f"# ---- {kind.capitalize()} ----\n")
        for text, lines in entries or [(no_port, "")]:
            print(f"# {' '.join(text.split())}\n{lines.strip()}".strip(), end="\n\n")


def check(
    bench: BenchOption,
    display: DisplaysOption = None,
    camera: CamerasOption = None,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Try every device, and save a marked-up test photo to aim by. Nothing moves."""
    from captures.catalog import Catalog
    from lab.bench.station import open_station
    from lab.bringup.checking import check_bench
    from lab.bringup.tour import chosen
    from lab.errors import LabError
    from rigs.bench import load_bench

    loaded, findings = load_bench(bench), []
    if not (loaded.displays or loaded.cameras or "stage" in loaded.data):
        raise LabError(f"{bench} has no device. Add the lines that `nimark-lab devices` prints.")
    names = chosen(loaded, "display", display), chosen(loaded, "camera", camera)
    with Catalog(lab) as catalog, open_station(loaded) as station:
        catalog.require_writable()
        for finding in check_bench(catalog, station, *names):
            findings.append(finding)
            if not json:
                print(f"{'ok' if finding.ok else 'FAILED':6}  {finding.subject}: {finding.summary}")
                for line in (*finding.advice, *filter(None, [finding.photo])):
                    print(f"{'':8}{line}", flush=True)
    ok = all(finding.ok for finding in findings)
    if json:
        print_json({"ok": ok, "checks": [vars(finding) for finding in findings]})
    raise typer.Exit(0 if ok else 1)


def home(bench: BenchOption) -> None:
    """Home the stage: by its switches, or by a zero that you confirm."""
    from lab.bench.clearance import home_stage
    from lab.bench.station import open_station
    from rigs.bench import load_bench

    with open_station(load_bench(bench)) as station:
        pose = home_stage(station, list(station.displays))
    print(f"The stage is at {pose}." if pose else "This stage is moved by hand, and has no home.")


def move(
    bench: BenchOption,
    pan: Annotated[float | None, typer.Option(help="Degrees; negative is to the left.")] = None,
    tilt: Annotated[float | None, typer.Option(help="Degrees; negative is below.")] = None,
    distance: Annotated[float | None, typer.Option(help="Centimetres.")] = None,
    display: Annotated[
        str | None, typer.Option(help="The display on the rig. Default: keep clear of all.")
    ] = None,
    back: Annotated[
        bool, typer.Option("--back", help="Wait at the pose, then return to the home.")
    ] = False,
) -> None:
    """Home the stage, then drive it to a pose. An axis that is not given stays at its home."""
    from lab.bench.clearance import home_stage
    from lab.bench.station import open_station
    from lab.bringup.driving import pose_from, room_for
    from lab.bringup.tour import chosen
    from rigs.bench import load_bench

    if pan is tilt is distance is None:
        raise typer.BadParameter("Give --pan, --tilt or --distance.")
    loaded = load_bench(bench)
    displays = chosen(loaded, "display", [display] if display else None)
    with open_station(loaded) as station:
        limits = station.stage.limits()
        goal = pose_from(limits, pan_deg=pan, tilt_deg=tilt, distance_cm=distance)
        start = limits.home if back else None
        clearance = room_for(station, displays, [goal, start] if start else [goal])
        home_stage(station, displays)
        print(f"The stage is at {station.stage.travel(goal, clearance)}.", flush=True)
        if start:
            station.operator.confirm("It returns to its home next.")
            print(f"The stage is at {station.stage.travel(start, clearance)}.")
