"""Rebuilds a run's models from its last checkpoint, to export them or their predictions."""

import csv
import io
import json
from itertools import chain
from pathlib import Path
from typing import Any

from fltui_core.algorithms import flower_internals
from fltui_core.algorithms.stored_arrays import completed
from fltui_core.common.csv_text import cell
from fltui_core.common.errors import InputError
from fltui_core.common.files import replacing
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data.federated import FederatedData
from fltui_core.data.stored import READING_FILE, StoredData, stored_reading
from fltui_core.device.link.wire import Arrays
from fltui_core.device.models.network import Network
from fltui_core.device.models.pretrained import Pretrained
from fltui_core.evaluation.predictions import prediction_rows
from fltui_core.evaluation.run_models import RunModels, tensors_of
from fltui_core.launch.adapters import write_adapter
from fltui_core.launch.programs import program_for
from fltui_core.models.builder import Predictor
from fltui_core.planning.fingerprint import code_fingerprint, require_planned_inputs, require_same
from fltui_core.planning.plan import Plan, read_plan
from fltui_core.planning.planner import planned_data, planned_strategy
from fltui_core.store.checkpoints import Checkpoints
from fltui_core.store.folder import writing_to
from fltui_core.store.models import (
    check_format,
    chosen_round,
    final_round,
    read_model,
    require_global_model,
    write_model,
)
from fltui_core.store.reader import Run
from fltui_core.store.states import ClientStates


