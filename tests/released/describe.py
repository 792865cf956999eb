"""Describes today's product in the terms that surface.toml uses for the release."""

import inspect
from pathlib import Path
from typing import Literal, get_args, get_origin

import click
from pydantic import BaseModel


def signature(function):
    """It has neither annotations nor `self`."""
    parameters = inspect.signature(function).parameters.values()
    return inspect.Signature(
        [parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"]
    )


def commands(command, name="fltui"):
    """Each command has its flags by name, and its arguments by position."""
    arguments = [parameter for parameter in command.params if isinstance(parameter, click.Argument)]
    found = {name: {}}
    for parameter in command.params:
        names = (
            [f"argument-{arguments.index(parameter) + 1}"]
            if parameter in arguments
            else parameter.opts + parameter.secondary_opts
        )
        found[name] |= dict.fromkeys(names, _command_parameter(parameter))
    for inner_name, inner in getattr(command, "commands", {}).items():
        found |= commands(inner, f"{name} {inner_name}")
    return found


def tables(schema, name):
    """Each table of a file has its keys by name."""
    found = {name: {}}
    for key, field in schema.model_fields.items():
        types = list(_types_within(field.annotation))
        inner = [hint for hint in types if isinstance(hint, type) and issubclass(hint, BaseModel)]
        choices = [choice for hint in types if get_origin(hint) is Literal for choice in get_args(hint)]
        default = None if inner or field.is_required() else field.get_default(call_default_factory=True)
        found[name][key] = _entry(default, required=field.is_required(), choices=choices)
        for table in inner:
            found |= tables(table, f"{name}.{key}")
    return found


def fields(value, prefix=""):
    """The dotted name of every field in a JSON value. The objects in a list share their names."""
    if isinstance(value, list):
        return [name for item in value for name in fields(item, prefix)]
    if isinstance(value, dict):
        return [name for key, inner in value.items() for name in (prefix + key, *fields(inner, f"{prefix}{key}."))]
    return []


def _command_parameter(parameter):
    default = None if parameter.required else parameter.default
    return _entry(
        str(default) if isinstance(default, Path) else default,
        required=parameter.required,
        choices=list(getattr(parameter.type, "choices", ())),
        switch=getattr(parameter, "is_flag", False),
        many=parameter.multiple or parameter.nargs == -1,
    )


def _entry(default, **traits):
    return ({} if default is None else {"default": default}) | {name: value for name, value in traits.items() if value}


def _types_within(annotation):
    yield annotation
    for inner in get_args(annotation):
        yield from _types_within(inner)
