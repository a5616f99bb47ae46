"""The commands that decode runs and print their results."""

from typing import Annotated, Literal

import typer

from lab.cli.filters import Filters, factor_filters
from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    MethodsOption,
    RunArgument,
    RunsArgument,
    SeenOption,
    print_json,
    say,
)
from lab.errors import LabError


def decode(
    name: RunArgument,
    method: Annotated[
        str | None,
        typer.Option(help="A method's name or weights file. Default: the plan's, else paper."),
    ] = None,
    include_seen: SeenOption = False,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Decode what is missing or stale in a run, and print its summary."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.cli.summaries import print_summary, summary_json
    from lab.data.wrong_poses import pose_warnings
    from lab.scoring.update import methods_for, score_runs

    with Catalog(lab) as catalog:
        run = get_run(catalog, name)
        methods = methods_for(catalog, [run], [method] if method else None, device)
        scored = [score_runs(catalog, [run], each, include_seen=include_seen) for each in methods]
        if json:
            first, *others = (summary_json(run, scores) for scores in scored)
            print_json(first | {"other_methods": others})
        else:
            for scores in scored:
                print_summary(run, scores)
        for line in pose_warnings(catalog, run):
            say(line)
    outcomes = (outcome for scores in scored for outcome in scores.outcomes)
    if any(outcome.state == "captured" and outcome.errors is None for outcome in outcomes):
        raise typer.Exit(1)


_FACTORS = "pan, tilt, distance, display, camera, method or run"


@factor_filters
def table(
    where: Filters,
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
    from lab.scoring.update import methods_for
    from lab.tables import table_set as sheets
    from lab.tables.data import load_table_data
    from lab.tables.layout import TableLayout

    pooled = tuple(name.strip() for listed in pool or () for name in listed.split(","))
    layout = TableLayout(kind, rows, columns, where, pooled)
    format = "json" if json else format
    if captures and format in ("markdown", "latex"):
        raise LabError(f"--captures prints CSV or JSON. Leave out --format {format}.")
    if frozen is not None and any([method, include_seen, freeze, layout != TableLayout()]):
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
            data = load_table_data(catalog, runs, methods, include_seen=include_seen)
            sheet = sheets.make_table_set(catalog, data, layout)
            if freeze is not None:
                sheets.freeze(catalog, freeze, sheet)
                say(f'Frozen. To print it again: nimark-lab table --frozen "{freeze}"')
    print(sheet.render_captures(format) if captures else sheet.render(format))


def report(
    names: RunsArgument,
    method: MethodsOption = None,
    include_seen: SeenOption = False,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Write one HTML page of tables, plots and pictures, and print where it is."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.report import write_report
    from lab.scoring.update import methods_for
    from lab.tables.data import load_table_data

    with Catalog(lab) as catalog:
        runs = [get_run(catalog, name) for name in names]
        methods = methods_for(catalog, runs, method, device)
        page = write_report(
            catalog, load_table_data(catalog, runs, methods, include_seen=include_seen)
        )
    if json:
        print_json({"report": str(page)})
    else:
        print(page)
