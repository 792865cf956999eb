"""A client's model that is the global model is not put through the shared test set again."""

import pytest

from fltui_core.evaluation.evaluator import Evaluator
from tests.support.federation import Federation

CNN4 = {"name": "cnn4", "width": 0.125}


@pytest.mark.parametrize(("name", "settings", "passes"), [("fedavg", {}, 1), ("sheterofl", {"levels": [1, 0.5]}, 2)])
def test_each_distinct_model_is_tested_once(name, settings, passes, monkeypatch):
    federation = Federation(name, algorithm=settings, model=CNN4).run(1)
    alone = [client.accuracy for client in federation.scores()]

    tested = []
    score = Evaluator.score

    def counting(self, model, samples):
        tested.append(samples is federation.data.test)
        return score(self, model, samples)

    monkeypatch.setattr(Evaluator, "score", counting)
    federation.accuracy()
    assert [client.accuracy for client in federation.scores()] == alone
    assert sum(tested) == passes
