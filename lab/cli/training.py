"""The command that trains a NiMark model."""

from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DeviceOption, JsonOption, print_json, say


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
    from lab.progress import format_duration
    from lab.training import estimate_training_s, read_recipe, train_to_file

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
