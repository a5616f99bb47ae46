"""Decoding a run."""

from typing import Annotated

import typer

from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    JsonOption,
    LabOption,
    RunArgument,
    SeenOption,
    print_json,
    say,
)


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
    from lab.assessing import assess, methods_for
    from lab.cli.summaries import print_summary, summary_json
    from lab.wrong_poses import pose_warnings

    with Catalog(lab) as catalog:
        run = get_run(catalog, name)
        methods = methods_for(catalog, [run], [method] if method else None, device)
        scored = [assess(catalog, [run], each, say, include_seen=include_seen) for each in methods]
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
