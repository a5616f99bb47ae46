"""The public Python names, each with a one-line description that later code must still fit."""

import ast
import importlib
import inspect
import pkgutil
import typing

PACKAGES = ("lab", "nimark", "captures", "rigs")

# What the manual and the examples offer beside the names in each module's `__all__`.
DOCUMENTED = (
    "captures.fingerprint:fingerprint",
    "lab.cli:main",
    "rigs.pose:Pose",
    "rigs.protocols:Camera",
    "rigs.protocols:Display",
    "rigs.protocols:Stage",
    "rigs.virtual.covers:builtin_cover",
    "rigs.virtual.optics:photograph",
    "rigs.virtual.optics:project",
)
SPECIAL_METHODS = ("__call__", "__enter__", "__exit__", "__getitem__", "__iter__", "__len__")


def public_names():
    """{"module:name" or "module:Class.member": its description}."""
    found, described = {}, {}
    for name in sorted({*DOCUMENTED, *_exported()}, key=lambda name: (name.count("."), name)):
        value = pkgutil.resolve_name(name)
        if not inspect.isclass(value):
            found[name] = _describe(value)
        elif value in described:
            found[name] = f"same as {described[value]}"
        else:
            described[value] = name
            found[name] = _describe(value)
            found |= {f"{name}.{member}": text for member, text in _members(value).items()}
    return found


def what_broke(name, released):
    """Why the name no longer fits its released description, or None if it does."""
    try:
        now = _look_up(name)
    except (ImportError, AttributeError, KeyError):
        return "is gone"
    if released.startswith("same as "):
        same = pkgutil.resolve_name(name) is pkgutil.resolve_name(released.split()[-1])
        return None if same else f"is no longer the {released}"
    return None if _fits(released, now) else f"was `{released}`, and is `{now}`"


def _exported():
    for package in map(importlib.import_module, PACKAGES):
        inside = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        for name in (package.__name__, *(module.name for module in inside)):
            if not name.endswith("__main__"):
                exported = getattr(importlib.import_module(name), "__all__", ())
                yield from (f"{name}:{each}" for each in exported)


def _look_up(name):
    module, _, path = name.partition(":")
    top, _, member = path.partition(".")
    value = getattr(importlib.import_module(module), top)
    return _members(value)[member] if member else _describe(value)


def _is_ours(cls):
    return cls.__module__.partition(".")[0] in PACKAGES


def _is_function(value):
    return inspect.ismethod(value) or (
        callable(value) and inspect.isfunction(inspect.unwrap(value))
    )


def _members(cls):
    members = {}
    for base in filter(_is_ours, reversed(cls.__mro__)):
        members |= dict.fromkeys(inspect.get_annotations(base), "value")
        for name in vars(base):
            value = getattr(cls, name, None)
            members[name] = _describe(value) if _is_function(value) else "value"
    return {
        name: text
        for name, text in members.items()
        if name in SPECIAL_METHODS or not name.startswith(("_", "model_", "test_"))
    }


def _describe(value):
    if not inspect.isclass(value):
        return f"function {_signature(value)}" if _is_function(value) else "value"
    if issubclass(value, BaseException):
        return "exception " + " ".join(base.__name__ for base in value.__mro__[1:-2])
    if typing.Protocol in value.__bases__:
        return "protocol " + " ".join(sorted(_members(value)))
    return f"class {_signature(value)}" if _is_ours(value) else "value"


def _signature(function):
    """Without annotations. A default that is no plain constant is written as `...`."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if default is not parameter.empty and not _is_constant(default):
            default = ...
        parameters.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(parameters)).replace("=Ellipsis", "=...")


def _is_constant(value):
    if type(value) is tuple:
        return all(map(_is_constant, value))
    return value is None or type(value) in (bool, int, float, str)


def _fits(released, now):
    (kind, _, old), (new_kind, _, new) = released.partition(" "), now.partition(" ")
    if kind == "value":
        return True
    if kind != new_kind:
        return False
    if kind == "exception":
        return set(old.split()) <= set(new.split())
    if kind == "protocol":
        return old == new  # a new member would be missing from every plug-in
    return _takes_every_call(old, new)


def _takes_every_call(old_signature, new_signature):
    old_order, old = _parameters(old_signature)
    new_order, new = _parameters(new_signature)
    kept = all(name in new and default in (None, new[name]) for name, default in old.items())
    optional = all(new[name] is not None for name in new.keys() - old.keys())
    return kept and optional and new_order[: len(old_order)] == old_order


def _parameters(signature):
    """The names that a position can fill, and each parameter's default as source text or None."""
    args = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [*args.posonlyargs, *args.args]
    defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
    found = {
        each.arg: default and ast.unparse(default)
        for each, default in zip([*positional, *args.kwonlyargs], defaults, strict=True)
    }
    rest = {"*": args.vararg, "**": args.kwarg}
    return [each.arg for each in positional], found | {key: "..." for key in rest if rest[key]}
