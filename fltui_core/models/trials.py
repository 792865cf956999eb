"""Runs a trainer on a few blank samples, and remembers what that showed for as long as it would show the same.

A config changes in every round, and most changes do not alter the work. So a trial notes which keys the trainer reads,
and is repeated only when one of those has another value.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from fltui_core.data.corpus import Samples
from fltui_core.data.federated import FederatedData
from fltui_core.device.link.coding import SETTING
from fltui_core.device.link.wire import Arrays, Layout, layout_of
from fltui_core.device.mistakes import FAILURES
from fltui_core.device.models.custom import is_plain
from fltui_core.device.models.spec import ModelSpec
from fltui_core.device.tasks import create_task
from fltui_core.device.trainers import Job, Trainer, Update, trainer_class, trainer_for
from fltui_core.device.training.steps import StepCounter
from fltui_core.models.kept_counts import kept
from fltui_core.models.outlines import placeholders_like
from fltui_core.models.seeding import separately_seeded

Found = TypeVar("Found")

_FREE_KEYS = {"lr", "mean", "std", "model_seed"}  # They change the numbers that a step computes, and not its work.
_AMOUNT_KEYS = {"epochs", "batch_size"}  # A trial sets these itself.
_REPLY_HOOKS = ("__init__", "fit", "result", "update")  # Only these can change the form of a reply.
_MOST_REMEMBERED = 4096
_TRIAL_SAMPLES = 2
_keys_read: dict[tuple[str, str], set[str]] = defaultdict(set)  # by trainer and revision of the user's files
_found: dict[Hashable, Any] = {}


class WatchedConfig(dict[str, Any]):
    """A trainer's config that notes which of its values are read."""

    def __init__(self, config: dict[str, Any]) -> None:
        super().__init__(config)
        self.read = _keys_read_by(config)

    def __getitem__(self, key: str) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[str]:  # With this defined, Python copies the dictionary through `__getitem__`.
        return super().__iter__()

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(key)
        return super().get(key, default)

    def pop(self, key: str, *default: Any) -> Any:
        self.read.add(key)
        return super().pop(key, *default)

    def items(self) -> Any:
        self.read.update(self)
        return super().items()

    def values(self) -> Any:
        self.read.update(self)
        return super().values()


class _TrialJob(Job):
    """A job that trains for its epochs, so that a trial does not depend on the `steps` of any one assignment."""

    steps = None


def is_users(config: dict[str, Any]) -> bool:
    """Returns whether the config names a trainer in a user's file."""
    return "code" in config


