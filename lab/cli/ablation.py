"""The commands that fit a noise layer and run the paper's ablations."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lab.cli.choosing import AngleOption, DistanceOption, NameOption
from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    RunsArgument,
    print_json,
    say,
)


def fit_noise(
    names: RunsArgument,
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    display: NameOption = None,
    camera: NameOption = None,
    pan: AngleOption = None,
    tilt: AngleOption = None,
    distance: DistanceOption = None,
    count: Annotated[
        int, typer.Option(min=1, max=5000, help="At most so many captures, a seeded choice.")
    ] = 1000,
    size_px: Annotated[
        Literal["64", "128", "256", "512"],
        typer.Option(help="The size to fit at. Match the recipe's restorer."),
    ] = "64",
    device: DeviceOption = "auto",
    lab: LabOption = DEFAULT_LAB,
    as_json: JsonOption = False,
) -> None:
    """Fit a noise layer to captures, for recipes and `ablate`. It is our stand-in for S2R."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.noise_fitting import fit_to_file
    from lab.selection import Selection

    selection = Selection(display=display, camera=camera, pan=pan, tilt=tilt, distance=distance)
    with Catalog(lab) as catalog:
        runs = [get_run(catalog, name) for name in dict.fromkeys(names)]
        fit = fit_to_file(
            catalog,
            runs,
            selection,
            out,
            count=count,
            side_px=int(size_px),
            device=device,
            warn=say,
        )
    origin = fit.layer.origin
    if as_json:
        counts = {"captures": len(origin.captures), "covers": len(origin.seen_covers)}
        psnrs = {"cover_psnr_db": fit.cover_psnr_db, "fitted_psnr_db": fit.fitted_psnr_db}
        file = {"path": str(out), "hash": fit.layer.hash, "simulated": origin.simulated}
        print_json(file | counts | psnrs)
        return
    kind = "captures, with SIMULATED ones" if origin.simulated else "captures"
    print(f"Wrote {out}, from {len(origin.captures)} of {fit.available} {kind}.")
    print(
        f"PSNR of those photos at {size_px} px: {fit.cover_psnr_db:.1f} dB against their covers, "
        f"{fit.fitted_psnr_db:.1f} dB against the layer's imitations."
    )
    print("Name the file as `noise` in a recipe, or give it to `ablate --noise`.")


def ablate(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Covers to train on.")],
    run: Annotated[list[str], typer.Option(help="A run to score on; may be repeated.")],
    recipe: Annotated[
        str, typer.Option(help="ablation, paper, wide, full-size, or a TOML file.")
    ] = "ablation",
    seeds: Annotated[
        int, typer.Option(min=1, max=100, help="How many seeds, from the recipe's own upwards.")
    ] = 3,
    noise: Annotated[
        list[Path] | None, typer.Option(help="A layer from `fit-noise`; may be repeated.")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="VARIANT",
            help="cat-conv, ste, noise, noise:NAME, fitted, stage-1-only or joint; "
            "may be repeated. Default: all.",
        ),
    ] = None,
    val: Annotated[
        Path | None,
        typer.Option(help="Other covers, to fix the thresholds. Default: a fifth of FOLDER."),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Time a few steps and estimate what is left.")
    ] = False,
    format: FormatOption = "text",
    device: DeviceOption = "auto",
    lab: LabOption = DEFAULT_LAB,
    as_json: JsonOption = False,
) -> None:
    """Train a recipe's variants, and print the paper's Tables 4 and 5. Repeat it to resume."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.ablation.study import Study
    from lab.ablation.tables import render_ablation
    from lab.ablation.variants import list_variants
    from lab.progress import format_duration
    from lab.training import read_recipe

    settings = read_recipe(recipe)
    variants = list_variants(settings, noise or (), only or ())
    numbers = [(settings.seed + step) % 2**32 for step in range(seeds)]
    format = "json" if as_json else format
    with Catalog(lab) as catalog:
        if not dry_run:
            catalog.require_writable()
        runs = [get_run(catalog, name) for name in dict.fromkeys(run)]
        study = Study(
            catalog, runs, variants, numbers, folder=folder, val=val, device=device, say=say
        )
        if not dry_run:
            print(render_ablation(study.run(), study.training_covers, format))
            return
        missing, total_s = study.missing()
    names = [variant.name for variant in variants]
    if format == "json":
        print_json({"variants": names, "seeds": numbers, "missing": missing, "total_s": total_s})
        return
    print(f"Variants: {', '.join(names)}")
    print(f"{missing} of {len(names) * seeds} models to train: about {format_duration(total_s)}")
