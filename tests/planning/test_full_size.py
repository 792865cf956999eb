"""Every shipped scenario plans on made-up data of its dataset's real size."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fltui_core.data.last_loaded import LastLoaded
from fltui_core.launch.programs import make_plan
from fltui_core.scenario.shipped import shipped_scenarios
from fltui_core.studies.study import load_study
from tests.support.datasets import write_dataset
from tests.support.sounds import write_tone

pytestmark = [pytest.mark.slow, pytest.mark.long]

REAL_SIZES = {
    "mnist": {"train": 60_000, "test": 10_000},
    "fashion-mnist": {"train": 60_000, "test": 10_000},
    "cifar10": {"train": 50_000, "test": 10_000},
    "cifar100": {"train": 50_000, "test": 10_000},
    "ag-news": {"train": 120_000, "test": 7_600, "vocabulary": 60_000},
    "uci-har": {"users": 30, "windows": 57},
    "harbox": {"users": 121, "windows": 60},
    "stackoverflow": {"users": 500, "sentences": 400, "vocabulary": 10_000},  # Only the clients' users are read.
}
ETT_COLUMNS = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]
# Under these limits a method has fewer than three sizes of different cost.
WIDTH, DEPTH = ("fjord", "sheterofl", "fedrolex"), ("fedepth", "inclusivefl", "depthfl")
TOPOLOGY = ("fedproto", "fed-et")
FEWER_SIZES = {
    ("cifar100", "communication"): ["fedproto"],
    ("cifar10", "computation"): TOPOLOGY,
    ("cifar10", "communication"): ["fedproto"],
    ("ag-news", "communication"): WIDTH + DEPTH,
    ("harbox", "communication"): TOPOLOGY,
    ("uci-har", "communication"): TOPOLOGY,
    ("stackoverflow", "communication"): (*WIDTH, "depthfl", *TOPOLOGY),
    ("stackoverflow", "computation"): TOPOLOGY,
}


@pytest.fixture(scope="module")
def full_size_data(tmp_path_factory):
    root = tmp_path_factory.mktemp("full-size")
    for name, sizes in REAL_SIZES.items():
        write_dataset(name, root, **sizes)
    (root / "ett").mkdir()
    readings = pd.DataFrame(np.random.default_rng(0).normal(size=(14_400, 7)), columns=ETT_COLUMNS)
    for name in ("ETTh1", "ETTh2"):
        readings.assign(date=pd.date_range("2031-01-01", periods=14_400, freq="h")).to_csv(
            root / "ett" / f"{name}.csv", index=False
        )
    speakers = ("george", "jackson", "lucas", "nicolas", "theo", "yweweler")
    for digit, speaker, take in itertools.product(range(10), speakers, range(50)):
        write_tone(root / "fsdd" / "recordings" / f"{digit}_{speaker}_{take}.wav", 200 * (digit + 1))
    return root


@pytest.mark.parametrize("name", shipped_scenarios())
def test_every_point_plans_within_its_budgets(name, full_size_data, monkeypatch):
    monkeypatch.setenv("FLTUI_DATA", str(full_size_data))
    monkeypatch.setattr(LastLoaded, "enabled", True)  # As the commands do, or each point would read the data again.
    study, too_few = load_study(name, ["seed=0"]), []
    for point, devices in zip(study.points, study.devices, strict=True):
        plan, scenario = make_plan(point.scenario, devices, study.inventory), point.scenario
        assert not [warning for warning in plan.warnings if "over the budget" in warning]
        keys = [(scenario.data.dataset, limit) for limit in scenario.limits]
        # PracMHBench's protocol promises every method three sizes. The small study's CNN has only four blocks to drop.
        if keys and name.startswith("pracmhbench/") and name != "pracmhbench/cifar10-small":
            exempt = any(scenario.algorithm.name in FEWER_SIZES.get(key, ()) for key in keys)
            if len(plan.size_counts()) < 3 and not exempt:
                too_few.append((point.values, plan.size_counts()))
    assert too_few == []
