"""Writes docs/reference/library.md from the library's signatures and docstrings. A test checks that it is current."""

import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import fltui_core
from fltui_core.testing import check_algorithm

PAGE = Path(__file__).parents[1] / "docs/reference/library.md"
_RUN_METHODS = ("summary", "table", "series", "caveats")
_LONGEST_SIGNATURE = 80

# The page that says more about a name.
_MORE = {
    "run_scenario": "[notebooks](../guides/notebooks.md)",
    "advise": "[the advice](../guides/advise.md#from-a-program)",
    "compare": "[comparisons](reports.md#from-python)",
    "write_report": "[reports](reports.md)",
    "load_federated": "[datasets](data.md#in-python)",
    "load_scenario": "[scenarios](scenario.md)",
    "predict": "[using a model](../guides/using-a-model.md)",
    "export_onnx": "[ONNX files](../guides/using-a-model.md#onnx)",
    "check_algorithm": "[testing a method](../guides/debugging.md#testing-a-method)",
    "summary": "[its fields](runs.md#json)",
    "table": "[the tables](runs.md#tables)",
    "series": "[the metrics](tasks.md#the-metrics-table)",
    "Algorithm": "[your own algorithm](../guides/own-algorithms.md)",
    "FedAvg": "[your own algorithm](../guides/own-algorithms.md)",
    "WidthAlgorithm": "[your own algorithm](../guides/own-algorithms.md)",
    "MaskedMean": "[your own algorithm](../guides/own-algorithms.md)",
    "RoundPolicy": "[your own algorithm](../guides/own-algorithms.md)",
    "Assignment": "[assignments](assignments.md)",
    "Reply": "[what `merge` learns](assignments.md#what-merge-learns)",
    "Pace": "[predicting a cost](assignments.md#predicting-a-cost)",
    "Selection": "[selections](adapting.md)",
}

_TEMPLATE = """\
# The library

You can run scenarios and read their results from Python.
In a notebook, a run, a list of runs and a comparison each display as a table.

<!-- Do not edit this page. Edit the docstrings, and run scripts/write_library_reference.py. -->

```python
import pandas as pd

import fltui_core

runs = fltui_core.run_scenario("demo", {{"rounds": 3, "sweep.seed": [0, 1]}})
rounds = pd.DataFrame({{"run_id": run.id}} | row for run in runs for row in run.table("rounds"))
print(rounds.groupby("round")["accuracy"].mean())
```

## Functions

{functions}

## Runs

A `Run` has the attributes `id` and `path`, and these methods.

{methods}

## Classes

Import these from `fltui_core`. An `InputError` is a kind of `FltuiError`.

| Class | Is |
|---|---|
{classes}

What runs on a board comes from the package `fltui_trainer`: [`Trainer`, `Job` and `Update`](trainer.md),
[`Codec`](codecs.md), and [`Task` with the built-in tasks](tasks.md#your-own-task).

## What keeps working

The names on this page keep working in later releases. So do the longer import paths
`fltui_core.analysis.comparison.compare`, `fltui_core.analysis.report.write_report`,
`fltui_core.data.federated.load_federated` and `fltui_core.scenario.data.DataSettings`.
Anything else in `fltui_core` may change.
"""


def call(prefix: str, function: Callable[..., Any]) -> str:
    """Returns the signature without its types, many of which are not public names."""
    parameters = inspect.signature(function).parameters.values()
    untyped = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    arguments = str(inspect.Signature(untyped)).replace("'", '"')
    name = f"{prefix}.{function.__name__}"
    if len(name + arguments) > _LONGEST_SIGNATURE:
        arguments = "(\n    " + arguments[1:-1].replace(", ", ",\n    ") + ",\n)"
    return name + arguments


def see_also(name: str) -> str:
    return f" See {_MORE[name]}." if name in _MORE else ""


def section(prefix: str, function: Callable[..., Any]) -> str:
    name = function.__name__
    return f"### {name}\n\n```python\n{call(prefix, function)}\n```\n\n{inspect.getdoc(function)}{see_also(name)}"


def row(cls: type) -> str:
    assert cls.__doc__, f"{cls.__name__} needs a docstring."
    first_sentence = re.split(r"(?<=\.)\s", cls.__doc__)[0]
    return f"| `{cls.__name__}` | {first_sentence}{see_also(cls.__name__)} |"


def page() -> str:
    public = [getattr(fltui_core, name) for name in fltui_core.__all__]
    functions = [section("fltui_core", each) for each in public if not inspect.isclass(each)]
    functions.append(section("fltui_core.testing", check_algorithm))
    return _TEMPLATE.format(
        functions="\n\n".join(functions),
        methods="\n\n".join(section("run", getattr(fltui_core.Run, name)) for name in _RUN_METHODS),
        classes="\n".join(row(each) for each in public if inspect.isclass(each) and each is not fltui_core.Run),
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