def shortest(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the config with one epoch, and with one step if it gives their number."""
    return config | {key: 1 for key in ("epochs", "steps") if key in config}


def blank_trainer(
    config: dict[str, Any], arrays: Arrays, state: Arrays, samples: int, with_values: bool = False
) -> Trainer:
    """Returns the algorithm's trainer, set up to train on blank samples."""
    job = _blank_job(WatchedConfig(config), arrays, state, samples, with_values)
    return trainer_for(_TrialJob(**vars(job)))


def _blank_job(config: dict[str, Any], arrays: Arrays, state: Arrays, samples: int, with_values: bool = False) -> Job:
    spec = ModelSpec.loads(config["model"])
    x = np.zeros((samples, *spec.shape), np.uint8)
    y = create_task(spec.task_spec).blank_labels(x)
    runs_user_code = is_plain(spec) or is_users(config) or spec.task_spec.code
    processor = "cpu" if with_values or runs_user_code else "meta"  # Users' code may look at values.
    # The dictionaries are copied, because a trainer may add to them or take from them.
    return Job(config, dict(arrays), dict(state), x, y, 0, processor, lambda share: None)


def remembered(
    question: Hashable, config: dict[str, Any], arrays: Arrays, state: Arrays, trial: Callable[[], Found]
) -> Found:
    """Returns the result of `trial`, which runs blank trainers, or of an earlier one that must have given the same.

    `question` tells kinds of trial apart. It includes the epochs or the batch size if the result depends on them.
    """
    return _remembered(lambda: (question, _identity(config, arrays, state)), trial)


def remembered_loosely(question: Hashable, config: dict[str, Any], trial: Callable[[], Found]) -> Found:
    """Is like `remembered`, but takes no notice of the round, of the arrays, or of a fraction that stays above zero.

    For a user's trainer, the caller must know that those leave the result as it was, or put evidence in `question`.
    """
    return _remembered(lambda: (question, _loose_identity(config)), trial)


def _remembered(key: Callable[[], Hashable], trial: Callable[[], Found]) -> Found:
    if (known := key()) in _found:
        return _found[known]
    with separately_seeded(0):  # A trainer seeds the global generators, from which the strategy may draw.
        found = trial()
    if len(_found) >= _MOST_REMEMBERED:
        del _found[next(iter(_found))]
    _found[key()] = found  # The trial may have read more keys.
    return found


def kept_on_disk(
    question: str, config: dict[str, Any], arrays: Arrays, state: Arrays, kind: Any, trial: Callable[[], Found]
) -> Found:
    """Returns the result of `trial`, whose type is `kind`, from an earlier command if the trainer is built in."""
    keys_read = _keys_read_by(config)
    asked = [question, work_settings(config), layout_of(arrays), layout_of(state)]
    found, keys = kept(asked, ModelSpec.loads(config["model"]), tuple[kind, set[str]], lambda: (trial(), keys_read))
    keys_read.update(keys)  # `remembered` tells configs apart by these, as if the trial had run here.
    return found


def trial_update(config: dict[str, Any], arrays: Arrays, state: Arrays, is_real_state: bool = False) -> Update | None:
    """Returns the layouts of a user's trainer's reply and state after one batch of zeros, or None if it fails.

    A client's real state may give another reply than a blank one, for example if it holds a mask.
    """

    def trial() -> Update | None:
        with suppress(*FAILURES):  # The dry run reports a real mistake.
            trainer = blank_trainer(config | {"epochs": 1}, arrays, state, _TRIAL_SAMPLES)
            trainer.fit()
            update = trainer.update()
            return Update(placeholders_like(update.arrays), {}, placeholders_like(update.state))
        return None

    trainer = trainer_class(config)
    if all(getattr(trainer, hook, None) is getattr(Trainer, hook) for hook in _REPLY_HOOKS):
        return remembered_loosely(("plain update", json.dumps(layout_of(arrays))), config, trial)
    return remembered(("update", config["batch_size"], is_real_state), config, arrays, state, trial)


def never_reads(key: str, config: dict[str, Any], arrays: Arrays, state: Arrays) -> bool:
    """Returns whether a user's trainer gets through its trials without reading this key of its config."""
    has_trained = trial_update(config, arrays, state) is not None
    return has_trained and key not in _keys_read_by(config)


def can_start_from(state: Arrays, config: dict[str, Any], arrays: Arrays) -> bool:
    """Returns whether a user's trainer trains the same model from this state as from none, and gets through a batch."""

    def trained_layout(start: Arrays) -> Layout | None:
        with suppress(*FAILURES):
            trainer = blank_trainer(config | {"epochs": 1}, arrays, start, _TRIAL_SAMPLES)
            trainer.fit()
            trainer.update()
            return layout_of(trainer.model.arrays())
        return None

    def trial() -> bool:
        return trained_layout({}) in (None, trained_layout(state))

    return remembered("can start", config, arrays, state, trial)


def follows_steps(config: dict[str, Any], arrays: Arrays, state: Arrays) -> bool:
    """Returns whether the config's `steps` decide how long the trainer trains. A user's own loop may ignore them."""

    def steps_taken(steps: int) -> int | None:
        trainer = trainer_for(_blank_job(config | {"epochs": 1, "steps": steps}, arrays, state, _TRIAL_SAMPLES))
        with StepCounter(trainer) as counter:
            trainer.fit()
        return counter.steps

    def trial() -> bool:
        one = steps_taken(1)
        return one is None or one != steps_taken(2)  # Steps that cannot be counted are trusted.

    return not is_users(config) or remembered_loosely("follows steps", config, trial)


def chooses_own_start(config: dict[str, Any]) -> bool:
    """Returns whether the trainer may start from weights other than those that it is sent."""
    return getattr(trainer_class(config), "starting_arrays", Trainer.starting_arrays) is not Trainer.starting_arrays


def starting_arrays(config: dict[str, Any], sent: Arrays, state: Arrays, samples: Samples, seed: int) -> Arrays:
    """Asks the trainer which weights it would start from."""
    x, y = samples.stored()
    job = Job(config, dict(sent), dict(state), x, y, seed, "cpu", lambda share: None)
    with separately_seeded(seed):  # A trainer seeds torch, which must not change what the strategy draws.
        return dict(trainer_for(job).starting_arrays())


def made_up_samples(data: FederatedData) -> Samples:
    """Returns two samples of the right form, for where the real ones are not needed or not here."""
    x = np.random.default_rng(0).integers(2, size=(_TRIAL_SAMPLES, *data.spec["shape"]), dtype=np.uint8)
    return Samples(x, data.task.blank_labels(x))


def work_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Returns the part of a config that can change a built-in trainer's work.

    Such a trainer takes a fractional setting only as the weight of a term, which costs the same unless it is zero.
    """
    return {
        key: bool(value) if isinstance(value, float) and not key.startswith(SETTING) else value
        for key, value in config.items()
        if key not in _FREE_KEYS and key != "round"
    }


def _keys_read_by(config: dict[str, Any]) -> set[str]:
    return _keys_read[config["trainer"], config.get("code", "")]


def _settings_read(config: dict[str, Any]) -> dict[str, Any]:
    return {key: config.get(key) for key in _keys_read_by(config) - _FREE_KEYS - _AMOUNT_KEYS}


def _identity(config: dict[str, Any], arrays: Arrays, state: Arrays) -> str:
    if not is_users(config):
        return _loose_identity(config)
    return json.dumps([_settings_read(config), sorted(config), layout_of(arrays), layout_of(state)], sort_keys=True)


def _loose_identity(config: dict[str, Any]) -> str:
    return json.dumps([config["trainer"], config.get("code"), work_settings(_settings_read(config))], sort_keys=True)
