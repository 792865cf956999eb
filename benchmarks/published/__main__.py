"""Scores finished FedProto runs as its authors' code does, beside fltui's own statistic.

Usage: python -m benchmarks.published RUN...
"""

import sys
from itertools import accumulate
from statistics import fmean

import numpy as np
import torch

from fltui_core import Run, open_run
from fltui_core.algorithms.flower_internals import claim_identity
from fltui_core.algorithms.methods.fedproto import FedProto
from fltui_core.evaluation.run_models import RunModels
from fltui_core.models.builder import Predictor
from fltui_core.planning.plan import read_plan
from fltui_core.planning.planner import planned_data, planned_strategy
from fltui_core.store.checkpoints import Checkpoints
from fltui_core.store.states import ClientStates


def among_own_classes(model: Predictor, label_counts: np.ndarray) -> Predictor:
    """Returns a model that chooses only among the classes that a client has, as in FedProto's own test."""

    def masked(x: torch.Tensor) -> torch.Tensor:
        return model(x).masked_fill(torch.tensor(label_counts == 0, device=x.device), -torch.inf)

    return masked


def statistics(run: Run) -> dict[str, float]:
    plan, checkpoints = read_plan(run), Checkpoints(run.path)
    data, checkpoint = planned_data(plan), checkpoints.read(run.summary()["rounds_completed"])
    strategy, states = planned_strategy(plan, data), ClientStates(checkpoints.states_folder, checkpoint.states)
    if not isinstance(strategy, FedProto):
        sys.exit(f"{run.id} is not a run of FedProto.")
    models = RunModels(strategy)
    score = models.evaluator.score
    tests = []
    by_own_model = []
    by_classifier = []
    for client in range(len(plan.clients)):
        samples = data.held_out(client)
        state = states.get(client, {})
        model = among_own_classes(models.client_model(client, checkpoint.arrays, state), data.label_counts(client))
        classifier = strategy.model_builder.network(strategy.spec(strategy.size_of(client)), state)
        tests.append(len(samples))
        by_own_model.append(score(model, samples).get("accuracy"))
        by_classifier.append(score(classifier, samples).get("accuracy"))
    # FedProto's loop counts each client's classifier and then its prototypes, and never resets its counters.
    correct = accumulate(n * (one + other) for n, one, other in zip(tests, by_classifier, by_own_model, strict=True))
    running = [right / (2 * seen) for right, seen in zip(correct, accumulate(tests), strict=True)]
    return {
        "the mean over clients": fmean(by_own_model),
        "the classifiers alone": fmean(by_classifier),
        "the authors' running mean": fmean(running),
    }


if __name__ == "__main__":
    claim_identity()
    for run in map(open_run, sys.argv[1:]):
        figures = "; ".join(f"{name} {100 * value:.2f}%" for name, value in statistics(run).items())
        print(f"{run.id} after {run.summary()['rounds_completed']} rounds: {figures}")
