"""Says why a run that an earlier fltui began cannot go on, when this one would read its data differently."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from fltui_core.common.errors import InputError
from fltui_core.data.federated import FederatedData, load_corpus
from fltui_core.data.hub import tokenizer_for
from fltui_core.data.tasks import TaskChoice
from fltui_core.device.link.shards import digest
from fltui_core.device.reading.dataset import READING_VERSION, Notes
from fltui_core.planning.plan import Plan
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE

_LEAST_RELEASED_STD = 1e-6  # Release 0.1.0 left an input with a smaller spread unscaled.
_NEW_SPLITS = {
    "users": "Its users run until they fail, so they are now held out whole.",
    "blocks": "Its classes come in blocks, so the latest part of each class is now held out.",
}


def was_read_by_earlier_rules(plan: Plan) -> bool:
    return plan.scenario.data.dataset not in DATASETS and plan.data.get("reading_version") != READING_VERSION


@contextmanager
def explaining_earlier_rules(plan: Plan) -> Iterator[None]:
    """Wraps the loading of a stored run's data, whose errors would advise changes that the run cannot take."""
    try:
        yield
    except InputError as error:
        if not was_read_by_earlier_rules(plan):
            raise
        raise refusal(plan, _reasons(plan) or [error.message]) from None


def has_released_data(plan: Plan, data: FederatedData) -> bool:
    """Returns whether the data matches what release 0.1.0 recorded.

    That release recorded only the test set, the first client's data and every client's counts.
    """
    if min(data.spec["std"], default=1) <= _LEAST_RELEASED_STD:
        return False
    first = data.shard(0)
    hashed_arrays = {"test_x": data.test.x, "test_y": data.test.y, "x": first.x, "y": first.y}
    return plan.data_sha256 == digest(hashed_arrays) and all(
        client.samples == data.size(client.client)
        and (not client.labels or client.labels == data.label_counts(client.client).tolist())
        for client in plan.clients
    )


def read_differently(plan: Plan) -> InputError:
    return refusal(plan, _reasons(plan))


def _reasons(plan: Plan) -> list[str]:
    scenario = plan.scenario
    if scenario.data.dataset == ON_DEVICE:
        return []
    try:
        reads = TaskChoice(scenario.data, plan.code).reads
        tokenizer = tokenizer_for(scenario.model)
        corpus = load_corpus(scenario.data, len(plan.clients), scenario.seed, reads, tokenizer=tokenizer)[1]
    except InputError as error:
        return [error.message]
    reasons = differences(plan, corpus.notes, [corpus.split], corpus.notes.pauses)
    users = len(corpus.users.held_out) if corpus.users else 0
    has_other_sizes = (len(corpus.test), users) != (plan.data.get("test"), plan.data.get("users"))
    if _is_from_first_release(plan) and corpus.notes.test_files and has_other_sizes:
        reasons.append("The files that are named as test data are now the test set.")
    return reasons


def _is_from_first_release(plan: Plan) -> bool:
    return int(plan.data.get("reading_version", 1)) < 2


def differences(plan: Plan, notes: Notes, splits: Sequence[str], pauses: int) -> list[str]:
    """Returns a sentence for each rule that is newer than the run, and that applies to its data."""
    reasons = newly_left_out(plan, notes)
    reasons += [reason for split, reason in _NEW_SPLITS.items() if split in splits]
    if pauses:
        reasons.append("Its windows spanned pauses in the recording, and now they do not.")
    return reasons


def newly_left_out(plan: Plan, notes: Notes) -> list[str]:
    if not _is_from_first_release(plan):
        return []
    return [f"'{heading}' is now left out, because {reason}." for heading, reason in notes.leaks.items()]


def validates_differently(plan: Plan, splits: Collection[str]) -> bool:
    """Returns whether other validation data would now be drawn, which no hash shows if files are the test set."""
    return bool(plan.scenario.data.validation) and any(split in _NEW_SPLITS for split in splits)


def refusal(plan: Plan, reasons: Sequence[str]) -> InputError:
    unknown = "Its files have changed since, or its numbers, categories or test files are now read by other rules."
    why = " ".join(reasons) or unknown
    return InputError(
        f"An earlier version of fltui began this run, and its data now reads differently. {why}",
        "The run is unharmed, and can still be shown and reported on. To train on the data as it is read now, start "
        "afresh with `fltui run`.",
    )
