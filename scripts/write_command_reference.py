"""Writes docs/reference/commands.md from the commands' help. A test checks that the page is current."""

import inspect
from pathlib import Path

import click
import typer

from fltui.cli.app import app
from fltui.cli.catalogue import COMMANDS

PAGE = Path(__file__).parents[1] / "docs/reference/commands.md"
_OPENING = """\
# Commands

This page lists every command. In a terminal, `fltui -h` lists them too,
`fltui run -h` explains one, and `fltui --version` shows the version.

<!-- Do not edit this page. Edit the command's help in fltui/cli, and run scripts/write_command_reference.py. -->"""
_FLTUI = typer.main.get_command(app)


def find(name: str) -> click.Command:
    command = _FLTUI
    for word in name.split():
        assert isinstance(command, click.Group)
        command = command.commands[word]
    return command


def spelling(parameter: click.Parameter, context: click.Context) -> str:
    if not isinstance(parameter, click.Option):
        return parameter.make_metavar(context).partition(":{")[0]  # The choices are listed in its meaning.
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    if parameter.is_flag:
        return names
    value = parameter.metavar or parameter.type.name.upper()
    return f"{names} {value.replace('|', ' or ')}"  # A bar would end the table's cell.


def meaning(parameter: click.Parameter) -> str:
    sentences = [getattr(parameter, "help", None) or ""]
    if isinstance(parameter.type, click.Choice):
        sentences.append(f"One of {', '.join(f'`{choice}`' for choice in parameter.type.choices)}.")
    default = parameter.default
    if isinstance(default, str | int | float | Path) and not isinstance(default, bool):
        sentences.append(f"The default is `{default}`.")
    # Markdown would take a pattern's stars for emphasis.
    return " ".join(sentences).strip().replace("|", "\\|").replace("*", "\\*")


def section(name: str) -> str:
    command = find(name)
    context = click.Context(command)
    examples = "\n".join(COMMANDS[name].examples)
    parts = [f"### fltui {name}", inspect.cleandoc(command.help or ""), f"```sh\n{examples}\n```"]
    shown = [parameter for parameter in command.params if not getattr(parameter, "hidden", False)]
    if shown:
        rows = [f"| `{spelling(parameter, context)}` | {meaning(parameter)} |" for parameter in shown]
        parts.append("\n".join(["| Argument or option | Meaning |", "|---|---|", *rows]))
    return "\n\n".join(parts)


def page() -> str:
    jobs: dict[str, list[str]] = {}
    for name, command in COMMANDS.items():
        jobs.setdefault(command.job, []).append(name)
    contents = ["| Job | Commands |", "|---|---|"]
    sections = []
    for job, names in jobs.items():
        links = [f"[{name}](#fltui-{name})" for name in names if " " not in name]
        contents.append(f"| {job} | {', '.join(links)} |")
        sections += [f"## {job}", *map(section, names)]
    return "\n\n".join([_OPENING, "\n".join(contents), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
