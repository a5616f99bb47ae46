"""The commands that train and evaluate models."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from lab.cli.filters import Filters, factor_filters
from lab.cli.options import (
    DEFAULT_LAB,
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    RunsArgument,
    SeenOption,
    print_json,
    say,
)


def train(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of covers.")],
    out: Annotated[
        Path, typer.Option(help="The weights file to write. Its path is then a method.")
    ] = Path("model.safetensors"),
    recipe: Annotated[
        str, typer.Option(help="paper, wide, full-size, ablation, or a TOML file.")
    ] = "paper",
    val: Annotated[
        Path | None,
        typer.Option(help="Other covers, to fix the threshold. Default: a fifth of FOLDER."),
    ] = None,
    chosen_on: Annotated[
        list[Path] | None,
        typer.Option(help="Covers on which you chose the recipe, so that tables leave them out."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the recipe's seed.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Time a few steps and estimate the whole.")
    ] = False,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a NiMark model on a folder of images. Repeat the command to resume after a kill."""
    from lab.formatting import format_duration
    from lab.training.train import estimate_training_s, read_recipe, train_to_file

    settings = read_recipe(recipe, seed)
    if dry_run:
        seconds = estimate_training_s(settings, folder, val, device, say)
        if as_json:
            print_json({"stages_s": seconds, "total_s": sum(seconds.values())})
            return
        for stage, time_s in (seconds | {"In all": sum(seconds.values())}).items():
            print(f"{stage}: about {format_duration(time_s)}")
        return
    model = train_to_file(
        settings, folder, out, val=val, chosen_on=chosen_on or (), device=device, warn=say
    )
    if model is None:
        return
    info = model.info
    rates = info.model_dump(include={"threshold", "closest_wrong", "mean_wrong", "clean_ber"})
    percent = {name: 100 * rate for name, rate in rates.items()}
    if info.clean_ber or info.false_accepts:
        say("Warning: this model misreads clean covers or accepts wrong ones. Do not rely on it.")
    if as_json:
        names = {"path": str(out), "hash": model.hash, "key_hash": model.key_hash}
        print_json(names | percent | {"wrong_pairs": info.wrong_pairs})
        return
    print(f"Wrote {out}. Give that path to --method.")
    print(f"BER on clean validation covers: {percent['clean_ber']:.2f}%")
    print(
        f"Wrong pairs: {info.wrong_pairs:,}, mean {percent['mean_wrong']:.2f}%, "
        f"closest {percent['closest_wrong']:.2f}%"
    )
    print(f"Threshold: {percent['threshold']:.2f}%, which accepts {info.false_accepts:,} of them")


HoldOutOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only test on this device; may be repeated."),
]


@factor_filters
def finetune(
    where: Filters,
    names: RunsArgument,
    name: Annotated[str, typer.Option(help="The new method's name in this lab.")],
    method: Annotated[str, typer.Option(help="The NiMark model to start from.")] = "paper",
    hold_out_display: HoldOutOption = None,
    hold_out_camera: HoldOutOption = None,
    steps: Annotated[
        int, typer.Option(min=1, max=10_000_000, help="The most training steps.")
    ] = 1500,
    seed: Annotated[int, typer.Option(help="Of the split and of the batches.")] = 0,
    photometry: Annotated[
        bool, typer.Option(help="Also try with the photometric calibrations from `calibrate`.")
    ] = True,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    json: JsonOption = False,
) -> None:
    """Train a model's restorer on captures. Old keys still work. Repeat the command to resume."""
    from captures.catalog import Catalog
    from captures.catalog.runs import get_run
    from lab.training.finetune.run import Request, finetune_in_lab
    from lab.training.finetune.split import HoldOut

    hold_out = HoldOut(hold_out_display or (), hold_out_camera or ())
    with Catalog(lab) as catalog:
        runs = [get_run(catalog, each) for each in dict.fromkeys(names)]
        request = Request(runs, method, name, where, hold_out, steps, seed, photometry)
        account = finetune_in_lab(catalog, request, device, say)
    if account and json:
        print_json(account.to_json())
    elif account:
        print(account.to_text())


def evaluate(
    covers: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of covers.")],
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method's name or weights file; may be repeated. Default: paper."),
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="`jpeg:30`, or `jpeg` for its standard strengths; may be repeated. Kinds: none, "
            "jpeg, noise, salt-pepper, blur, median, scale, rotate, crop, cutout, brightness. "
            "Default: all."
        ),
    ] = None,
    count: Annotated[int | None, typer.Option(min=1, help="Use only the first covers.")] = None,
    seed: Annotated[int, typer.Option(help="Seeds the messages and the noise.")] = 0,
    include_seen: SeenOption = False,
    format: FormatOption = "text",
    as_json: JsonOption = False,
    device: DeviceOption = "auto",
    lab: LabOption = DEFAULT_LAB,
) -> None:
    """Score methods under digital attacks: JPEG, noise, filters, geometry and brightness."""
    from lab.attacks.evaluate import evaluate_folder
    from lab.attacks.table import attack_json, attack_table
    from lab.tables import render

    evaluations = evaluate_folder(
        covers,
        method,
        attack,
        count=count,
        seed=seed,
        include_seen=include_seen,
        device=device,
        lab=lab,
    )
    if as_json:
        print_json(attack_json(evaluations))
    else:
        print(render(attack_table(evaluations), format))


@factor_filters
def fit_noise(
    where: Filters,
    names: RunsArgument,
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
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
    from lab.training.fit_noise import fit_to_file

    with Catalog(lab) as catalog:
        runs = [get_run(catalog, name) for name in dict.fromkeys(names)]
        fit = fit_to_file(
            catalog,
            runs,
            where,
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
    from lab.formatting import format_duration
    from lab.training.ablation.study import Study
    from lab.training.ablation.tables import render_ablation
    from lab.training.ablation.variants import list_variants
    from lab.training.train import read_recipe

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
