"""The options that choose shots. Each may be repeated."""

from typing import Annotated

import typer

_PANEL = "Choosing shots (each may be repeated)"

ShotOption = Annotated[list[int] | None, typer.Option(help="A shot's id.", rich_help_panel=_PANEL)]
CaptureOption = Annotated[
    list[int] | None, typer.Option(help="The id of a shot's capture.", rich_help_panel=_PANEL)
]
NameOption = Annotated[list[str] | None, typer.Option(metavar="NAME", rich_help_panel=_PANEL)]
AngleOption = Annotated[list[float] | None, typer.Option(metavar="DEGREES", rich_help_panel=_PANEL)]
DistanceOption = Annotated[list[float] | None, typer.Option(metavar="CM", rich_help_panel=_PANEL)]
