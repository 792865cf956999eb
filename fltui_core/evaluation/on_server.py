"""Scores a round's models on the server, which has the test and validation data."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from flwr.app import ArrayRecord

from fltui_core.algorithms.records import from_record
from fltui_core.data.corpus import Samples
from fltui_core.evaluation.run_models import RunModels, States, is_same_network
from fltui_core.evaluation.score_sheet import ScoreSheet
from fltui_core.evaluation.scores import ClientScore, Score
from fltui_core.models.builder import Predictor
from fltui_core.store.scoring import Scoring


class ServerScorer:
    def __init__(self, scoring: Scoring, models: RunModels, states: States) -> None:
        self._scoring = scoring
        self._models = models
        self._states = states
        self._evaluator = models.evaluator
        self._data = models.strategy.data
        self._last_clients: tuple[ArrayRecord, list[ClientScore]] | None = None
        self._last_test: tuple[Predictor, Score] | None = None  # of the global model
        # The shared test set would have to go through every client's model, and it is not the headline.
        self._tests_only_with_details = scoring.split == "own" and not scoring.global_model

    def evaluate(self, round_: int, arrays: ArrayRecord, scores: ScoreSheet, may_be_last: bool) -> None:
        """Adds the scores that every evaluation has."""
        if self._tests_only_with_details:
            scores.test = Score()
        else:
            scores.test = self.test_score(arrays)
            scores.add("test", scores.test)
        if self._scoring.split == "own":
            scores.add_local(list(self._local_scores(arrays, self._data.held_out)))
        if self._scoring.validates:
            self.validate(round_, arrays, scores)

    def validate(self, round_: int, arrays: ArrayRecord, scores: ScoreSheet) -> None:
        """Adds the scores on the validation data, which are all that a tuning trial has."""
        scores.add_validation(self._validate(arrays))

    def add_details(self, arrays: ArrayRecord, scores: ScoreSheet, is_last: bool) -> None:
        """Adds the scores of each client and each class and, in the last round, the trivial model's."""
        scores.clients = list(self.client_scores(arrays))
        scores.add_local([client.local for client in scores.clients if client.local])
        if self._tests_only_with_details:
            scores.test = self.test_score(arrays)
            scores.add("test", scores.test)
        scores.add_breakdown(self._data.task, self._data.class_names)
        if is_last:
            scores.add_own_validation(client.validation for client in scores.clients if client.validation)
            scores.add_trivial(self._scoring.split, self._trivial_score())

    def test_score(self, arrays: ArrayRecord) -> Score:
        """Returns the global model's score on the shared test set or, without one, the mean of the clients' models'."""
        if self._scoring.global_model:
            model = self._models.global_model(arrays)
            self._last_test = model, self._evaluator.test(model)
            return self._last_test[1]
        mean = Score.mean(client.test for client in self.client_scores(arrays) if client.test)
        if self._models.strategy.has_probabilities:
            return mean
        return Score.of({**mean.values, "loss": None})

    def client_scores(self, arrays: ArrayRecord) -> list[ClientScore]:
        """Scores the model that each client uses, on the shared test set and on its own test data, once in a round."""
        if self._last_clients and self._last_clients[0] is arrays:
            return self._last_clients[1]
        scores = []
        pools_validation = self._scoring.validates and self._scoring.split != "own"
        for model, clients in self._models.distinct_models(from_record(arrays), self._states):
            test = self._on_shared_test(model)
            for client in clients:
                local = self._evaluator.local_score(model, self._data.held_out(client))
                validation = self._data.validation_of(client) if pools_validation else None
                scores.append(ClientScore(client, test, local, self._evaluator.local_score(model, validation)))
        scores.sort(key=lambda score: score.client)
        if not self._scoring.global_model:  # The test score needs them too.
            self._last_clients = arrays, scores
        return scores

    def _on_shared_test(self, model: Predictor) -> Score | None:
        """Scores a client's model. That is often the global model, which has just been scored."""
        if self._last_test and is_same_network(model, self._last_test[0]):
            return replace(self._last_test[1], totals={})
        return self._evaluator.local_score(model, self._data.test)

    def _validate(self, arrays: ArrayRecord) -> Score:
        """Scores the same models as the headline does, in the same way, but on validation data."""
        if not self._scoring.personal:
            return self._evaluator.score(self._models.global_model(arrays), self._data.validation)
        if self._scoring.split == "own":
            return Score.mean(self._local_scores(arrays, self._data.validation_of))
        scores: list[Score] = []
        for model, clients in self._models.distinct_models(from_record(arrays), self._states):
            # A model that several clients use is scored once, and counts once for each of them.
            scores += [self._evaluator.score(model, self._data.validation)] * len(clients)
        return Score.mean(scores)

    def _local_scores(self, arrays: ArrayRecord, samples_of: Callable[[int], Samples | None]) -> Iterator[Score]:
        for model, clients in self._models.distinct_models(from_record(arrays), self._states):
            for client in clients:
                score = self._evaluator.local_score(model, samples_of(client))
                if score:
                    yield score

    def _trivial_score(self) -> Score:
        """Scores the trivial model. Personal models are compared with the trivial model of each client's own data."""
        data = self._data
        if self._scoring.split == "test":
            return self._evaluator.trivial_score(data.all_label_counts(), data.test)
        scores = []
        for client in range(self._models.strategy.clients):
            tests = data.held_out(client)
            if tests:
                scores.append(self._evaluator.trivial_score(data.label_counts(client), tests))
        return Score.mean(scores)
