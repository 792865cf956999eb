"""HetLoRA and FlexLoRA, against values worked from their papers' equations."""

import numpy as np
import pytest

from fltui_core import Assignment, InputError
from fltui_core.algorithms.base import Reply
from fltui_core.algorithms.rank import A, B, factors
from fltui_core.device.trainers import train
from fltui_core.planning.planner import planned_data, planned_strategy
from fltui_core.planning.pool import pool_entries
from tests.support.federation import Federation, assert_same_values
from tests.support.runs import finished, plan_of, start


@pytest.fixture
def tables(hub, reviews):
    return {"data": reviews, "clients": {"count": 3}, "model": {"name": hub("bert"), "width": 1, "rank": 4}}


def merged_at_random(tables, **algorithm):
    """Returns the strategy, what clients with 1, 2 and 3 samples replied, and the merge of that."""
    plan = plan_of(algorithm={"levels": [1.0, 0.5, 0.25]} | algorithm, **tables)
    strategy, random = planned_strategy(plan, planned_data(plan)), np.random.default_rng(0)
    arrays = strategy.start_arrays()
    replies = [
        {name: random.normal(size=values.shape).astype(np.float32) for name, values in sent.items()}
        for sent in (strategy.payload(size, arrays, 1) for size in strategy.sizes)
    ]
    return (
        strategy,
        replies,
        strategy.merge(1, arrays, (Reply(n, n + 1, reply, None, 0) for n, reply in enumerate(replies))),
    )


def updates(arrays):
    return {layer: b @ a for layer, b, a in factors(arrays)}


def test_hetlora_pads_with_zeros_weights_by_singular_values_and_truncates(tables):
    strategy, replies, merged = merged_at_random(tables, name="hetlora")
    for layer in updates(merged):
        norms = np.array([np.linalg.norm(np.linalg.svd(updates(reply)[layer], compute_uv=False)) for reply in replies])
        padded = [np.pad(reply[layer + A], [(0, 4 - len(reply[layer + A])), (0, 0)]) for reply in replies]
        np.testing.assert_allclose(merged[layer + A], np.average(padded, 0, norms), atol=1e-6)
        np.testing.assert_array_equal(strategy.payload(0.5, merged, 2)[layer + B], merged[layer + B][:, :2])
    expected = np.average([reply["classifier.bias"] for reply in replies], 0, [1, 2, 3])
    np.testing.assert_allclose(merged["classifier.bias"], expected, atol=1e-6)