class FinalModels:
    """A run's global model, or else that of a `client`, of a `size` or of the `best` round.

    Building it runs the run's stored copy of the user's files. The data is read again only if its samples are needed.
    """

    def __init__(
        self,
        run: Run,
        client: int | None = None,
        size: float | str | None = None,
        best: bool = False,
        on_cpu: bool = False,
    ) -> None:
        if program_for(run.record().scenario).why_not_resumable:
            raise InputError(f"{run.id} ran a Flower app, which keeps its own models and predictions.")
        if sum((client is not None, size is not None, best)) > 1:
            raise InputError("--best, --client and --size each choose a model, so give only one of them.")
        self.round = chosen_round(run, best) if best else final_round(run, "Finish it with `fltui resume`.")
        last_round = run.summary()["rounds_completed"]
        self._is_best = best
        self._run = run
        self.plan = read_plan(run)
        if client is not None and not 0 <= client < len(self.plan.clients):
            raise InputError(f"--client {client}: the clients of {run.id} are 0 to {len(self.plan.clients) - 1}.")
        flower_internals.claim_identity()
        checkpoints = Checkpoints(run.path)
        self._client = client
        self.data = data = _data_of(run, self.plan)
        checkpoint = checkpoints.read(last_round)
        self._arrays = checkpoint.arrays
        self._states = ClientStates(checkpoints.states_folder, checkpoint.states)
        with reporting_user_errors(*self.plan.scenario.custom_code):
            self._strategy = planned_strategy(self.plan, data)
            history = self.plan.participants.facts.history  # A client's model may depend on it.
            history.follow(run)
            history.finish_round(last_round)
            self._strategy.load_state(checkpoint.strategy)
            self._strategy.round_state.load_sizes(checkpoint.schedule)
            self._arrays = completed(self._strategy, self._arrays)
        self._strategy.round_state.next_round = last_round + 1
        self._strategy.model_builder.statistics = checkpoint.calibration
        if on_cpu:
            self._strategy.model_builder.processor = "cpu"
        self._models = RunModels(self._strategy)
        self.size = None if size is None else self._size_named(size)

    def chosen_model(self) -> Predictor:
        if self._client is not None:
            return self._models.client_model(self._client, self._arrays, self._states.get(self._client, {}))
        if self.size is not None:
            return self._strategy.device_model(self.size, self._arrays)
        require_global_model(self._run)
        return self._best_model() if self._is_best else self._strategy.global_model(self._arrays)

    def _best_model(self) -> Predictor:
        """Puts the best round's tensors into a model of their shapes. The global model may have grown after it."""
        strategy = self._strategy
        kept = read_model(self._run, self.round)
        of_sizes = (strategy.device_model(size, self._arrays) for size in reversed(strategy.sizes_in_use))
        for model in chain([strategy.global_model(self._arrays)], of_sizes):
            if isinstance(model, Network) and _shapes(model.exported()) == _shapes(kept):
                return model.load_exported(kept, strategy.model_builder.processor)
        raise InputError("--best: the algorithm's own model cannot be rebuilt from its tensors.", "Leave out --best.")

    def _size_named(self, name: float | str) -> Any:
        if self.plan.scoring.personal:
            raise InputError(f"--size: the clients of {self._run.id} have models of their own.", "Use --client N.")
        sizes = {_size_text(size): size for size in self._strategy.sizes_held()}
        if _size_text(name) not in sizes:
            raise InputError(f"--size {name}: the sizes of {self._run.id} are {', '.join(sizes)}.")
        return sizes[_size_text(name)]

    def write_model(self, file: Path) -> None:
        check_format(file)
        arrays = tensors_of(self.chosen_model())
        if arrays is None:
            raise InputError("The algorithm scores that model by a function that has no tensors to export.")
        write_model(self._run, arrays, file)

    def write_adapter(self, folder: Path) -> None:
        """Writes the LoRA adapters and the head of the global model, or of the client's, in peft's format."""
        settings = self.plan.scenario.model
        if settings.train != "lora" or not settings.hub:
            raise InputError(f"{self._run.id} trained no LoRA adapters.", "--model FILE writes its weights.")
        if self._client is None and not self._strategy.has_global_model:
            raise InputError(f"{self._run.id} keeps no global model.", "For one client's adapters, add --client N.")
        model = self.chosen_model()
        if not isinstance(model, Pretrained):
            raise InputError("The algorithm scores its model by a function that has no tensors to export.")
        is_folder = Path(settings.hub.source).is_absolute()
        write_adapter(model.cpu(), folder, settings.hub.source, None if is_folder else settings.revision)

    def write_predictions(self, file: Path) -> int:
        """Writes a CSV file of the predictions from which the run's score came, and returns its number of rows."""
        if self.plan.summaries:
            raise InputError(f"The test data of {self._run.id} stays on the devices, and so do its predictions.")
        count = 0
        with writing_to(file), replacing(file) as stream:
            text = io.TextIOWrapper(stream, "utf-8", newline="")
            writer = csv.writer(text, lineterminator="\n")
            rows = prediction_rows(self._models, self.plan.scoring, self._arrays, self._states, self._client)
            for count, row in enumerate(rows, 1):
                if count == 1:
                    writer.writerow(row.keys())
                writer.writerow(map(cell, row.values()))
            text.detach()
        return count


def _data_of(run: Run, plan: Plan) -> StoredData:
    """Returns the run's stored reading. A run from before those were stored has its data read again."""

    def read_again() -> FederatedData:
        try:
            data = planned_data(plan)
            require_planned_inputs(plan, data, needs_weights=False)
        except InputError as error:
            raise InputError(f"This needs the data that {run.id} trained on. {error.message}", error.fix) from None
        return data

    file = run.path / READING_FILE
    sizes = [client.samples for client in plan.clients]
    if not file.exists():
        whole = read_again()
        return StoredData(stored_reading(whole), sizes, lambda: whole)
    try:
        data = StoredData(json.loads(file.read_bytes()), sizes, read_again)
    except (OSError, ValueError, TypeError, LookupError) as error:
        raise run.damage(READING_FILE, error) from None
    require_same(plan.fingerprint, code_fingerprint(plan.code, plan.scenario.code_references), plan.scenario)
    return data


def _shapes(arrays: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: values.shape for name, values in arrays.items()}


def _size_text(size: float | str) -> str:
    """Returns one spelling of a level, such as 0.5 or 1, or the name of an architecture."""
    try:
        return f"{float(size):g}"
    except ValueError:
        return str(size)
