"""The report."""

from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    JsonOption,
    LabOption,
    MethodsOption,
    RunsArgument,
    SeenOption,
    print_json,
    say,
)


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
    from lab.assessing import methods_for
    from lab.report import write_report
    from lab.tables.evidence import gather

    with Catalog(lab) as catalog:
        runs = [get_run(catalog, name) for name in names]
        methods = methods_for(catalog, runs, method, device)
        page = write_report(catalog, gather(catalog, runs, methods, say, include_seen=include_seen))
    if json:
        print_json({"report": str(page)})
    else:
        print(page)
