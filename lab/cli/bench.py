"""The commands that find, check, drive and serve devices."""

import json
import logging
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lab.cli.options import DEFAULT_LAB, BenchOption, JsonOption, LabOption, print_json, say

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
    bench: BenchOption = None,
    display: DisplaysOption = None,
    camera: CamerasOption = None,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Try every device, and save a marked-up test photo to aim by. Nothing moves."""
    from captures.catalog import Catalog
    from lab.bench.bench_file import find_bench
    from lab.bench.station import open_station
    from lab.bringup.check import check_bench
    from lab.bringup.setups import chosen
    from lab.errors import LabError

    loaded, findings = find_bench(bench), []
    if not (loaded.displays or loaded.cameras or "stage" in loaded.data):
        raise LabError(
            f"{loaded.source} has no device. Add the lines that `nimark-lab devices` prints."
        )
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


def home(bench: BenchOption = None) -> None:
    """Home the stage: by its switches, or by a zero that you confirm."""
    from lab.bench.bench_file import find_bench
    from lab.bench.clearance import home_stage
    from lab.bench.station import open_station

    with open_station(find_bench(bench)) as station:
        pose = home_stage(station, list(station.displays))
    print(f"The stage is at {pose}." if pose else "This stage is moved by hand, and has no home.")


def move(
    bench: BenchOption = None,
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
    from lab.bench.bench_file import find_bench
    from lab.bench.clearance import home_stage
    from lab.bench.station import open_station
    from lab.bringup.move import pose_from, room_for
    from lab.bringup.setups import chosen

    if pan is tilt is distance is None:
        raise typer.BadParameter("Give --pan, --tilt or --distance.")
    loaded = find_bench(bench)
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


def calibrate(
    bench: BenchOption = None,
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
    from lab.bench.bench_file import find_bench
    from lab.bench.station import open_station
    from lab.bringup.calibrate import calibrate_bench
    from lab.bringup.setups import chosen
    from lab.errors import LabError

    loaded, outcomes = find_bench(bench), []
    names = chosen(loaded, "display", display), chosen(loaded, "camera", camera)
    if not all(names):
        raise LabError(
            f"{loaded.source} needs a display and a camera. `nimark-lab devices` lists them."
        )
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


if TYPE_CHECKING:
    from rigs.bench import DeviceSpec


def agent(
    bench: Annotated[str, typer.Argument(help="The bench file of this computer's devices.")],
    listen: Annotated[
        str, typer.Option(help="Any address but the loopback needs --keys.")
    ] = "tcp://127.0.0.1:5757",
    keys: Annotated[
        Path | None, typer.Option(help="The agent's folder that `keys` created.")
    ] = None,
) -> None:
    """Serve this computer's displays, stage and cameras to a controller."""
    from rigs.awake import keep_awake
    from rigs.bench import load_bench
    from rigs.errors import SettingsError
    from rigs.remote import Agent
    from rigs.shutdown import Shutdown

    loaded = load_bench(bench)
    stages = [loaded.stage] if "stage" in loaded.data else []
    specs = [*loaded.displays.values(), *stages, *loaded.cameras.values()]
    if not specs:
        raise SettingsError(f"{bench} has no device. Add the lines that `devices` prints.")
    logging.basicConfig(format="%(asctime)s %(message)s", force=True)
    server = Agent(listen, keys)
    for spec in specs:
        server.add(spec.kind, spec.name, partial(loaded.build, spec.kind, spec.name))
    with Shutdown(server.stop):
        _say_how_to_connect(server.address, specs, has_keys=keys is not None)
        with keep_awake(warn=say):
            server.serve()


def _say_how_to_connect(address: str, specs: "list[DeviceSpec]", *, has_keys: bool) -> None:
    say(f"Listening on {address}. In the controller's bench file:")
    address = address.replace("0.0.0.0", "THIS-COMPUTER").replace("[::]", "THIS-COMPUTER")
    for spec in specs:
        say("\n[stage]" if spec.kind == "stage" else f"\n[{spec.kind}s.{_toml_key(spec.name)}]")
        say(f'agent = "{address}"' + ('\nkeys = "keys/controller"' if has_keys else ""))
        if spec.width_cm is not None:
            say(f"width_cm = {spec.width_cm:g}")
    say("\nCtrl-C holds the motors and ends the agent.")


def keys(
    folder: Annotated[Path, typer.Argument(help="Where the keys go.")] = Path("keys"),
    controller: Annotated[
        str, typer.Option(help="Another name adds another controller to existing keys.")
    ] = "controller",
) -> None:
    """Create the keys that an agent needs on a network."""
    from rigs.remote import create_keys

    agents, controllers = create_keys(folder, controller)
    print(
        f"Copy {agents} to each agent's computer, and start it with:\n"
        f"    nimark-lab agent BENCH.toml --listen tcp://0.0.0.0:5757 --keys {agents}\n"
        f"Keep {controllers} on the controller, and add beside each `agent` in its bench file:\n"
        f"    keys = '{controllers.resolve().as_posix()}'\n"
        "Both folders hold a secret key: share them with nobody else."
    )


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else json.dumps(name, ensure_ascii=False)