@pytest.mark.parametrize("quick_svd_fails", [False, True])
def test_flexlora_gives_each_rank_the_nearest_update_to_the_mean(tables, monkeypatch, quick_svd_fails):
    def failing(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    with monkeypatch.context() as patched:
        if quick_svd_fails:
            patched.setattr(np.linalg, "svd", failing)
        strategy, replies, merged = merged_at_random(tables, name="flexlora")
    for level, rank in [(1.0, 4), (0.5, 2), (0.25, 1)]:
        for layer, sent in updates(strategy.payload(level, merged, 2)).items():
            mean = np.average([updates(reply)[layer] for reply in replies], 0, [1, 2, 3])
            least_error = np.linalg.norm(np.linalg.svd(mean, compute_uv=False)[rank:])
            assert np.linalg.norm(mean - sent) == pytest.approx(least_error, rel=1e-5)


@pytest.mark.parametrize("name", ["hetlora", "flexlora"])
def test_a_layer_is_merged_only_over_the_clients_that_adapt_it(tables, name):
    _, replies, merged = merged_at_random(tables, name=name, top_layers=True)
    assert [len(updates(reply)) for reply in replies] == [8, 4, 2]  # a query and a value in each of 4, 2 and 1 blocks
    lowest = next(iter(updates(merged)))
    np.testing.assert_allclose(updates(merged)[lowest], updates(replies[0])[lowest], atol=1e-5)


def test_hetlora_keeps_the_ranks_that_no_reply_of_a_round_has(tables):
    strategy, replies, before = merged_at_random(tables, name="hetlora")
    after = strategy.merge(2, before, iter([Reply(1, 2, replies[1], None, 0)]))
    for layer in updates(after):
        np.testing.assert_allclose(after[layer + A], np.vstack([replies[1][layer + A], before[layer + A][2:]]))
        np.testing.assert_allclose(after[layer + B], np.hstack([replies[1][layer + B], before[layer + B][:, 2:]]))


@pytest.mark.parametrize("name", ["hetlora", "flexlora"])
def test_every_rank_can_still_learn_after_a_round_of_only_low_ranks(tables, name):
    federation = Federation(name, 2, algorithm={"levels": [1.0, 0.25]}, data=tables["data"], model=tables["model"])
    trained = train(federation.round([1]).job(0)).arrays
    for layer, b, a in factors(trained):
        assert np.linalg.matrix_rank(b @ a, tol=1e-9) == 4, layer


def test_flexlora_leaves_no_rank_dead_in_a_layer_that_is_narrower_than_the_rank(tables):
    tables["model"]["rank"] = 20
    _, _, merged = merged_at_random(tables, name="flexlora")
    for layer, b, a in factors(merged):
        assert a.any(axis=1).all() and not b[:, 16:].any(), layer


def test_rank_saves_bytes_and_only_fewer_layers_save_much_work(tables):
    def ratios(top_layers):
        plan = plan_of(algorithm={"name": "hetlora", "levels": [1.0, 0.25], "top_layers": top_layers}, **tables)
        large, small = pool_entries(planned_strategy(plan, planned_data(plan)))
        work = small.variant.flops_per_sample / large.variant.flops_per_sample
        return small.first.bytes_down / large.first.bytes_down, work

    (bytes_by_rank, work_by_rank), (_, work_by_layers) = ratios(False), ratios(True)
    assert bytes_by_rank < 0.3 and work_by_rank > 0.85 and work_by_layers < 0.6


@pytest.mark.slow
@pytest.mark.long
def test_a_link_budget_gives_ranks_and_clients_that_can_afford_nothing_may_sit_out(tables):
    with open("links.csv", "w") as file:
        file.write("name,gflops,down,up,memory\n" + "".join(f"d{n},1,{n}kbps,{n}kbps,4GB\n" for n in (100, 30, 1)))
    tables |= {"algorithm": {"name": "hetlora"}, "population": {"file": "links.csv"}, "rounds": 1}
    with pytest.raises(InputError, match="fits 1 of 3 clients"):
        plan_of(constraints={"communication": "1s"}, **tables)
    run = finished(start(constraints={"communication": "1s", "unfit": "sit-out"}, **tables))
    assert sorted(row["model"] for row in run.table("clients")) == ["hf:bert rank 1", "hf:bert rank 4"]
    assert "1 of 3 clients can afford no model" in " ".join(run.caveats())
    slowest = plan_of(constraints={"communication": "1s", "unfit": "sit-out"}, **tables).clients[2]
    assert (slowest.sits_out, slowest.decided_by) == (True, ["communication"])


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize("name", ["hetlora", "flexlora"])
def test_an_assigned_rank_is_merged_as_a_planned_one(tables, name):
    def federation(levels):
        run = Federation(name, algorithm={"levels": levels}, **tables | {"clients": {"count": 2}})
        run.strategy.assigns = run.strategy.may_resize = True
        return run

    swapped = federation([1.0, 0.5])
    swapped.strategy.assign = lambda *_: {0: Assignment(0.5), 1: Assignment(1.0)}
    assert_same_values(swapped.round().arrays, federation([0.5, 1.0]).round().arrays)


def test_flexlora_refuses_a_residual_since_its_factors_change_in_each_round(tables):
    with pytest.raises(InputError, match="residual would be added to the wrong weights"):
        Federation("flexlora", network={"compression": "topk"}, **tables)
