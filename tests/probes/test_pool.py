"""What variants cost, estimated and measured."""

import sys

import pytest

from fltui_core.costs.cost import Client
from fltui_core.costs.memory import step_memory
from fltui_core.device.board.processor import default_kernels
from fltui_core.inventory.devices import Device
from fltui_core.inventory.profiles import Profile, ServerProfile
from fltui_core.probes import pool_measuring, standalone_agent
from fltui_core.studies.pool_listing import HERE, Pool
from fltui_core.studies.study import load_study
from tests.support import fork_server
from tests.support.runs import plan_of, write_scenario
from tests.support.sshd import json_rows, write_inventory

EIGHT = ["fjord", "sheterofl", "fedrolex", "fedepth", "inclusivefl", "depthfl", "fedproto", "fed-et"]
ROOMY = Profile("estimated", "", 1e12, 1e9, 1e9, 1.0)


def pool_of(*only, **tables):
    return Pool(load_study(write_scenario(**tables)), only)


def test_every_size_of_every_algorithm_is_listed_with_its_own_steps_cost():
    rows = {(row["algorithm"], row["size"]): row for row in pool_of().rows(HERE, ROOMY)}
    assert len(rows) == 1 + 3 * 4 + 4 + 2 * 3 + 2 * 3  # CNN3 has only three depths, and its family three members.
    flops = {key: row["flops_per_sample"] for key, row in rows.items()}
    assert flops["sheterofl", 1.0] == flops["fedavg", 1.0] < min(flops["fjord", 1.0], flops["depthfl", 1.0])
    assert rows["fedproto", "cnn3"]["bytes"] == 4 * (10 * 128 + 10)
    assert {row["basis"] for row in rows.values()} == {"estimated"}


def test_an_optimisers_state_counts_once_for_each_copy_of_the_weights():
    def peak(**train):
        [entry] = pool_of("fedavg", model={"width": 4.0}, train={"batch_size": 1} | train).entries
        return step_memory(entry.first.config, entry.first.arrays, {}).peaks["native"] / entry.first.bytes_down

    assert (peak(), peak(momentum=0.9)) == pytest.approx((2, 3), abs=0.05)


@pytest.mark.slow
@pytest.mark.long
def test_a_board_is_measured_once_and_its_times_decide_its_model(fltui, sshd):
    write_inventory(sshd.device("pi"))
    tables = {"algorithm": {"name": "sheterofl", "levels": [0.5]}, "constraints": {"computation": "1h"}}
    command = ("pool", write_scenario(**tables), "--algorithm=sheterofl", "--devices=pi,nano:1", "--json")
    measured, estimated = json_rows(fltui(*command))
    assert [(row["device"], row["basis"]) for row in (measured, estimated)] == [
        ("pi", "measured"),
        ("nano-01", "estimated"),
    ]
    assert measured["fits"] and measured["train_s"] > 0 and measured["memory_bytes"] > measured["bytes"]
    [client, *_] = plan_of(clients={"devices": "pi", "count": 8}, **tables).clients
    assert (client.measured, client.train_s) == (True, measured["train_s"])
    assert not plan_of(clients={"devices": "pi"}, train={"batch_size": 8}, **tables).clients[0].measured


@pytest.mark.slow
def test_a_variant_that_runs_out_of_memory_is_a_result():
    cramped = Device(name="cramped", python=f'sh -c \'ulimit -d 2000000; exec "$0" "$@"\' {sys.executable}')
    pool = pool_of("fedavg", model={"name": "cnn4", "width": 1.0}, train={"batch_size": 200_000})
    [outcome] = pool.measure_on([cramped], fresh=False)
    [row] = pool.rows(cramped, ROOMY)
    assert (outcome.problems, row["basis"], row["fits"], row["train_s"]) == ([], "measured", False, None)


def test_anomaly_detection_has_a_pool_without_the_methods_that_need_classes():
    pool = pool_of("fedavg", "fedproto", data={"normal": [0, 1]})
    assert {row["model"].split()[0] for row in pool.rows(HERE, ROOMY)} == {"autoencoder"}
    assert "class by class" in pool.left_out[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["fedavg", "fedprox", *EIGHT])
def test_the_bound_on_memory_holds_for_the_trainer_of_every_algorithm(name, monkeypatch):
    """The batch is large, so that the tensors outweigh the estimate's constant."""
    monkeypatch.setattr(standalone_agent, "start_agent", fork_server.start_agent)
    monkeypatch.setattr(pool_measuring, "TRAINING_S", 0.0)
    train = {"batch_size": 128, "kernels": default_kernels()}
    pool = pool_of(name, model={"name": "resnet18", "width": 0.125}, train=train, algorithm={"name": name})
    [entry] = pool.entries = [pool.entries[len(pool.entries) // 2]]
    pool.measure_on([HERE], fresh=False)
    [row] = pool.rows(HERE, ROOMY)
    bound = entry.first.cost_on(Client(ROOMY, 3 * 128, 3 * 128), ServerProfile("", "", 1e9, 0, 0, 1), with_memory=True)
    # A forked agent has paid for its first step's set-up already, so benchmarks.memory measures how tight the bound is.
    assert 0.5 < row["memory_bytes"] / bound.memory_bytes < 1
