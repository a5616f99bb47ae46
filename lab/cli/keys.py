"""Registering images, and verifying photos of them."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, Any

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json, say
from lab.errors import LabError


def _load_torch() -> None:
    """Without the collector walking its many objects, now and at exit, which takes a second."""
    if "torch" not in sys.modules:
        gc.disable()
        try:
            import torch  # noqa: F401
        finally:
            gc.freeze()
            gc.enable()


def register(
    context: typer.Context,
    image: Annotated[
        Path, typer.Argument(metavar="IMAGE", help="An image, or a folder. It is never changed.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The key file to write.")],
    text: Annotated[
        str | None, typer.Option(help="Up to 32 bytes that a matching photo gives back.")
    ] = None,
    method: Annotated[
        str, typer.Option(help="A method's name or weights file. With --add: the key file's own.")
    ] = "wide",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing key file.")] = False,
    add: Annotated[
        bool, typer.Option("--add", help="Add to the key file, and keep its keys.")
    ] = False,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Write a key file that recognises photos of an image, or of any image in a folder."""
    if add and force:
        raise LabError("--add keeps the file's keys, and --force replaces them. Choose one.")
    if key.exists() and not (force or add):
        raise LabError(
            f"{key} exists. Add to it with --add, replace it with --force, or choose another --key."
        )

    _load_torch()
    from lab.keys.key_files import add_to_key_file, create_key_file

    source = context.get_parameter_source("method")
    named = method if source and source.name == "COMMANDLINE" else None
    if add and key.exists():
        done = add_to_key_file(key, image, text, named, lab)
    else:
        done = create_key_file(key, image, text, method, lab, replace=force)
    for warning in done.warnings:
        say(f"Warning: {warning}")
    if json:
        facts = {"key": str(key), "method": done.file.method, "key_hash": done.file.key_hash}
        names = {"images": done.images, "weak": done.weak}
        print_json(facts | names | {"keys": len(done.file.keys), "warnings": done.warnings})
    else:
        count = f"{len(done.images):,} {'image' if len(done.images) == 1 else 'images'}"
        total = f", which holds {len(done.file.keys):,}" if add else ""
        print(f"Registered {count} with {done.file.method} in {key}{total}.")


def verify(
    photo: Annotated[
        Path, typer.Argument(metavar="PHOTO", help="A photo, cropped or not, or a folder of them.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="A key file from `register`.")],
    corners: Annotated[
        str | None,
        typer.Option(
            help='"x y x y x y x y", clockwise from the picture\'s top left, or `whole`. '
            "Default: search the photo, which needs a wide key."
        ),
    ] = None,
    save_outline: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Save a match's outline: drawn (.png, .jpg) or as .json or .txt."
        ),
    ] = None,
    method: Annotated[
        str | None,
        typer.Option(help="Other weights that fit the key, such as a fine-tuned model."),
    ] = None,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Say whether a photo shows a registered image, and read its text. Exits with 1 if not."""
    from captures.corners import parse_corners
    from captures.photo import read_file
    from lab.keys.candidates import survey_photo

    outline = None if corners is None else parse_corners(corners)
    if photo.is_dir():
        if save_outline:
            raise LabError("--save-outline takes one photo. For a folder, --json has the corners.")
        _load_torch()
        from lab.keys.folders import verify_folder

        raise typer.Exit(_print_folder(verify_folder(photo, key, outline, method, lab), json))
    data = read_file(photo)

    with ThreadPoolExecutor(1) as thread:
        survey = thread.submit(survey_photo, data, str(photo)) if outline is None else None
        _load_torch()
    from lab.keys import result as answer
    from lab.keys.verify import verify_photo
    from lab.keys.weights import method_for
    from nimark.key_file import read_key_file

    if save_outline:
        answer.check_outline_path(save_outline)
    file = read_key_file(key)
    chosen = method_for(file, key, method, lab)
    attempt = verify_photo(
        data, str(photo), file.keys, chosen, outline, survey.result() if survey else None
    )
    if save_outline and attempt.match:
        answer.save_outline(save_outline, attempt.corners, data, str(photo))
    found = answer.answer(attempt, chosen, len(file.keys), outline)
    if json:
        print_json(found)
    else:
        print("\n".join(answer.describe(found)))
    for warning in found["warnings"]:
        say(f"Warning: {warning}")
    if not attempt.match:
        if outline is None and not (attempt.blank or attempt.bits_match):
            say("If the picture is there, give its --corners: a search demands a closer fit.")
        if save_outline:
            say(f"{save_outline} was not written, as nothing was found.")
        raise typer.Exit(1)


def _print_folder(found: dict[str, Any], json: bool) -> int:
    """Print the results for a folder, and return the exit status."""
    from lab.keys.folders import describe_folder

    if json:
        print_json(found)
    else:
        print("\n".join(describe_folder(found)))
    for each in found["photos"]:
        for warning in each["warnings"]:
            say(f"Warning: {each['photo']}: {warning}")
    for problem in found["problems"]:
        say(f"Error: {problem}")
    return 2 if found["problems"] else 0 if found["match"] else 1
