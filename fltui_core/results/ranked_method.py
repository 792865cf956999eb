"""One method's results in a ranking."""

from dataclasses import dataclass
from statistics import fmean

from fltui_core.common.intervals import Scores
from fltui_core.results.experiments import Experiment
from fltui_core.results.series import Series
from fltui_core.results.spread import Averages, Spread
from fltui_core.store.sweeps import has_diverged


@dataclass(frozen=True, eq=False)
class RankedMethod:
    """One algorithm's results in a ranking."""

    experiment: Experiment
    name: str  # for programs, with values as a scenario writes them
    title: str  # for people
    series: Series  # what its score is of
    score: Spread
    metrics: Averages  # the score, the costs to the target, stability and effectiveness
    one_model: bool  # All clients share one model, so its stability is zero by construction.
    sizes: dict[str, float]  # the share of clients that hold each, the largest first
    scores: dict[int, float]  # by seed
    target_times: dict[int, float]  # by seed, for the seeds that reached the target
    effectiveness_faults: list[str]  # how the smallest model that it is measured against is unlike the right one

    @property
    def level(self) -> str:
        return self.experiment.level

    @property
    def is_whole(self) -> bool:
        """Whether every one of its seeds gave a score. The survivors alone would flatter a method."""
        return not self.experiment.failed and len(self.scores) == len(self.experiment.runs)

    @property
    def outcomes(self) -> Scores:
        """Its scores, with None for each seed that diverged or gave no score. An accident is no outcome."""
        diverged = [run.record.seed for run in self.experiment.failed if has_diverged(run.summary)]
        return {seed: self.scores.get(seed) for seed in (*self.experiment.seeds, *diverged)}

    @property
    def is_timed(self) -> bool:
        """Whether it can have a time to a target, which needs its ranked score in every evaluated round."""
        return self.series == self.experiment.shown and self.experiment.can_be_timed

    @property
    def mean_target_s(self) -> float | None:
        """Its mean time to the target, if every one of its seeds reached that."""
        reached_always = self.is_whole and len(self.target_times) == len(self.scores)
        return fmean(self.target_times.values()) if reached_always else None

    @property
    def sizes_text(self) -> str:
        return ", ".join(f"{share:.0%} {size}" for size, share in self.sizes.items())

    @property
    def mark(self) -> str:
        """The words that say whose its score is, if that needs saying."""
        return self.experiment.view.mark(self.series.split)

    @property
    def marked_title(self) -> str:
        return f"{self.title} ({self.mark})" if self.mark else self.title
