"""A run's model together with its scales, so that it takes and gives numbers in the data's own units."""

import numpy as np
import torch
from torch import Tensor, nn

from fltui_core.data.stored import StoredData
from fltui_core.device.models.structure import PADDING
from fltui_core.device.reading.log_mel import LogMel
from fltui_core.device.scoring.task import Task
from fltui_core.models.builder import Predictor

_TOLERANCE = 1e-3  # as a share of the outputs' range
_ROUNDING = 1e-5  # as a share of an output's size


class TrainedModel(nn.Module):
    """`fltui predict` runs this module, and an ONNX file holds it."""

    def __init__(self, model: Predictor, data: StoredData, fills_missing: bool) -> None:
        super().__init__()
        preparation = data.preparation()
        sound = preparation.get("sound")
        self.model = model
        self.task = data.task
        self.vocabulary = data.spec["vocabulary"]
        self.front_end = LogMel(sound["rate"]) if sound else nn.Identity()
        self.shape = (sound["samples"],) if sound else tuple(data.spec["shape"])  # of one sample
        self._is_sound = bool(sound)
        self._is_table = "columns" in preparation and not self.vocabulary
        self._fills_missing = fills_missing
        self._is_shifted = bool(data.shifts)
        by_channel = (-1, *[1] * (len(data.spec["shape"]) - 1))
        shifts = [data.shifts.get(channel, (0.0, 1.0)) for channel in range(len(data.spec["mean"]))]
        self.origin = nn.Buffer(torch.tensor([origin for origin, _ in shifts], dtype=torch.float64).view(by_channel))
        self.unit = nn.Buffer(torch.tensor([unit for _, unit in shifts], dtype=torch.float64).view(by_channel))
        self.mean = nn.Buffer(torch.tensor(data.spec["mean"], dtype=torch.float32).view(by_channel))
        self.std = nn.Buffer(torch.tensor(data.spec["std"], dtype=torch.float32).view(by_channel))
        self.eval()

    @property
    def input_type(self) -> str:
        """Returns NumPy's name for it. It is double precision only where single would lose a reading's changes."""
        if self.vocabulary:
            return "int64"
        return "float64" if self._is_shifted else "float32"

    @property
    def output_names(self) -> list[str]:
        if not self.task.has_classes:
            return ["scores" if self.task.reads == "normal" else "targets"]
        takes_the_highest = type(self.task).predictions is Task.predictions
        return ["scores"] if takes_the_highest else ["scores", "predictions"]

    def forward(self, samples: Tensor) -> tuple[Tensor, ...]:
        """Returns a tensor for each of `output_names`."""
        x = self._scaled(self.front_end(samples))
        outputs = self.model(x)
        if not self.task.has_classes:
            return (self._nan_where_missing(self._predictions(outputs, x), samples),)
        scores = outputs.unflatten(0, x.shape) if self.task.reads == "words" else outputs
        scores = self._nan_where_missing(scores, samples)
        return (scores, self._predictions(outputs, x)) if "predictions" in self.output_names else (scores,)

    @torch.no_grad()
    def predict(self, samples: np.ndarray) -> np.ndarray:
        """Returns the task's predictions, such as the classes' numbers, for samples as the readers give them.

        A sound has been through `front_end` by then.
        """
        x = self._scaled(torch.from_numpy(np.array(samples, self.input_type)))
        return self._predictions(self.model(x), x).numpy()

    def _scaled(self, x: Tensor) -> Tensor:
        if self.vocabulary:
            return x
        if self._is_shifted:
            x = ((x - self.origin) / self.unit).float()
        x = (x - self.mean) / self.std
        return torch.where(x.isnan(), 0.0, x) if self._fills_missing else x

    def _predictions(self, outputs: Tensor, x: Tensor) -> Tensor:
        predictions = self.task.predictions(outputs, x)
        if self.task.reads == "words":
            return predictions.unflatten(0, x.shape)
        horizon = self.task.spec.horizon
        return predictions.unflatten(1, (-1, horizon)) if horizon else predictions

    def _nan_where_missing(self, outputs: Tensor, samples: Tensor) -> Tensor:
        """A runtime's ReLU may turn NaN into 0, and a dead sensor would then give an answer that looks sound."""
        if self._fills_missing or not self._is_table:
            return outputs
        is_missing = samples.isnan().flatten(1).any(1)
        return torch.where(is_missing.view(-1, *[1] * (outputs.dim() - 1)), torch.nan, outputs)

    def made_up_samples(self, count: int) -> Tensor:
        """Returns samples on the data's scales, with padding and missing readings where the data may have those."""
        random = torch.Generator().manual_seed(0)
        if self.vocabulary:
            words = torch.randint(self.vocabulary, (count, *self.shape), generator=random)
            words[-1, self.shape[0] // 2 + 1 :] = PADDING
            return words
        noise = torch.randn(count, *self.shape, generator=random)
        if self._is_sound:
            return noise / 10
        samples = (noise * self.std + self.mean) * self.unit + self.origin
        if self._is_table:
            samples[-1, 0] = torch.nan
        return samples.to(getattr(torch, self.input_type))

    @torch.no_grad()
    def depends_on_batch(self) -> bool:
        """Returns whether a sample's outputs change with the samples beside it, or by chance."""
        samples = self.made_up_samples(8)
        together = self(samples[:7])[0].numpy()
        return not are_alike(together, torch.cat([self(samples[:2])[0], self(samples[2:7])[0]]).numpy())


def are_alike(expected: np.ndarray, found: np.ndarray) -> bool:
    """Returns whether two ways to compute a model's outputs differ by no more than rounding explains."""
    finite = expected[np.isfinite(expected)].astype(float)
    spread = np.ptp(finite) if finite.size else 0.0
    if expected.shape != found.shape:
        return False
    return np.allclose(found, expected, rtol=_ROUNDING, atol=_TOLERANCE * spread, equal_nan=True)
