"""The options that choose shots: one for each factor, and --shot, --capture and --cover."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from captures.factors import FACTORS

Command = Callable[..., None]
Filters = dict[str, list[Any]]

# Each option's type, and what its value is.
_OF_FACTORS: dict[str, tuple[Any, str]] = {
    name: (list[float], f"{name} ({factor.unit})") if factor.unit else (list[str], name)
    for name, factor in FACTORS.items()
}
_OF_SHOTS = {
    "shot": (list[int], "shot, by its id"),
    "capture": (list[int], "capture, by its id"),
    "cover": (list[str], "cover, by its file name"),
}


def factor_filters(command: Command) -> Command:
    """Replace a command's parameter `where` by an option for each factor."""
    return _with_options(command, _OF_FACTORS)


def shot_filters(command: Command) -> Command:
    """As `factor_filters`, and add the options that name single shots."""
    return _with_options(command, _OF_SHOTS | _OF_FACTORS)


def _with_options(command: Command, options: Mapping[str, tuple[Any, str]]) -> Command:
    @functools.wraps(command)
    def filtered(**arguments: Any) -> None:
        where = {name: values for name in options if (values := arguments.pop(name))}
        command(where=where, **arguments)

    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "where"]
    for name, (kind, what) in options.items():
        option = typer.Option(
            help=f"Only this {what}; may be repeated.", rich_help_panel="Choosing shots"
        )
        annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, keyword, default=None, annotation=annotation))
    filtered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    filtered.__annotations__ = {each.name: each.annotation for each in parameters}
    return filtered
