"""Registering an image, and verifying a photo of it."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import typer

from lab.cli.options import DEFAULT_LAB, JsonOption, LabOption, print_json, say

_WEAK = "is too blank or simple to bind: unrelated pictures can match its key"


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
    image: Annotated[
        Path, typer.Argument(metavar="IMAGE", help="An image, or a folder. It is never changed.")
    ],
    key: Annotated[Path, typer.Option(metavar="FILE", help="The key file to write.")],
    text: Annotated[
        str | None, typer.Option(help="Up to 32 bytes that a matching photo gives back.")
    ] = None,
    method: Annotated[str, typer.Option(help="A method's name or weights file.")] = "wide",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing key file.")] = False,
    lab: LabOption = DEFAULT_LAB,
    json: JsonOption = False,
) -> None:
    """Write a key file that recognises photos of an image, or of any image in a folder."""
    from lab.errors import LabError

    if key.exists() and not force:
        raise LabError(f"{key} exists. Choose another --key, or replace it with --force.")

    _load_torch()
    from lab.keys.registering import register_images
    from lab.keys.weights import wide_model_of
    from lab.methods import load_method
    from nimark import NimarkError
    from nimark.key_file import read_key_file, write_key_file

    if key.exists():
        try:
            read_key_file(key)
        except NimarkError as error:
            raise LabError(
                f"--force replaces only a key file, and {key} is none. Choose another --key."
            ) from error
    chosen = load_method(method, lab, "cpu")
    file = register_images(image, chosen, text)
    write_key_file(key, file, replace=force)
    weak = [each.image for each in file.keys if each.weak]
    warnings = [f"{name!r} {_WEAK}." for name in weak]
    if wide_model_of(chosen):
        warnings.append(
            f"Keep {key} private: a wide key can be made to give up its text without the image."
        )
    else:
        unsure = ", and a photo may match without giving the text back" * (text is not None)
        warnings.append(f"With {chosen.name}, `verify` needs --corners{unsure}.")
    for warning in warnings:
        say(f"Warning: {warning}")
    if json:
        images = [each.image for each in file.keys]
        facts = {"key": str(key), "method": file.method, "key_hash": file.key_hash}
        print_json(facts | {"images": images, "weak": weak, "warnings": warnings})
    else:
        count = f"{len(file.keys):,} image{'s' * (len(file.keys) > 1)}"
        print(f"Registered {count} with {file.method} in {key}.")


def verify(
    photo: Annotated[Path, typer.Argument(metavar="PHOTO", help="A photo, cropped or not.")],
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
    from lab.keys.survey import survey_photo

    outline = None if corners is None else parse_corners(corners)
    data = read_file(photo)

    with ThreadPoolExecutor(1) as thread:
        survey = thread.submit(survey_photo, data, str(photo)) if outline is None else None
        _load_torch()
    from lab.keys import answer
    from lab.keys.verifying import verify_photo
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
    source = "searched" if outline is None else "whole" if outline == "whole" else "given"
    found = answer.answer(attempt, chosen, len(file.keys), source)
    if json:
        print_json(found)
    else:
        print("\n".join(answer.describe(found)))
    if attempt.match and attempt.key.weak:
        say(f"Warning: {attempt.key.image!r} {_WEAK}, so this match proves little.")
    if not attempt.match:
        if outline is None and not attempt.blank:
            say("If the picture is there, give its --corners: a search demands a closer fit.")
        if save_outline:
            say(f"{save_outline} was not written, as nothing was found.")
        raise typer.Exit(1)
