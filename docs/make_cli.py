"""Write docs/cli.md from the commands' own help: python docs/make_cli.py"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, get_args, get_origin

import typer

from lab.cli import build_app

PAGE = Path(__file__).with_name("cli.md")
INTRODUCTION = """\
<!-- Generated from the commands' help by `python docs/make_cli.py`. -->
# Commands

`nimark-lab COMMAND --help` prints the same, and `nimark-lab --version` prints the version.

With `--json`, standard output is one JSON value. Progress and warnings go to standard error.

| Exit status | Meaning |
|---|---|
| 0 | Done. |
| 1 | The answer is no: no match, a shot failed, a check failed, or the run was stopped. |
| 2 | Bad input. The message names the file, the place and the cure. |
"""
SHARED_FROM = 3  # An option that so many commands share is described once.


def render() -> str:
    commands = list(_commands(typer.main.get_command(build_app())))
    uses = Counter(_row(option) for *_, command in commands for option in command.params)
    shared = [row for row, count in uses.items() if count >= SHARED_FROM and "`--" in row[:5]]
    parts = [INTRODUCTION, "## Options of several commands\n", _table(shared)]
    for panel, group in groupby(commands, lambda each: each[0]):
        parts.append(f"## {panel}\n")
        for _, name, command in group:
            own = [_row(each) for each in command.params if _row(each) not in shared]
            also = [f"`{each.opts[0]}`" for each in command.params if _row(each) in shared]
            arguments = [_label(each) for each in command.params if _is_argument(each)]
            usage = " ".join(["nimark-lab", name, *arguments])
            parts.append(f"### {name}\n\n    {usage}\n\n{command.help}\n")
            parts += [_table(own)] if own else []
            parts += [f"Also takes {', '.join(also)}.\n"] if also else []
    return "\n".join(parts)


def _commands(group: Any, panel: str = "", prefix: str = "") -> Iterator[tuple[str, str, Any]]:
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, command.rich_help_panel, f"{name} ")
        else:
            yield panel or command.rich_help_panel, prefix + name, command


def _is_argument(parameter: Any) -> bool:
    return parameter.param_type_name == "argument"


def _value_type(parameter: Any) -> Any:
    annotation = parameter.type_descriptor.annotation
    return get_args(annotation)[0] if get_origin(annotation) is list else annotation


def _label(parameter: Any) -> str:
    if _is_argument(parameter):
        name = (parameter.metavar or parameter.name.upper()).strip("[]")
        return name if parameter.required else f"[{name}]"
    flags = " / ".join([*parameter.opts, *parameter.secondary_opts])
    kind = {float: "NUMBER", int: "N", Path: "PATH"}.get(_value_type(parameter))
    return flags if parameter.is_flag else f"{flags} {parameter.metavar or kind or 'TEXT'}"


def _row(parameter: Any) -> str:
    if not parameter.help:
        raise ValueError(f"{parameter.opts[0]} has no help text. Give it one.")
    words = [parameter.help]
    if choices := get_args(_value_type(parameter)):
        words.append(f"One of {', '.join(f'`{choice}`' for choice in choices)}.")
    if parameter.required and not _is_argument(parameter):
        words.append("Required.")
    elif parameter.default is not None and not isinstance(parameter.default, bool):
        variable = f"`{parameter.envvar}`, else " if parameter.envvar else ""
        words += [f"Default: {variable}`{parameter.default}`."] if parameter.default != "" else []
    return f"| `{_label(parameter)}` | {' '.join(words)} |"


def _table(rows: list[str]) -> str:
    return "\n".join(["| Argument or option | Meaning |", "|---|---|", *rows, ""])


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
