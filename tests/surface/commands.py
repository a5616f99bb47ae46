"""The commands, with their arguments and flags."""

import enum
import typing
from unittest import mock

import typer

from lab.cli import main


def commands():
    """{"command", "command --flag" or "command argument N": its traits}."""
    with mock.patch.object(typer.Typer, "__call__", autospec=True) as call:
        main([])
    return dict(_walk("nimark-lab", typer.main.get_command(call.call_args.args[0])))


def what_broke(released, now):
    """Why a command, argument or flag no longer has its released traits, or None if it does."""
    if now is None:
        return "is gone"
    lost = set(released.split("; ")) - set(now.split("; ")) - {"required"}
    if "required" in now.split("; ") and "required" not in released.split("; "):
        return "has become required"
    return f"was `{released}`, and is `{now}`" if lost else None


def _walk(name, command):
    yield name, "command"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    hints = typing.get_type_hints(command.callback) if command.params else {}
    for parameter in command.params:
        traits = _traits(parameter, hints[parameter.name])
        if parameter in arguments:
            yield f"{name} argument {arguments.index(parameter) + 1}", traits
        else:
            for flag in (*parameter.opts, *parameter.secondary_opts):
                yield f"{name} {flag}", traits
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _walk(f"{name} {child_name}", child)


def _values(hint):
    """The choices, or else the kind of value."""
    if typing.get_origin(hint) is typing.Literal:
        return list(typing.get_args(hint))
    if inner := typing.get_args(hint):
        return _values(inner[0])
    if issubclass(hint, enum.Enum):
        return [member.value for member in hint]
    return [{bool: "no value", int: "an integer", float: "a number"}.get(hint, "text")]


def _traits(parameter, hint):
    traits = [f"takes {value}" for value in _values(hint)]
    if parameter.multiple or parameter.nargs == -1:
        traits.append("repeats")
    if parameter.envvar:
        traits.append(f"or ${parameter.envvar}")
    traits.append("required" if parameter.required else f"default {parameter.default}")
    return "; ".join(traits)
