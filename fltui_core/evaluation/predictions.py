"""Lists the predictions from which a run's score came."""

from collections.abc import Iterator

import numpy as np

from fltui_core.common.errors import InputError
from fltui_core.data.corpus import Samples
from fltui_core.device.link.wire import Arrays
from fltui_core.device.reading.targets import UNKNOWN_WORD
from fltui_core.evaluation.run_models import RunModels, States
from fltui_core.models.builder import Predictor
from fltui_core.store.reader import Row
from fltui_core.store.scoring import Scoring


def prediction_rows(
    models: RunModels, scoring: Scoring, arrays: Arrays, states: States, only_client: int | None
) -> Iterator[Row]:
    """Yields a row for each prediction of the headline's models, or of one client's model on the shared test set."""
    strategy = models.strategy
    data = strategy.data
    if only_client is not None:
        yield from _rows(models, models.client_model(only_client, arrays, states.get(only_client, {})), data.test)
    elif not scoring.personal:
        yield from _rows(models, strategy.global_model(arrays), data.test)
    else:
        for client in range(strategy.clients):
            model = models.client_model(client, arrays, states.get(client, {}))
            samples = data.held_out(client) if scoring.split == "own" else data.test
            for row in _rows(models, model, samples):
                yield row | {"client": client}


def _rows(models: RunModels, model: Predictor, samples: Samples | None) -> Iterator[Row]:
    if not samples:
        return
    task = models.strategy.data.task
    names = models.strategy.data.class_names
    horizon = task.spec.horizon
    targets = samples.y.reshape(len(samples), -1)
    predictions = models.evaluator.predictions(model, samples).reshape(len(samples), -1)
    if predictions.shape != targets.shape:
        raise InputError(f"{task.spec.name} must define predictions(), with one for each of a sample's targets.")
    for (sample, place), target in np.ndenumerate(targets):
        prediction = predictions[sample, place].item()
        if task.has_classes:
            row = {"sample": sample, "target": names[target], "prediction": names[prediction]}
        else:
            row = {"sample": sample, "target": target.item(), "prediction": prediction}
        if horizon:
            column, step = divmod(place, horizon)
            yield row | {"name": names[column], "step": step + 1}
        elif task.reads != "words":
            yield row | {"name": names[place]} if targets.shape[1] > 1 else row
        elif target > UNKNOWN_WORD:  # Padding and unknown words are not scored.
            yield row | {"position": place}
