"""Tables of results."""

from typing import Annotated, Any, Literal

import typer

from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    MethodsOption,
    SeenOption,
    say,
)
from lab.errors import LabError

_FACTORS = "pan, tilt, distance, display, camera, method or run"


def _only(what: str) -> Any:
    return typer.Option(help=f"Only this {what}; may be repeated.", rich_help_panel="Which shots")


def table(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", help="Names of runs.")
    ] = None,
    kind: Annotated[
        Literal["sweep", "cross-device", "methods"],
        typer.Option(help="Methods by pose; displays by cameras; or methods with PSNR and SSIM."),
    ] = "sweep",
    format: FormatOption = "text",
    method: MethodsOption = None,
    rows: Annotated[str | None, typer.Option(help=f"Other rows: {_FACTORS}.")] = None,
    columns: Annotated[str | None, typer.Option(help="Other columns, likewise.")] = None,
    pool: Annotated[
        list[str] | None, typer.Option(help="Factors to average over, as `display,camera`.")
    ] = None,
    pan: Annotated[list[float] | None, _only("pan, in degrees")] = None,
    tilt: Annotated[list[float] | None, _only("tilt, in degrees")] = None,
    distance: Annotated[list[float] | None, _only("distance, in cm")] = None,
    display: Annotated[list[str] | None, _only("display")] = None,
    camera: Annotated[list[str] | None, _only("camera")] = None,
    include_seen: SeenOption = False,
    freeze: Annotated[
        str | None, typer.Option(metavar="NAME", help="Also keep the table under this name.")
    ] = None,
    frozen: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print a kept table as it was.")
    ] = None,
    captures: Annotated[
        bool, typer.Option("--captures", help="Print the table's shots one by one: CSV, or JSON.")
    ] = False,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Print a table of results. What is missing or stale is decoded first."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.assessing import methods_for
    from lab.tables import sheet as sheets
    from lab.tables.evidence import gather
    from lab.tables.layout import Layout
    from lab.tables.records import capture_records, cell_records
    from lab.tables.results import Results

    filters = {"display": display, "camera": camera, "pan": pan, "tilt": tilt, "distance": distance}
    only: dict[str, Any] = {name: values for name, values in filters.items() if values}
    pooled = tuple(name.strip() for listed in pool or () for name in listed.split(","))
    layout = Layout(kind, rows, columns, only, pooled)
    format = "json" if json else format
    if captures and format in ("markdown", "latex"):
        raise LabError(f"--captures prints CSV or JSON. Leave out --format {format}.")
    if frozen is not None and any([method, include_seen, freeze, layout != Layout()]):
        raise LabError("a frozen table prints as it was. Give only --format or --captures with it.")
    if frozen is None and not names:
        raise LabError("name at least one run, or a table with --frozen. `runs` lists the runs.")
    with Catalog(lab) as catalog:
        if frozen is not None:
            sheet = sheets.frozen(catalog, frozen)
        else:
            if freeze is not None:
                sheets.refuse_taken(catalog, freeze)
            runs = [get_run(catalog, name) for name in names or ()]
            methods = methods_for(catalog, runs, method, device)
            results = Results(
                gather(catalog, runs, methods, say, include_seen=include_seen), layout
            )
            shots = capture_records(catalog, results) if captures or freeze else ()
            sheet = sheets.Sheet(results.tables(), cell_records(results), shots)
            if freeze is not None:
                sheets.freeze(catalog, freeze, sheet)
                say(f'Frozen. To print it again: nimark-lab table --frozen "{freeze}"')
    print(sheet.render_captures(format) if captures else sheet.render(format))
