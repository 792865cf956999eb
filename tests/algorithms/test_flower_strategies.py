"""Every strategy that Flower ships does what its paper says, or is refused with the reason."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from flwr.serverapp import strategy as flower

from fltui_core import InputError
from fltui_core.device.trainers import train
from tests.support.federation import Federation, assert_same_values, filled
from tests.support.runs import messages

TINY = {"width": 0.1}
REPLIES = [1, 2, 3, 4, 6, 7, 100]  # Every weight of client i comes back as REPLIES[i]. The server's start at 0.
MEAN = 123 / 7
ADAM_RATE = 0.1 * (1 - 0.99**2) ** 0.5 / (1 - 0.9**2)  # with Flower's bias correction
BY_HAND = {
    "FedAvg": ({}, MEAN),
    "FedProx": ({}, MEAN),
    "FedAvgM": ({"server_learning_rate": 0.5, "server_momentum": 0.9}, MEAN / 2),
    "FedAdagrad": ({}, 0.1 * MEAN / (MEAN + 0.001)),
    "FedAdam": ({}, ADAM_RATE * 0.1 * MEAN / (0.1 * MEAN + 0.001)),
    "FedYogi": ({}, 0.01 * 0.1 * MEAN / (0.1 * MEAN + 0.001)),
    "FedMedian": ({}, 4),
    "FedTrimmedAvg": ({"beta": 0.2}, 22 / 5),
    "Krum": ({"num_malicious_nodes": 1}, 3),
    "MultiKrum": ({"num_malicious_nodes": 1, "num_nodes_to_select": 3}, 3),
    "Bulyan": ({"num_malicious_nodes": 1}, 3),
    "QFedAvg": ({"client_learning_rate": 0.01, "q": 0.0}, MEAN),
}
SERVER_SIDE = [f"DifferentialPrivacyServerSide{kind}Clipping" for kind in ("Fixed", "Adaptive")]
REFUSED = {
    "FedXgbBagging": "merges XGBoost trees",
    "FedXgbCyclic": "merges XGBoost trees",
    "DifferentialPrivacyClientSideFixedClipping": "needs each client to clip",
    "DifferentialPrivacyClientSideAdaptiveClipping": "needs each client to clip",
}


def named(name, extra=""):
    """A file that exposes Flower's class. A privacy wrapper is given FedAvg to wrap."""
    if name.startswith("Differential"):
        extra += (
            f"from flwr.serverapp import strategy\nclass {name}(strategy.{name}):\n    def __init__(self, **keys):\n"
        )
        extra += "        super().__init__(FedAvg(), **{'noise_multiplier': 0.0, 'num_sampled_clients': 4} | keys)\n"
    Path("stock.py").write_text(f"from flwr.serverapp.strategy import *\n{extra}")
    return f"{Path('stock.py').absolute()}:{name}"


def from_zero(name, clients=4, **algorithm):
    np.savez("zeros.npz", **filled(Federation(model=TINY).arrays, 0))
    return Federation(name, clients, algorithm=algorithm, model=TINY | {"weights": str(Path("zeros.npz").absolute())})


def norm(arrays):
    return np.linalg.norm(np.concatenate(list(arrays.values()), axis=None))


def test_these_tests_cover_all_that_flower_ships():
    assert {*BY_HAND, *SERVER_SIDE, *REFUSED} == set(flower.__all__) - {"Result", "Strategy"}


@pytest.mark.parametrize("name", BY_HAND)
def test_a_merge_matches_the_value_worked_by_hand(name):
    settings, expected = BY_HAND[name]
    federation = from_zero(named(name), 7, **settings)
    federation.round(answer=lambda client, arrays: filled(arrays, REPLIES[client]))
    assert_same_values(federation.arrays, filled(federation.arrays, expected), 1e-5)
    assert federation.stored.caveats() == []


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_work_is_refused(name):
    with pytest.raises(InputError, match=REFUSED[name]):
        from_zero(named(name), **({"clipping_norm": 1.0} if "Fixed" in name else {}))


@pytest.mark.parametrize(
    ("name", "settings", "reason"),
    [
        ("Bulyan", {"num_malicious_nodes": 1}, "fewer than 7 replies, and a round has 4"),
        (SERVER_SIDE[0], {"clipping_norm": 1.0, "num_sampled_clients": 40}, "noise for 40 clients, but a round has 4"),
    ],
)
def test_a_strategy_that_does_not_suit_the_number_of_clients_is_refused(name, settings, reason):
    with pytest.raises(InputError, match=reason):
        from_zero(named(name), **settings)


def test_a_round_that_a_strategy_declines_to_merge_is_reported():
    federation = from_zero(named("Bulyan")).round([0, 1], lambda client, arrays: filled(arrays, 1))
    assert norm(federation.arrays) == 0
    assert "did not merge the 2 replies of round 1" in messages(federation.stored)


