"""The commands that train and evaluate models."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from lab.cli.filters import Filters, factor_filters
from lab.cli.options import (
    DeviceOption,
    FormatOption,
    JsonOption,
    LabOption,
    RunsArgument,
    SeenOption,
    open_lab,
)
from lab.cli.output import print_json, print_result
from lab.default_folder import DEFAULT_LAB

if TYPE_CHECKING:
    from captures.catalog import Catalog, Run
    from lab.training.output import Output

ValOption = Annotated[
    Path | None,
    typer.Option(help="Other covers, to set the threshold. Default: a fifth of FOLDER."),
]
RecipeOption = Annotated[
    str, typer.Option(help="paper, wide, full-size, ablation, or a TOML file.")
]
EstimateOption = Annotated[
    bool, typer.Option("--dry-run", help="Time a few steps, and estimate the time needed.")
]
HoldOutOption = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only test on this device; may be repeated."),
]


@contextmanager
def _open_runs(lab: Path, names: Sequence[str]) -> Iterator[tuple["Catalog", list["Run"]]]:
    from captures.catalog import Catalog, get_run

    with Catalog(lab) as catalog:
        yield catalog, [get_run(catalog, name) for name in dict.fromkeys(names)]


def _print(output: "Output | None", as_json: bool) -> None:
    # The extra processes of torchrun have no output.
    if output and as_json:
        print_json(output.data)
    elif output:
        print(output.text)


def train(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of covers.")],
    out: Annotated[
        Path, typer.Option(help="The weights file to write. Its path is then a method.")
    ] = Path("model.safetensors"),
    recipe: Annotated[
        str,
        typer.Option(
            help="paper, wide, full-size or ablation for NiMark; pimog, srwss, s2r, stegastamp, "
            "ssds-style, pimog-short or srwss-short for an embedding network; or a TOML file."
        ),
    ] = "paper",
    val: ValOption = None,
    chosen_on: Annotated[
        list[Path] | None,
        typer.Option(help="Covers on which you chose the recipe, so that tables leave them out."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Replaces the recipe's seed.")] = None,
    dry_run: EstimateOption = False,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a model on a folder of images. Repeat the command to resume after a kill."""
    from lab.training.recipes import read_recipe
    from lab.training.train import estimate_training, train_to_file

    settings = read_recipe(recipe, seed)
    if dry_run:
        _print(estimate_training(settings, folder, val, device), as_json)
    else:
        _print(train_to_file(settings, folder, out, val, chosen_on or (), device), as_json)


def add_model(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="The authors' .pth file, or StegaStamp's .onnx.")
    ],
    network: Annotated[
        Literal["pimog", "srwss", "s2r", "stegastamp"], typer.Option(help="The file's network.")
    ],
    name: Annotated[str, typer.Option(help="The new method's name in this lab.")],
    lab: LabOption = DEFAULT_LAB,
    as_json: JsonOption = False,
) -> None:
    """Add the published weights of an embedding network to the lab, as a method."""
    from lab.training.add_model import add_published

    _print(add_published(lab, file, network, name), as_json)


@factor_filters
def finetune(
    context: typer.Context,
    where: Filters,
    names: RunsArgument,
    name: Annotated[str, typer.Option(help="The new method's name in this lab.")],
    method: Annotated[
        str, typer.Option(help="The NiMark model or embedding network to start from.")
    ] = "paper",
    hold_out_display: HoldOutOption = None,
    hold_out_camera: HoldOutOption = None,
    steps: Annotated[
        int,
        typer.Option(
            min=1,
            max=10_000_000,
            help="The most training steps. The default is 1,500 for NiMark on a few hundred "
            "photos, and grows with the photos and the device.",
            show_default=False,
        ),
    ] = 1500,
    minutes: Annotated[
        float | None, typer.Option(help="Train for this long. Reading and testing take extra time.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the split and the batches.")] = 0,
    photometry: Annotated[
        bool, typer.Option(help="Use the photometric calibrations if they win a short trial.")
    ] = True,
    lab: LabOption = DEFAULT_LAB,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Train a restorer or a decoder on captures. Keys and marks stay valid. Repeat to resume."""
    source = context.get_parameter_source("steps")
    with open_lab(lab, device) as opened:
        report = opened.finetune(
            names,
            name=name,
            method=method,
            where=where,
            hold_out_display=hold_out_display or (),
            hold_out_camera=hold_out_camera or (),
            steps=None if source and source.name == "DEFAULT" else steps,
            minutes=minutes,
            seed=seed,
            photometry=photometry,
        )
    if report:
        print_result(report, as_json)


def evaluate(
    covers: Annotated[Path, typer.Argument(metavar="FOLDER", help="A folder of covers.")],
    method: Annotated[
        list[str] | None,
        typer.Option(help="A method's name or weights file; may be repeated. Default: paper."),
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(
            help="`jpeg:30`, or `jpeg` for its standard strengths; may be repeated. Default: none, "
            "jpeg, noise, salt-pepper, blur, median, scale, rotate, crop, cutout, brightness. "
            "Further kinds: webp, resize, grey, cover, corner-error."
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
        int, typer.Option(min=1, max=5000, help="Use a seeded sample of at most this many.")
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
    from lab.data.selection import parse_selection
    from lab.training.fit_noise import fit_to_file

    selection = parse_selection(where)
    with _open_runs(lab, names) as (catalog, runs):
        _print(fit_to_file(catalog, runs, selection, out, count, int(size_px), device), as_json)


def ablate(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="Covers to train on.")],
    run: Annotated[list[str], typer.Option(help="A run to score on; may be repeated.")],
    recipe: RecipeOption = "ablation",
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
    val: ValOption = None,
    dry_run: EstimateOption = False,
    format: FormatOption = "text",
    device: DeviceOption = "auto",
    lab: LabOption = DEFAULT_LAB,
    as_json: JsonOption = False,
) -> None:
    """Train a recipe's variants, and print the paper's Tables 4 and 5. Repeat it to resume."""
    from lab.training.ablation.study import Ablation
    from lab.training.ablation.variants import list_variants
    from lab.training.recipes import read_nimark_recipe

    variants = list_variants(read_nimark_recipe(recipe), noise or (), only or ())
    with _open_runs(lab, run) as (catalog, runs):
        ablation = Ablation(catalog, runs, variants, seeds, folder, val, device)
        output = ablation.estimate() if dry_run else ablation.run(format)
    _print(output, as_json or format == "json")
