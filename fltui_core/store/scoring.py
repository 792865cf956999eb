"""Says how a run is scored: by which metrics, of which models, on which data. Needs only the standard library."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from fltui_core.device.scoring.metrics import METRICS, Metric

SPLITS = ("train", "validation", "test", "own")
APP_TASK = "flower-app"  # stands for the task of a Flower app, which scores its own models
# Scores of the trivial model, such as the one that always predicts the commonest class, have this before their names.
BASELINE = "baseline/"


@dataclass(frozen=True)
class Scoring:
    """A description of how a run is scored. The defaults are those of a classifier with one global model."""

    task: str = "classification"
    metrics: tuple[Metric, ...] = (METRICS["accuracy"], METRICS["loss"])  # the headline first
    personal: bool = False  # Clients hold models of their own, and the headline is the mean of their scores.
    split: str = "test"  # The headline comes from the shared test set, or from each client's `own` test data.
    global_model: bool = True  # Without one, the test split holds the mean of the clients' models.
    validates: bool = False
    on_devices: bool = False  # The test data stays on the boards, where each scores the model that its client uses.
    baseline: str = ""  # what the trivial model does, as in "always predicting the mean"

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    @property
    def forecasts(self) -> bool:
        return self.task == "forecasting"

    @property
    def qualifier(self) -> str:
        """Returns words that say whose score the headline is, or nothing if it is the global model's."""
        if not self.personal:
            return ""
        where = " on their own test data" if self.split == "own" else ""
        return f"mean of the clients' personal models{where}"

    @property
    def test_models(self) -> str:
        """Returns words that say whose scores the test split holds, or nothing if it holds the headline."""
        if self.split != "own":
            return ""
        if self.on_devices:
            return "personal models, pooled"
        return "global model" if self.global_model else "personal models"

    def metric(self, name: str) -> Metric:
        """Returns the metric of this name. A value that was only logged has no direction."""
        return next((metric for metric in self.metrics if metric.name == name), METRICS.get(name, Metric(name)))

    def label_of(self, metric: Metric) -> str:
        """Returns the name under which to show a score on the headline's split."""
        return f"personal {metric.label}" if self.personal else metric.label

    def is_detail(self, name: str) -> bool:
        """Returns whether a name is that of the baseline's score, or of the score of one class or target."""
        prefixes = (BASELINE, "precision/", "recall/", *(f"{metric.name}/" for metric in self.metrics))
        return self.task != APP_TASK and name.startswith(prefixes)

    def describe(self, value: float | None) -> str:
        """Returns a headline score with its name, such as "RMSE 12.3000", or nothing if there is none."""
        if value is None:
            return ""
        text = f"{self.headline.label} {self.headline.text(value)}"
        return f"{text} ({self.qualifier})" if self.personal else text

    def to_document(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        metrics = tuple(Metric._make(metric) for metric in document["metrics"])
        return replace(cls(**document), metrics=metrics)