def test_flowers_fedprox_trains_as_ours_does_and_unlike_fedavg():
    theirs = Federation(named("FedProx"), algorithm={"proximal_mu": 10.0}, model=TINY).round().arrays
    ours, plain = (
        Federation(*run, model=TINY, algorithm=keys).round().arrays
        for run, keys in [(["fedprox"], {"mu": 10.0}), ([], {})]
    )
    assert_same_values(theirs, ours, 1e-6)
    assert norm({name: theirs[name] - plain[name] for name in plain}) > 1e-4


def test_q_fedavg_follows_its_paper_with_the_loss_of_the_model_that_was_sent():
    q, lipschitz = 2.0, 1 / 0.05
    federation = Federation(
        named("QFedAvg"), 2, algorithm={"client_learning_rate": 0.05, "q": q}, model=TINY, train={"lr": 0.05}
    )
    before, deltas, total = federation.arrays, [], 0.0
    for job in map(federation.job, (0, 1)):
        loss = train(replace(job, config=job.config | {"trainer": "plain", "lr": 0.0, "batch_size": 999})).metrics[
            "train_loss"
        ]
        trained = train(replace(job, config=job.config | {"trainer": "plain"})).arrays
        gradient = {name: lipschitz * (before[name] - trained[name]) for name in before}
        deltas.append({name: loss**q * values for name, values in gradient.items()})
        total += q * loss ** (q - 1) * norm(gradient) ** 2 + lipschitz * loss**q
    expected = {name: before[name] - sum(delta[name] for delta in deltas) / total for name in before}
    assert_same_values(federation.round().arrays, expected, 1e-6)


def test_fixed_clipping_bounds_the_update():
    federation = from_zero(named(SERVER_SIDE[0]), clipping_norm=0.5)
    assert norm(federation.round(answer=lambda client, arrays: filled(arrays, 1)).arrays) == pytest.approx(
        0.5, rel=1e-4
    )


@pytest.mark.parametrize("initial", [0.5, 8.0])
def test_adaptive_clipping_moves_its_norm_to_the_median_update(initial):
    """The four updates have the norms 1, 2, 3 and 4, so any clipping norm from 2 to 3 is a median."""
    settings = {"noise_multiplier": 0.0, "clipped_count_stddev": 0.0, "initial_clipping_norm": initial}
    federation = from_zero("dp-adaptive-clipping", clip_norm_lr=1.0, **settings)
    unit = 1 / norm(filled(federation.arrays, 1))
    for _ in range(6):
        federation.arrays = filled(federation.arrays, 0)
        federation.round(answer=lambda client, arrays: filled(arrays, (client + 1) * unit))
    assert (1 + 2 + 2 + 2) / 4 <= norm(federation.arrays) <= (1 + 2 + 3 + 3) / 4


@pytest.mark.parametrize(
    ("name", "settings", "warning"),
    [
        ("FedAvg", {"fraction_train": 0.5}, "algorithm.fraction_train has no effect"),
        ("FedAdam", {"eta_l": 0.5}, "algorithm.eta_l has no effect"),
        ("FedTrimmedAvg", {}, "trims nothing"),
        ("Krum", {"num_malicious_nodes": 1}, "needs at least 5 replies"),
        ("MultiKrum", {"num_nodes_to_select": 4}, "the same as FedAvg"),
        ("QFedAvg", {"client_learning_rate": 0.1}, "the clients train at train.lr, which is 0.01"),
    ],
)
def test_a_setting_that_does_nothing_stays_with_the_run_as_a_caveat(name, settings, warning):
    [caveat] = from_zero(named(name), **settings).stored.caveats()
    assert warning in caveat


PER_CLIENT = """
import random
from flwr.app import Array, ArrayRecord, ConfigRecord, Message, RecordDict
class PerClient(FedAvg):
    def configure_train(self, number, arrays, config, grid):
        for node in grid.get_node_ids():
            shifted = ArrayRecord({name: Array(array.numpy() + node) for name, array in arrays.items()})
            config = ConfigRecord({"lr": 0.5 + node, "momentum": random.random(), "local-epochs": 3})
            yield Message(RecordDict({"arrays": shifted, "config": config}), node, "train")
"""


def test_each_client_gets_the_config_and_weights_addressed_to_it_and_an_unread_key_is_named():
    federation = from_zero(named("PerClient", PER_CLIENT))
    job = federation.job(2)
    assert job.config["lr"] == 2.5
    assert_same_values(job.arrays, filled(job.arrays, 2))
    assert job.config["momentum"] == from_zero(named("PerClient", PER_CLIENT)).job(2).config["momentum"]
    assert "sends local-epochs to the clients" in federation.stored.caveats()[0]
