"""Names, colours, digits and targets are the same wherever a result is shown, and fit for a paper."""

import pytest

from fltui_core import compare, list_runs
from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.common.errors import InputError
from fltui_core.reports.figures import bars, curves
from fltui_core.reports.figures.looks import looks_of
from fltui_core.reports.report import table_files
from fltui_core.reports.setup import setup_paragraph
from fltui_core.reports.tables import side_by_side
from fltui_core.reports.tables.model import COSTS
from fltui_core.results import colours
from fltui_core.results.spread import Spread
from tests.results.test_verdicts import AHEAD, BEHIND, LIMIT, stored


def titles(**options):
    return [each.title for each in compare(list_runs(), **options).experiments]


def test_titles_have_usual_names_and_no_keys_or_run_ids():
    stored("fjord", [0.8], **LIMIT)
    stored("fed-et", [0.8], **LIMIT)
    for mu in (0.1, 1.0, 1.0):
        stored("fedprox", [0.8], algorithm={"mu": mu}, **LIMIT)
    stored("fedavg", [0.5], {"sweep_values": {"baseline": "smallest model", "kind": "depth"}}, model={"depth": 0.25})
    of_fedprox = ["FedProx, μ = 0.1", "FedProx, μ = 1", "FedProx, μ = 1 (repeat 2)"]
    assert titles() == ["FjORD", "Fed-ET", *of_fedprox, "shallowest model"]
    comparison = compare(list_runs())
    assert not any("." in line[0] or "_" in line[0] for line in side_by_side.lines(comparison))
    assert "FedProx (μ = 1, repeat 2)" in [each.title for each in comparison.rankings[0].methods]


def test_a_sweeps_methods_share_a_figure_at_each_point_and_their_own_settings_make_no_rows():
    for lr in (0.1, 0.2):
        for name in ("fedavg", "fedprox", "fjord", "fedepth", "depthfl"):
            algorithm = {"name": name, "mu": 0.5} if name == "fedprox" else {"name": name}
            stored(
                name,
                [0.5],
                {"sweep_values": {"algorithm": algorithm, "train.lr": lr}},
                algorithm=algorithm,
                train={"lr": lr},
            )
    comparison = compare(list_runs())
    assert [len(each.figure.legends[0].texts) for each in curves.by_round(comparison)] == [5, 5]
    assert {cell.group for cell in comparison.by("algorithm.name", "train.lr").cells} == {""}
    assert "μ" not in [line[0] for line in side_by_side.lines(comparison)]


def test_a_method_can_be_renamed_and_programs_still_see_its_key():
    stored("/lab/mine.py:Mine", AHEAD)
    stored("fedavg", BEHIND)
    comparison = compare(list_runs(), names={"mine.py:Mine": "A/B", "FedAvg": "Plain"})
    assert comparison.verdicts[0].startswith("Digits: Use A/B: it leads Plain")
    assert [(row["experiment"], row["title"]) for row in comparison.to_json()][1] == ("fedavg", "Plain")
    files = table_files(comparison.to_publish(for_paper=True))
    assert (
        b"A/B (Mine) and Plain (FedAvg)" in files["setup.md"] and b"| A/B | Plain |" in files["tables/differences.md"]
    )
    for names, error in [({"fedavgg": "x"}, "Did you mean 'FedAvg'"), ({"mine": "FedAvg"}, "more than one method")]:
        with pytest.raises(InputError, match=error):
            titles(names=names)


def test_a_methods_colour_is_its_own_whatever_it_is_shown_with():
    assert len({colours._COLOURS[name] for name in ALGORITHMS}) == len(ALGORITHMS)
    for name in ("/a/mine.py:Mine", "fjord", "/b/other.py:Other"):
        stored(name, [0.5])
    experiments = compare(list_runs()).experiments
    together = [look["color"] for look in looks_of(experiments)]
    assert together == [looks_of([each])[0]["color"] for each in experiments] and len(set(together)) == 3
    assert looks_of([experiments[1]] * 3)[0]["color"] == together[1]


@pytest.mark.parametrize(
    ("mean", "std", "text"),
    [
        (12345.6, 2345.6, "12,300 ± 2,300"),
        (15.04, 0.52, "15.0 ± 0.5"),
        (0.7021, 0.0123, "0.702 ± 0.012"),
        (7.5, 0, "7.500"),
    ],
)
def test_a_mean_has_only_the_digits_that_its_deviation_supports(mean, std, text):
    assert COSTS["time_s"].text(Spread(mean, std, 3, 3)) == text


def test_each_scenarios_target_is_shown_unless_another_is_given():
    stored("fedavg", [0.7], evaluate={"target": 0.6})
    stored("fedprox", [0.7], evaluate={"target": 0.9})
    stored("fjord", [0.7])
    comparison = compare(list_runs())
    assert [row["target"] for row in comparison.to_json()] == [0.6, 0.9, None]
    assert ["Rounds to target", "1", "not reached", ""] in side_by_side.lines(comparison)
    assert [each.title for each in bars.target(comparison)] == [f"Time to an accuracy of {x}" for x in (0.6, 0.9)]
    assert next(curves.by_round(comparison)).figure.legends[0].texts[-1].get_text() == "target"
    assert b"| 0.9 | not reached" in table_files(comparison)["tables/target.md"]
    assert compare(list_runs(), target=0.5).targets == ["an accuracy of 0.5"]


def test_the_set_up_has_the_sizes_and_every_setting_that_is_not_a_default():
    meta = {"samples": {"train": 1437, "validation": 0, "test": 360}}
    meta["tuning"] = {"grid": {"train.lr": [0.01, 0.1]}, "rounds": 1}
    tables = {"round": {"deadline": "5s"}, "model": {"norm": "group"}, "train": {"lr": 0.1}}
    stored("fedprox", [0.7], meta, algorithm={"mu": 0.5}, **tables)
    paragraph = setup_paragraph(compare(list_runs()).experiments)
    sizes = ("1,437 training and 360 test samples", "62,500 parameters", "A client trained on 1")
    for text in (*sizes, "FedProx had μ = 0.5", "chose learning rate 0.1", "deadline 5s", "normalisation group"):
        assert text in paragraph
