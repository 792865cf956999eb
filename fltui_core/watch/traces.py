"""Reads the learning curves of several runs and keeps them up to date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fltui_core.store.reader import Run
from fltui_core.watch.rounds import Round, read_rounds
from fltui_core.watch.run_list import swept


@dataclass(frozen=True)
class Trace:
    """One run's completed rounds, with its label in a chart."""

    run_id: str
    label: str
    timing: str
    rounds: Sequence[Round]


class TraceReader:
    def __init__(self) -> None:
        self._traces: dict[str, Trace] = {}

    def traces(self, runs: Sequence[Run]) -> list[Trace]:
        """Returns a trace for each run that still exists.

        A trace is labelled with the run's swept values or name, or with its id if two labels would be equal.
        """
        self._traces = {run.id: self._read(run) for run in runs if run.path.exists()}
        labels = Counter(trace.label for trace in self._traces.values())
        return [t if labels[t.label] == 1 else replace(t, label=t.run_id) for t in self._traces.values()]

    def _read(self, run: Run) -> Trace:
        if known := self._traces.get(run.id):
            return replace(known, rounds=read_rounds(run, known.rounds))
        meta = run.meta()
        return Trace(
            run.id, swept(meta.get("sweep_values")) or meta["scenario"]["name"], meta["timing"], read_rounds(run)
        )
