import base64
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pytest import approx

from fltui_core.reports import report
from fltui_core.reports.figures import curves, labels, timeline, trends
from fltui_core.reports.tables import hardware
from fltui_core.results.comparison import compare
from tests.support.scored_runs import edit
from tests.support.stores import RunWriter, finished_run, mixed_fleet


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags = set()
        self.links = []
        self.text = ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def words_in(svg):
    return " ".join(text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text"))


def study():
    """Exchange time is 10 s, times the scale."""
    points = [(4, 100, 1), (8, 100, 2), (8, 50, 3)]
    return compare(
        [
            finished_run(
                f"20260101-12000{index}-study",
                rounds=14,
                devices={f"{kind}-{n}": kind for kind in ("pi3", "nano") for n in range(count // 2)},
                timing="modelled",
                sample_s=None,
                scale=scale,
                pace=3,
                scenario={"network": {"bandwidth": f"{mbps}Mbps"}},
            ).id
            for index, (count, mbps, scale) in enumerate(points)
        ],
        target=0.5,
    )


def test_the_page_stands_alone_and_every_part_states_its_timing():
    page = Page(report.write_report(study(), Path("out")))
    figures = sorted(Path("out/figures").iterdir())
    assert {re.sub(r"-\d$", "", path.stem) for path in figures} == {
        *("accuracy", "loss", "accuracy-over-time", "time-to-converge", "time-to-target", "accuracy-against-clients"),
        *("exchange-against-clients", "exchange-against-bandwidth", "exchange-by-device-type", "labels", "timeline"),
        "accuracy-against-traffic",
    }
    embedded = [base64.b64decode(link.partition(",")[2]) for link in page.links if link.startswith("data:")]
    assert sorted(embedded) == sorted(path.read_bytes() for path in figures)
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert all("Times are modelled" in words_in(svg) for svg in embedded)
    tables = list(Path("out/tables").iterdir())
    names = ("experiments", "results", "scores", "totals", "target", "device-types", "boards", "hardware", "runs")
    assert {path.name for path in tables} == {f"{name}.{kind}" for name in names for kind in ("csv", "md", "tex")}
    assert all("modelled" in path.read_text() for path in tables)


def test_lines_join_only_experiments_that_are_otherwise_alike():
    comparison = study()
    # The server's 1 s does not scale: a mean exchange is 1 s and 9 s times the scale.
    for draw, points in [
        (trends.exchange_by_clients, [[4, 10], [8, 19]]),
        (trends.exchange_by_bandwidth, [[50, 28], [100, 19]]),
    ]:
        [drawing] = draw(comparison)
        assert [line.get_xydata().tolist() for line in drawing.figure.axes[0].lines] == [points]


def test_a_curve_is_the_mean_over_seeds_at_the_rounds_evaluated():
    script = "DELETE FROM metrics WHERE round % 2 = 1; UPDATE metrics SET value = round * {}"
    runs = [
        edit(finished_run(f"2026010{seed}-1-a", 4, scenario={"seed": seed}, scale=seed), script.format(seed / 20))
        for seed in (1, 3)
    ]
    comparison = compare([run.id for run in runs])
    for draw, x in [(curves.by_round, [2, 4]), (curves.over_time, [76.5, 153])]:
        [line] = next(draw(comparison)).figure.axes[0].lines
        assert (list(line.get_xdata()), list(line.get_ydata())) == (x, approx([0.2, 0.4]))


def test_many_curves_are_split_by_the_factor_that_they_vary():
    scenarios = [{"train": {"epochs": epochs}} for epochs in range(2, 9)]
    scenarios += [{"data": {"dataset": "digits", "partition": name}} for name in ("non-iid", "extreme-non-iid")]
    runs = [finished_run(f"2026010{n}-1-a", 1, sample_s=None, scenario=own) for n, own in enumerate(scenarios)]
    _, by_partition = curves.by_round(compare([run.id for run in runs]))
    legend = [text.get_text() for text in by_partition.figure.legends[0].texts]
    assert legend == ["IID, epochs 2", "non-IID, epochs 2", "extreme non-IID, epochs 2"]


def test_the_timeline_and_labels_show_what_the_store_holds():
    run = finished_run(devices={"a": "pi4"}, rounds=3)
    comparison = compare([run.id])
    axes = next(timeline.timelines(comparison)).figure.axes[0]
    spans = [tuple(phase.get_paths()[0].get_extents().intervalx) for phase in axes.collections]
    assert spans == [(11, 12), (0, 1), (1, 9), (9, 11), (11, 11.25), (11.25, 12)]
    [cells] = next(labels.distributions(comparison)).figure.axes[0].collections
    assert cells.get_array().ravel().tolist() == run.assignments()[0]["labels"]


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text():
    name = "_<script>alert(1)</script> $\\frac$ 板"
    board = "<b>$^$\x1b"
    writer = RunWriter(devices={board: "pi4"}, planned=3, scenario={"name": name, "description": "<em>"})
    run = edit(writer.finish("failed", error="<img src=x>"), "UPDATE devices SET device_type = '<u>$_$'")
    other = finished_run("20260102-1-a", 2, devices={board: "pi4"}, scenario={"name": name}, class_names=["$^$"] * 10)
    page = Page(report.write_report(compare([run.id, other.id]), Path("out")))
    assert not page.tags & {"script", "b", "u", "em"} and "x" not in page.links
    assert all(text in page.text for text in (name, "<b>$^$\\x1b", "<u>$_$", "<em>", "Error: <img src=x>"))
    report.write_report(compare([other.id], names={"fedavg": name}), Path("out"))
    assert name in words_in(Path("out/figures/accuracy.svg").read_bytes())
    assert "<b>$^$\\x1b" in words_in(Path("out/figures/timeline.svg").read_bytes())


def test_lost_and_throttled_boards_are_in_the_page_and_its_tables():
    writer = RunWriter(devices=mixed_fleet(8), planned=3, sample_s=10, turns=2, resumes=1)
    writer.flags["pi4-02"] = "throttled"
    writer.lost.add("tx2-01")
    run = writer.add_rounds(3).finish()
    page = Page(report.write_report(compare([run.id]), Path("out")))
    assert len(run.caveats()) == 5
    assert run.caveats()[0].startswith("Clients 6 on tx2-01, 14 on tx2-01 failed in every round")
    for text in (page.text, *(Path(f"out/tables/results.{kind}").read_text() for kind in ("csv", "md"))):
        assert all(caveat in text.replace("\\", "") for caveat in run.caveats())
    assert "pi4-02 trains in 12 s" in page.text
    assert "not merged" in words_in(Path("out/figures/timeline.svg").read_bytes())


def test_a_run_with_no_rounds_still_has_a_report():
    page = Page(report.write_report(compare([RunWriter().finish("failed").id]), Path("out")))
    assert "Not drawn: accuracy, which needs a finished round." in page.text


def test_only_real_boards_describe_their_hardware():
    script = """UPDATE devices SET hardware = json_set(hardware, '$.storage', 'SD card', '$.storage_bytes', 32e9);
        UPDATE devices SET host = 'localhost' WHERE device = 'real';"""
    run = edit(finished_run(devices={"real": "pi4", "local": "pi3"}, timing="emulated", rounds=2), script)
    comparison = compare([run.id])
    assert [row[1:5] for row in hardware.hardware(comparison).cells()] == [
        ["pi4", "1", "itself", "Test board pi4"],
        ["pi3", "1", "estimated profile", ""],
    ]
    # 6 W for 11 s and 2.4 W for 9 s.
    assert [row[1:-1] for row in hardware.power_and_storage(comparison).cells()] == [
        ["real", "pi4", "SD card", "32.0", "", "", "", "4.38", "55.0", ""]
    ]
