"""The commands `register` and `verify`."""

import atexit
import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from lab.cli.options import JsonOption, LabOption
from lab.cli.output import print_result, say
from lab.default_folder import DEFAULT_LAB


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
    from lab.keys.register import register

    source = context.get_parameter_source("method")
    named = method if source and source.name == "COMMANDLINE" else None
    _print(register(image, key, text=text, method=named, add=add, force=force, lab=lab), json)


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
    from lab.keys.result import Verification
    from lab.keys.verify import verify

    result = verify(photo, key, corners=corners, method=method, save_outline=save_outline, lab=lab)
    _print(result, json)
    if isinstance(result, Verification) and result.hint:
        say(result.hint)
    if save_outline and not result.match:
        say(f"{save_outline} was not written, as nothing was found.")
    raise typer.Exit(result.exit_status)


def _print(result: Any, as_json: bool) -> None:
    print_result(result, as_json)
    # Without this, the garbage collector scans torch's objects at exit, which takes a second.
    atexit.register(gc.freeze)
