"""Lists every command with its job and its examples, in the order of `fltui --help`."""

from typing import NamedTuple

START = "Get started"
TRAIN = "Plan and train"
WATCH = "Watch and manage runs"
RESULTS = "Use the results"
DEVICES = "Look after devices"


class Command(NamedTuple):
    job: str  # the heading that it is listed under
    function: str | None  # its module in this package and its function, unless it has subcommands
    examples: list[str]


# A name of two words is a subcommand, and follows its parent.
COMMANDS = {
    "demo": Command(START, "run:demo", ["fltui demo"]),
    "init": Command(START, "init:init", ["fltui init", "fltui init my-study"]),
    "schema": Command(START, "init:schema", ["fltui schema scenario > scenario.schema.json"]),
    "data": Command(START, None, ["fltui data list", "fltui data fetch cifar10"]),
    "data list": Command(START, "data:list_datasets", ["fltui data list"]),
    "data fetch": Command(START, "data:fetch_datasets", ["fltui data fetch mnist cifar10"]),
    "data survey": Command(START, "devices:survey", ["fltui data survey --devices pi4"]),
    "plan": Command(TRAIN, "plan:plan", ["fltui plan demo", "fltui plan study.toml --set rounds=50"]),
    "pool": Command(TRAIN, "pool:pool", ["fltui pool study.toml --algorithm fjord --estimate"]),
    "run": Command(
        TRAIN,
        "run:run",
        ["fltui run demo --set algorithm.name=fedprox", "fltui run study.toml --devices pi4:8,nano:2 --detach"],
    ),
    "advise": Command(TRAIN, "advise:advise", ["fltui advise study.toml --within 10min"]),
    "resume": Command(TRAIN, "run:resume", ["fltui resume latest", "fltui resume demo --rounds 100"]),
    "dashboard": Command(WATCH, "dashboard:dashboard", ["fltui dashboard", "fltui dashboard demo --read-only"]),
    "runs": Command(
        WATCH,
        "run_list:runs",
        ["fltui runs --last 10", "fltui runs --algorithm fedprox --since 2d", "fltui runs --status damaged"],
    ),
    "show": Command(WATCH, "runs:show", ["fltui show", "fltui show demo --metric f1"]),
    "logs": Command(WATCH, "runs:logs", ["fltui logs --follow", "fltui logs demo"]),
    "stop": Command(WATCH, "stop_and_remove:stop", ["fltui stop latest", "fltui stop demo"]),
    "rm": Command(WATCH, "stop_and_remove:rm", ["fltui rm 20260101-120000-3fa2"]),
    "compare": Command(
        RESULTS,
        "reports:compare",
        ["fltui compare", "fltui compare first second --target 90%", "fltui compare study --by train.lr"],
    ),
    "report": Command(RESULTS, "reports:report", ["fltui report", "fltui report study --style paper --out paper"]),
    "export": Command(
        RESULTS,
        "export:export",
        [
            "fltui export --table clients > clients.csv",
            "fltui export demo --model model.onnx",
            "fltui export study --bundle study.zip",
        ],
    ),
    "predict": Command(
        RESULTS, "predict:predict", ["fltui predict new.csv > predictions.csv", "fltui predict rooms new.csv --last"]
    ),
    "devices": Command(DEVICES, None, ["fltui devices", "fltui devices --devices 'pi4-*'"]),
    "devices add": Command(
        DEVICES,
        "inventory:add",
        ["fltui devices add pi4-01 --host pi4-01.local --user pi", "fltui devices add 'pi4-*'"],
    ),
    "devices remove": Command(DEVICES, "inventory:remove", ["fltui devices remove pi4-01"]),
    "doctor": Command(DEVICES, "devices:doctor", ["fltui doctor --write-types", "fltui doctor --devices nano"]),
    "deploy": Command(DEVICES, "devices:deploy", ["fltui deploy", "fltui deploy --scenario study.toml"]),
    "profile": Command(DEVICES, "devices:profile", ["fltui profile --devices pi4:1,nano:1"]),
    "exec": Command(DEVICES, "devices:execute", ["fltui exec -- uptime", "fltui exec --devices pi4 -- df -h"]),
    "clean": Command(DEVICES, "devices:clean", ["fltui clean --devices pi4-01"]),
}
